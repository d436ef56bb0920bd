"""A folder of device files, in front of the ones that ship with the package."""

import contextlib
import functools
import os
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import platformdirs

from clgemm_tuner import catalog
from clgemm_tuner.model.device import Device, canonical_name
from clgemm_tuner.model.entry import Answer, Entry
from clgemm_tuner.model.errors import DatabaseError
from clgemm_tuner.model.flag import read_flags, refuse_unknown
from clgemm_tuner.model.template import package_folder
from clgemm_tuner.store import device_file, fallback
from clgemm_tuner.store.device_file import DeviceFile

_LOCK_PATIENCE_S = 60
_Stamp = tuple[int, int, int]


class Database:
    """The winners of each device. `folder` defaults to `CLGEMM_TUNER_DATABASE`, else the user's
    data folder. A missing folder is an empty database.

    Its public surface is `folder` and `lookup`.
    """

    writes = 0  # by this process, so that its caches can tell at once that they are stale

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        named = os.environ.get("CLGEMM_TUNER_DATABASE")
        self._with_shipped = os.environ.get("CLGEMM_TUNER_SHIPPED") != "0"
        default = platformdirs.user_data_path("clgemm_tuner", appauthor=False)
        self.folder = Path(folder or named or default).expanduser()

    def lookup(self, device: Any, routine: str, **flags: Any) -> Answer:
        """What the runtime would launch on `device`: a `pyopencl.Device` or a device's name.

        `flags` are those of the routine's command. The answer has `variant`, `parameters` and
        `match`.
        """
        found = catalog.routine(routine)
        refuse_unknown([*found.problem_flags, *found.scalar_flags], flags)
        problem = found.problem(**read_flags(found.problem_flags, flags))
        if isinstance(device, str):
            device = self._named(device)
        elif not isinstance(device, Device):
            # Whoever holds a handle has loaded OpenCL.
            from clgemm_tuner.runtime.features import described_for

            device = described_for(found, device)
        found.require(device, problem)
        values: Mapping[str, Any] = found.dense_values(problem)
        return fallback.choose(found, device, problem, values, self.entries(device))

    def path(self, device: Device) -> Path:
        return self.folder / device_file.file_name(device)

    def entries(self, device: Device) -> list[Entry]:
        return [*self.own_entries(device), *self.shipped_entries(device)]

    def own_entries(self, device: Device) -> tuple[Entry, ...]:
        contents = _load(self.path(device), shipped=False)
        return contents.entries if contents else ()

    def shipped_entries(self, device: Device) -> tuple[Entry, ...]:
        path = package_folder("database") / device_file.file_name(device)
        contents = _load(path, shipped=True) if self._with_shipped else None
        return contents.entries if contents else ()

    def require_writable(self, device: Device) -> None:
        """Fails now if `store` would fail after the search."""
        with self._writing(device), tempfile.TemporaryFile(dir=self.folder):
            self.own_entries(device)

    def store(self, device: Device, *entries: Entry) -> None:
        """Adds each entry, in the place of any for the same problem."""
        path = self.path(device)
        with self._writing(device):
            present = device_file.read(path).entries if path.exists() else ()
            by_problem = {entry.problem: entry for entry in (*present, *entries)}
            device_file.write(path, DeviceFile(device, tuple(by_problem.values())))
        Database.writes += 1

    @contextlib.contextmanager
    def _writing(self, device: Device) -> Iterator[None]:
        from filelock import FileLock  # slow to import, and a look-up never needs it

        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(self.path(device).with_suffix(".lock"), timeout=_LOCK_PATIENCE_S):
                yield
        except OSError as error:
            raise DatabaseError(
                f"cannot write the database in {self.folder}: {error.strerror or error}; "
                "mend that, or name another folder with --database"
            ) from error

    def _named(self, name: str) -> Device:
        """The device as its file records it, else a modest GPU."""
        places = [(self.folder, False), (package_folder("database"), True)]
        for folder, shipped in places if self._with_shipped else places[:1]:
            for path in sorted(folder.glob(f"{device_file.name_stem(name)}-{'?' * 8}.json")):
                contents = _load(path, shipped)
                if contents and canonical_name(contents.device.name) == canonical_name(name):
                    return contents.device
        return Device(name)


def file_stamp(path: Path) -> _Stamp | None:
    """Changes when the file does."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise DatabaseError(
            f"cannot read the database in {path.parent}: {error.strerror}; "
            "mend that, or name another folder with --database"
        ) from error
    return status.st_ino, status.st_mtime_ns, status.st_size


def _load(path: Path, shipped: bool) -> DeviceFile | None:
    stamp = file_stamp(path)
    return _parsed(path, shipped, stamp, Database.writes) if stamp else None


@functools.lru_cache(maxsize=32)
def _parsed(path: Path, shipped: bool, stamp: _Stamp, writes: int) -> DeviceFile:
    return device_file.read(path, shipped)
