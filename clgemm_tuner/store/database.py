"""A folder of device files, in front of the ones that ship with the package."""

import contextlib
import functools
import os
import tempfile
import warnings
from collections.abc import Callable, Container, Iterable, Iterator
from pathlib import Path
from typing import Any

import platformdirs

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.errors import DatabaseError, UsageError
from clgemm_tuner.model.flag import truth_of
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.model.template import package_folder
from clgemm_tuner.store import device_file, file_names, folder, kinship
from clgemm_tuner.store.device_file import DeviceFile
from clgemm_tuner.store.kinship import Sources

RECHECK_S = 0.1  # reading the disk at every call would cost as much as a launch
_LOCK_PATIENCE_S = 60


class DatabaseFolder:
    """All that the package does with one. Users have the narrower `Database`."""

    writes = 0  # by this process, so that its caches can tell at once that they are stale

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        named = os.environ.get("CLGEMM_TUNER_DATABASE")
        self._with_shipped = truth_of(os.environ.get("CLGEMM_TUNER_SHIPPED", 1)) is not False
        default = platformdirs.user_data_path("clgemm_tuner", appauthor=False)
        self.folder = Path(folder or named or default).expanduser()

    def find(self, device: Any, routine: LibraryRoutine) -> tuple[Device, Sources]:
        """`device` is a `pyopencl.Device`, a `Device` or a name."""
        if isinstance(device, str):
            return kinship.named(device, self.files(device))
        if not isinstance(device, Device):
            if not hasattr(device, "max_compute_units"):
                raise UsageError(f"{device!r} is no device; give a pyopencl.Device or its name")
            # Whoever holds a handle has loaded OpenCL.
            from clgemm_tuner.runtime.features import described_for

            device = described_for(routine, device)
        return device, self.sources(device)

    def sources(self, device: Device) -> Sources:
        return kinship.sources_for(device, self.files(device))

    def files(self, needed_by: Device | str | None = None) -> list[DeviceFile]:
        """The user's, then the shipped. One that cannot be read is left out with a warning, unless
        it is that of the device which needs it."""
        files, faults = self.contents()
        for path, fault in faults.items():
            is_folder = path == self.folder
            if needed_by is not None and (is_folder or file_names.is_named_for(path, needed_by)):
                raise DatabaseError(str(fault))
            warnings.warn(f"going on without some tuned kernels: {fault}", stacklevel=1)
        return files

    def contents(self) -> folder.Contents:
        try:
            files, faults = folder.scan(self.folder)
        except DatabaseError as error:
            files, faults = [], {self.folder: error}
        shipped = _shipped() if self._with_shipped else folder.Contents([], {})
        return folder.Contents(files + shipped.files, {**faults, **shipped.faults})

    def path(self, device: Device) -> Path:
        """Where its winners are stored. Files that were copied in are only read."""
        own = (file.path for file in self.sources(device).own if not file.shipped)
        named = (path for path in own if file_names.is_named_for(path, device))
        return next(named, self.folder / file_names.file_name(device))

    def entries(self, device: Device) -> list[Entry]:
        return self.sources(device).entries

    def own_entries(self, device: Device) -> list[Entry]:
        return [entry for entry in self.entries(device) if not entry.shipped]

    def require_writable(self, device: Device) -> None:
        """Fails now if `store` would fail after the search."""
        with self._writing(device), tempfile.TemporaryFile(dir=self.folder):
            pass

    def store(self, device: Device, *entries: Entry) -> None:
        """Adds each entry, in the place of any for the same problem."""
        self.revise(device, lambda _: (device, entries))

    def withdraw(self, device: Device, problems: Container[Problem]) -> None:
        """Takes the entries for these problems out of the device's own file."""
        with self._writing(device) as path:
            if path.exists():
                present = device_file.read(path)
                kept = [one for one in present.records if one.problem not in problems]
                device_file.write(path, DeviceFile(present.device, kept))
                folder.forget(path)
        DatabaseFolder.writes += 1

    def revise(
        self, device: Device, change: Callable[[DeviceFile], tuple[Device, Iterable[Entry]]]
    ) -> None:
        """`change` sees the device's file under its lock, and gives its record and new entries."""
        with self._writing(device) as path:
            present = device_file.read(path) if path.exists() else DeviceFile(device, ())
            if present.device.identity != device.identity:
                raise DatabaseError(f"{path} holds {present.device.name!r}; rename that file")
            recorded, entries = change(present)
            if new := DeviceFile.of(recorded, entries).records:
                by_problem = {one.problem: one for one in (*reversed(present.records), *new)}
                records = [by_problem[problem] for problem in sorted(by_problem, key=Problem.order)]
                device_file.write(path, DeviceFile(recorded, records))
            folder.forget(path)
        DatabaseFolder.writes += 1

    @contextlib.contextmanager
    def _writing(self, device: Device) -> Iterator[Path]:
        from filelock import FileLock  # slow to import, and a look-up never needs it

        # By its identity alone, since drivers spell its name in several ways.
        lock = self.folder / f".{file_names.fingerprint(device)}.lock"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with FileLock(lock, timeout=_LOCK_PATIENCE_S):
                yield self.path(device)
        except (OSError, NotImplementedError) as error:  # the second, where files have no locks
            cause = getattr(error, "strerror", None) or error
            raise DatabaseError(
                f"cannot write the database in {self.folder}: {cause}; "
                "mend that, or name another folder with --database or CLGEMM_TUNER_DATABASE"
            ) from error


@functools.cache
def _shipped() -> folder.Contents:
    return folder.scan(package_folder("database"), shipped=True)
