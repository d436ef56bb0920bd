"""The JSON file that holds one device's winners. `docs/database.md` describes it."""

import dataclasses
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clgemm_tuner.model.device import Device, canonical_name
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.errors import DatabaseError
from clgemm_tuner.model.plan import digest
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Candidate

FORMAT_VERSION = 1


@dataclass(frozen=True)
class DeviceFile:
    device: Device
    entries: tuple[Entry, ...]


def name_stem(device_name: str) -> str:
    """The readable part of a file's name. No character of a path survives in it."""
    return "-".join(re.findall("[a-z0-9]+", canonical_name(device_name)))[:60] or "device"


def file_name(device: Device) -> str:
    return f"{name_stem(device.name)}-{digest(device.identity)[:8]}.json"


def read(path: Path, shipped: bool = False) -> DeviceFile:
    try:
        document = json.loads(path.read_bytes())
        version = _field(document, "format_version", int)
        if version > FORMAT_VERSION:
            raise DatabaseError(
                f"{path} has format version {version}, newer than this release's "
                f"{FORMAT_VERSION}; upgrade clgemm_tuner"
            )
        entries = tuple(_entry(record, shipped) for record in _field(document, "entries", list))
        return DeviceFile(_device(_field(document, "device", dict)), entries)
    except OSError as error:
        raise DatabaseError(f"cannot read {path}: {error.strerror}; check its access") from error
    except (ValueError, RecursionError) as error:
        raise DatabaseError(f"{path} is damaged ({error}); mend it or move it away") from error


def write(path: Path, contents: DeviceFile) -> None:
    """Replaces the file in one step. The caller holds its lock."""
    entries = sorted(contents.entries, key=lambda entry: dataclasses.astuple(entry.problem))
    document = {
        "format_version": FORMAT_VERSION,
        "device": dataclasses.asdict(contents.device),
        "entries": [entry_record(entry) for entry in entries],
    }
    draft = path.with_suffix(".draft")
    try:
        with draft.open("w", encoding="utf-8") as stream:
            stream.write(json.dumps(document, indent=1) + "\n")
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def entry_record(entry: Entry) -> dict[str, Any]:
    return {
        "routine": entry.problem.routine,
        "sizes": entry.problem.sizes,
        "options": entry.problem.options,
        "variant": entry.candidate.variant,
        "parameters": entry.candidate.parameters,
        "time_ms": entry.time_ms,
        "driver": entry.driver,
        "date": entry.date,
    }


def _entry(record: Any, shipped: bool) -> Entry:
    sizes = _table(record, "sizes", int)
    if not all(0 < size < 1 << 63 for size in sizes.values()):
        raise ValueError(f"an entry has the sizes {sizes}")
    return Entry(
        Problem.of(_field(record, "routine", str), sizes, _table(record, "options", int, str)),
        Candidate.of(_field(record, "variant", str), _table(record, "parameters", int, float, str)),
        _field(record, "time_ms", float, int),
        _field(record, "driver", str),
        _field(record, "date", str),
        shipped,
    )


def _device(record: dict[str, Any]) -> Device:
    fields: dict[str, Any] = {}
    record = {"features": []} | record
    for name, example in vars(Device("", features=("",))).items():
        if isinstance(example, tuple):
            items = dict(enumerate(_field(record, name, list)))
            fields[name] = tuple(_table({name: items}, name, type(example[0])).values())
        else:
            fields[name] = _field(record, name, type(example))
    return Device(**fields)


def _field(record: Any, name: str, *types: type) -> Any:
    if not isinstance(record, dict) or type(record.get(name)) not in types:
        raise ValueError(f"'{name}' is missing or of the wrong type")
    return record[name]


def _table(record: Any, name: str, *types: type) -> dict[str, Any]:
    table: dict[str, Any] = _field(record, name, dict)
    if any(type(value) not in types for value in table.values()):
        raise ValueError(f"'{name}' holds a value of the wrong type")
    return table
