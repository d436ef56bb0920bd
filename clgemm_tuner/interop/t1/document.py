"""The structure of a T1 file, with the keys that Kernel Tuner adds to its schema."""

import json
from pathlib import Path
from typing import Any

import msgspec

from clgemm_tuner.interop.files import read_chunks, warn
from clgemm_tuner.model.errors import UsageError

MAX_BYTES = 1 << 20
# These say nothing about what is computed, or about how it is to be searched.
_HARMLESS = (
    *("$schema", "FormatVersion", "LoggingLevel", "TimeUnit", "BenchmarkName", "BenchmarkConfig"),
    *("Parameters", "AccessType", "Output", "MemType", "Stream", "Misc", "Description"),
)
Text = str | int  # an expression


class _Part(msgspec.Struct, rename="pascal"):
    pass


class TuningParameter(_Part):
    name: str
    values: str | list[Any]
    type: str = ""
    default: Any = None


class Condition(_Part):
    expression: str


class ConfigurationSpace(_Part):
    tuning_parameters: list[TuningParameter]
    conditions: list[Condition] = []


class SearchSettings(_Part):
    name: str
    attributes: list[Any] = []


class Budget(_Part):
    type: str
    budget_value: float


class General(_Part):
    output_file: str = ""
    output_format: str = "JSON"


class DeviceChoice(_Part):
    platform_id: int | None = None
    device_id: int | None = None
    name: str = ""


class Extents(_Part):
    x: Text
    y: Text | None = None
    z: Text | None = None


class Fill(_Part, kw_only=True):
    name: str = ""
    fill_type: str = ""
    fill_value: int | float | None = None
    data_source: str = ""
    random_seed: int | None = None


class Argument(Fill):
    type: str
    memory_type: str
    size: Text | None = None
    type_size: int | None = None


class ReferenceArgument(Fill):
    target_name: str
    validation_method: str = ""
    validation_threshold: float | None = None


class KernelSpecification(_Part):
    language: str
    kernel_name: str
    kernel_file: str
    global_size: Extents
    local_size: Extents
    global_size_type: str = "OpenCL"
    device: DeviceChoice | None = None
    compiler_options: list[str] = []
    profiling: bool = False
    shared_memory: int = 0
    simulation_input: str = ""
    arguments: list[Argument] = []
    reference_arguments: list[ReferenceArgument] = []
    problem_size: list[Text] | Text = []
    grid_div_x: list[Text] | None = None
    grid_div_y: list[Text] | None = None
    grid_div_z: list[Text] | None = None


class Document(_Part):
    configuration_space: ConfigurationSpace
    kernel_specification: KernelSpecification
    search: SearchSettings | None = None
    budget: list[Budget] = []
    general: General = msgspec.field(default_factory=General)


def read_document(path: Path) -> Document:
    """Read the file, whose keys may be in any letter case. Warn of keys that are not used."""
    text, unknown = "".join(read_chunks(path, MAX_BYTES, errors="strict")), list[str]()
    try:
        members = _respelt(json.loads(text), msgspec.inspect.type_info(Document), unknown)
        document = msgspec.convert(members, Document, strict=False)
    except json.JSONDecodeError as error:
        raise UsageError(f"line {error.lineno} is not JSON ({error.msg}); fix it") from None
    except (ValueError, msgspec.ValidationError, RecursionError) as error:
        raise UsageError(f"this is not a T1 problem file ({error}); fix it") from None
    if unknown:
        warn(
            path,
            f"these keys are not part of T1, and were ignored: {', '.join(dict.fromkeys(unknown))}",
        )
    return document


def _respelt(value: Any, kind: Any, unknown: list[str]) -> Any:
    """Return the value with the keys that `kind` declares, and add any others to `unknown`."""
    for one in getattr(kind, "types", [kind]):
        if isinstance(value, list) and isinstance(one, msgspec.inspect.ListType):
            return [_respelt(item, one.item_type, unknown) for item in value]
        if isinstance(value, dict) and isinstance(one, msgspec.inspect.StructType):
            fields = {field.encode_name.casefold(): field for field in one.fields}
            known = {*fields, *map(str.casefold, _HARMLESS)}
            unknown += [key for key in value if key.casefold() not in known]
            return {
                field.encode_name: _respelt(item, field.type, unknown)
                for key, item in value.items()
                if (field := fields.get(key.casefold())) and item is not None
            }
    return value


def choice(given: str, place: str, *known: str) -> str:
    """Return the known word that was given, in whatever letter case."""
    for word in known:
        if word.casefold() == given.strip().casefold():
            return word
    raise UsageError(f"{place} is {given!r}, which is not supported; give {' or '.join(known)}")
