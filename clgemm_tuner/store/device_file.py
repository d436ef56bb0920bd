"""The JSON file that holds one device's winners. `docs/device-file.schema.json` describes it."""

import codecs
import dataclasses
import functools
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.errors import DatabaseError
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.store.file_names import is_named_for_a_device

FORMAT_VERSION = 1
MOST_BYTES = 64 << 20
_MOST_COUNT, _MOST_MEMORY = 1 << 24, 1 << 50
# The tuners divide by some of a device's limits, and loop over others.
_LIMITS = {
    "compute_units": (1, _MOST_COUNT),
    "max_group_size": (1, _MOST_COUNT),
    "max_group_shape": (1, _MOST_MEMORY),
    "local_bytes": (0, _MOST_MEMORY),
    "global_bytes": (0, _MOST_MEMORY),
    "max_buffer_bytes": (0, _MOST_MEMORY),
    "vector_bytes": (0, _MOST_COUNT),
}
# Of version 1. Any field that a device gains must be optional.
_REQUIRED = ("name", "vendor", "platform", "driver", "version", "kind", "extensions", *_LIMITS)
_AT_A_BYTE = re.compile(r"\(byte (\d+)\)$")


class OtherJson(DatabaseError):
    """The file is sound, and does not claim to be a device's."""


class Record(msgspec.Struct, gc=False):
    """An entry as the file has it. A look-up makes an `Entry` of only the few that it reaches."""

    routine: str
    sizes: dict[str, Annotated[int, msgspec.Meta(ge=1, le=_MOST_MEMORY)]]
    options: dict[str, int | str]
    variant: str
    parameters: dict[str, int | float | str]
    time_ms: Annotated[float, msgspec.Meta(ge=0)]
    driver: str
    date: str

    @classmethod
    def of(cls, entry: Entry) -> Self:
        problem, kernel = entry.problem, entry.candidate
        measured = (float(entry.time_ms), entry.driver, entry.date)
        return cls(
            problem.routine,
            problem.sizes,
            problem.options,
            kernel.variant,
            kernel.parameters,
            *measured,
        )

    @property
    def problem(self) -> Problem:
        return Problem.of(self.routine, self.sizes, self.options)


class _Head(msgspec.Struct):
    format_version: Any = None
    entries: msgspec.Raw = msgspec.Raw()


class _Document(msgspec.Struct):
    format_version: Annotated[int, msgspec.Meta(ge=1)]
    device: dict[str, Any]
    entries: list[Record]
    shipped: bool = False  # only an export says so


@dataclasses.dataclass(frozen=True, eq=False)
class DeviceFile:
    device: Device
    records: Sequence[Record]
    shipped: bool = False
    path: Path = Path()

    @classmethod
    def of(cls, device: Device, entries: Iterable[Entry]) -> Self:
        return cls(device, [Record.of(entry) for entry in entries])

    def entry(self, position: int) -> Entry:
        one = self.records[position]
        kernel, measured = Candidate.of(one.variant, one.parameters), (one.driver, one.date)
        return Entry(one.problem, kernel, one.time_ms, *measured, self.shipped, self.device)

    @functools.cached_property
    def entries(self) -> tuple[Entry, ...]:
        return tuple(map(self.entry, range(len(self.records))))

    def to_json(self) -> dict[str, Any]:
        device, entries = dataclasses.asdict(self.device), msgspec.to_builtins(self.records)
        return {"format_version": FORMAT_VERSION, "device": device, "entries": entries}


def entry_record(entry: Entry) -> dict[str, Any]:
    return msgspec.structs.asdict(Record.of(entry))


def read(path: Path, shipped: bool = False) -> DeviceFile:
    return _parsed(_contents(path), path, shipped)


def read_each(path: Path) -> list[DeviceFile]:
    """Of a device file, or of an export, which is a list of them."""
    contents = _contents(path)
    try:
        documents = list(map(bytes, msgspec.json.decode(contents, type=list[msgspec.Raw])))
    except (msgspec.DecodeError, RecursionError):
        documents = [contents]
    return [_parsed(document, path, None) for document in documents]


def write(path: Path, contents: DeviceFile) -> None:
    """Replaces the file in one step. The caller holds its lock."""
    text = msgspec.json.format(msgspec.json.encode(contents.to_json()), indent=1) + b"\n"
    if len(text) > MOST_BYTES:
        raise _too_large(path, "would be")
    draft = path.with_suffix(".draft")
    try:
        with draft.open("wb") as stream:
            stream.write(text)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if os.name == "posix":  # else a power cut could bring the old file back
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def _contents(path: Path) -> bytes:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise _too_large(path, "is")
        return path.read_bytes().removeprefix(codecs.BOM_UTF8)
    except OSError as error:
        raise DatabaseError(f"cannot read {path}: {error.strerror}; check the file") from error


def _too_large(path: Path, verb: str) -> DatabaseError:
    limit = f"{MOST_BYTES >> 20} MiB"
    return DatabaseError(f"{path} {verb} over the limit of {limit}; move some entries away")


def _parsed(contents: bytes, path: Path, shipped: bool | None) -> DeviceFile:
    """With `shipped` None, the document says."""
    try:
        document = msgspec.json.decode(contents, type=_Document)
        _refuse_newer(document.format_version, path)
        is_shipped = document.shipped if shipped is None else shipped
        return DeviceFile(_device(document.device), document.entries, is_shipped, path)
    except (ValueError, RecursionError) as error:
        if contents.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            raise DatabaseError(f"{path} is not UTF-8 text; save it again as UTF-8") from None
        _refuse_other_formats(contents, path)
        cause = _AT_A_BYTE.sub(lambda at: _at_a_line(contents, int(at[1])), str(error))
        raise DatabaseError(f"{path} is damaged ({cause}); mend it or move it away") from error


def _at_a_line(contents: bytes, byte: int) -> str:
    return "in line " + str(contents.count(b"\n", 0, byte) + 1)


def _refuse_other_formats(contents: bytes, path: Path) -> None:
    """They may have any layout, and so are not damaged."""
    try:
        head = msgspec.json.decode(contents, type=_Head | list[msgspec.Raw])
    except (ValueError, RecursionError):
        return
    version = getattr(head, "format_version", None)
    is_like_ours = version is not None or len(getattr(head, "entries", ""))
    if not is_like_ours and not is_named_for_a_device(path):
        raise OtherJson(f"{path} is not a device file; give one that this tuner wrote")
    _refuse_newer(version, path)


def _refuse_newer(version: object, path: Path) -> None:
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise DatabaseError(
            f"{path} has format version {version}, newer than this release's "
            f"{FORMAT_VERSION}; upgrade clgemm_tuner"
        )


def _device(record: dict[str, Any]) -> Device:
    if missing := [name for name in _REQUIRED if name not in record]:
        raise ValueError(f"its device lacks `{missing[0]}`")
    device = msgspec.convert(record, Device)
    if device.kind not in ("gpu", "cpu", "accelerator"):
        raise ValueError(f"its device is of the unknown kind {device.kind!r}")
    for name, (least, most) in _LIMITS.items():
        counts = value if isinstance(value := getattr(device, name), tuple) else (value,)
        if not counts or not all(least <= count <= most for count in counts):
            raise ValueError(f"its device has the impossible `{name}` {value}")
    return device
