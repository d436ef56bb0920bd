"""Finds and reads the device files in a folder. A file is read again only when it has changed."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from clgemm_tuner.model.errors import DatabaseError
from clgemm_tuner.store import device_file, file_names
from clgemm_tuner.store.device_file import DeviceFile, NotADeviceFile

_Stamp = tuple[int, int, int, int]
_Read = tuple[_Stamp, DeviceFile | DatabaseError]
_MAX_CACHED_FOLDERS = 8
_CACHE: dict[tuple[Path, bool], dict[str, _Read]] = {}


class Contents(NamedTuple):
    """The device files of a folder, and an error for each file that could not be read."""

    files: list[DeviceFile]  # those that this package named come first, and so win ties
    errors: Mapping[Path, DatabaseError]


def scan(folder: Path, shipped: bool = False) -> Contents:
    """Read every device file in the folder, whatever its name.

    A missing folder counts as empty. Superseded files and other programs' JSON files are ignored.
    """
    before, now = _CACHE.get((folder, shipped), {}), {}
    for name, stamp in _stamps(folder):
        known = before.get(name)
        now[name] = known if known and known[0] == stamp else (stamp, _read(folder / name, shipped))
    for oldest in list(_CACHE)[:-_MAX_CACHED_FOLDERS]:
        _CACHE.pop(oldest, None)
    _CACHE[folder, shipped] = now
    found = {name: one for name, (_, one) in now.items() if not isinstance(one, NotADeviceFile)}
    files = [one for one in found.values() if isinstance(one, DeviceFile)]
    if superseded := {(x.device.identity, digest) for x in files for digest in x.supersedes}:
        files = [x for x in files if (x.device.identity, x.digest) not in superseded]
    files.sort(key=lambda file: not file_names.is_named_for(file.path, file.device))
    errors = {folder / name: one for name, one in found.items() if isinstance(one, DatabaseError)}
    return Contents(files, errors)


def forget(path: Path) -> None:
    """Drop a file from the cache, since a write within one clock tick may not change its stamp."""
    _CACHE.get((path.parent, False), {}).pop(path.name, None)


def _stamps(folder: Path) -> list[tuple[str, _Stamp]]:
    """Return the name of each JSON file, with values that change when the file does.

    On Windows `st_ctime` is the time of creation, and a folder's listing has no `st_ino`, which is
    why each file is asked.
    """
    try:
        with os.scandir(folder) as listed:
            files = {x.name: os.stat(x) for x in listed if _is_json(x.name) and x.is_file()}
    except FileNotFoundError:
        return _stamps(folder) if folder.is_dir() else []  # a file was deleted meanwhile
    except OSError as error:
        raise DatabaseError(
            f"cannot read the database in {folder}: {error.strerror}; "
            "fix that, or name another folder with --database or CLGEMM_TUNER_DATABASE"
        ) from error
    return sorted(
        (name, (x.st_ino, x.st_ctime_ns, x.st_mtime_ns, x.st_size)) for name, x in files.items()
    )


def _is_json(name: str) -> bool:
    """Return whether to read the file.

    Hidden files are not read, since macOS leaves a hidden twin of each file in archives and shares.
    """
    return name.lower().endswith(".json") and not name.startswith(".")


def _read(path: Path, shipped: bool) -> DeviceFile | DatabaseError:
    try:
        return device_file.read(path, shipped)
    except DatabaseError as error:
        return type(error)(str(error))  # a copy, since the traceback holds the file's bytes
