"""The device files of a folder, whatever they are called. Each is read again only if it changes."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from clgemm_tuner.model.errors import DatabaseError
from clgemm_tuner.store import device_file, file_names
from clgemm_tuner.store.device_file import DeviceFile, OtherJson

_Stamp = tuple[int, int, int]
_Read = tuple[_Stamp, DeviceFile | DatabaseError]
_MOST_FOLDERS = 8
_KNOWN: dict[tuple[Path, bool], dict[str, _Read]] = {}


class Contents(NamedTuple):
    files: list[DeviceFile]  # those that the tuner named come first, and so win ties
    faults: Mapping[Path, DatabaseError]


def scan(folder: Path, shipped: bool = False) -> Contents:
    """A missing folder is empty, and JSON of other programs is passed over."""
    before, now = _KNOWN.get((folder, shipped), {}), {}
    for name, stamp in _stamps(folder):
        known = before.get(name)
        now[name] = known if known and known[0] == stamp else (stamp, _read(folder / name, shipped))
    for oldest in list(_KNOWN)[:-_MOST_FOLDERS]:
        _KNOWN.pop(oldest, None)
    _KNOWN[folder, shipped] = now
    found = {name: one for name, (_, one) in now.items() if not isinstance(one, OtherJson)}
    files = [one for one in found.values() if isinstance(one, DeviceFile)]
    files.sort(key=lambda file: not file_names.is_named_for(file.path, file.device))
    faults = {folder / name: one for name, one in found.items() if isinstance(one, DatabaseError)}
    return Contents(files, faults)


def forget(path: Path) -> None:
    """A file that is replaced within a tick of the clock may keep its stamp."""
    _KNOWN.get((path.parent, False), {}).pop(path.name, None)


def _stamps(folder: Path) -> list[tuple[str, _Stamp]]:
    try:
        with os.scandir(folder) as listed:
            files = {x.name: x.stat() for x in listed if _is_json(x.name) and x.is_file()}
    except FileNotFoundError:
        return _stamps(folder) if folder.is_dir() else []  # a file went while it was listed
    except OSError as error:
        raise DatabaseError(
            f"cannot read the database in {folder}: {error.strerror}; "
            "mend that, or name another folder with --database or CLGEMM_TUNER_DATABASE"
        ) from error
    return sorted((name, (x.st_ino, x.st_ctime_ns, x.st_size)) for name, x in files.items())


def _is_json(name: str) -> bool:
    """macOS leaves hidden twins of each file in archives and on shares."""
    return name.lower().endswith(".json") and not name.startswith(".")


def _read(path: Path, shipped: bool) -> DeviceFile | DatabaseError:
    try:
        return device_file.read(path, shipped)
    except DatabaseError as error:
        return type(error)(str(error))  # without the frames, which hold the file's bytes
