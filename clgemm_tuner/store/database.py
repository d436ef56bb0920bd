"""A folder of device files, in front of the ones that ship with the package."""

import contextlib
import functools
import os
import tempfile
import time
import warnings
from collections.abc import Callable, Container, Iterable, Iterator
from pathlib import Path
from typing import Any

import platformdirs

from clgemm_tuner import catalog
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Answer, Entry
from clgemm_tuner.model.errors import DatabaseError, UsageError
from clgemm_tuner.model.flag import read_flags, refuse_unknown
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.model.template import package_folder
from clgemm_tuner.store import device_file, file_names, folder, kinship
from clgemm_tuner.store.device_file import DeviceFile
from clgemm_tuner.store.fallback import Question
from clgemm_tuner.store.kinship import Sources

RECHECK_S = 0.1  # reading the disk at every call would cost as much as a launch
_LOCK_PATIENCE_S = 60
_MOST_REMEMBERED = 1 << 16

catalog.routines()  # a host pays for importing the tuners at its start, not in its first call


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
        self._answers: dict[tuple[Any, ...], Answer] = {}
        self._answered_from: object = None
        self._writes, self._recheck_at = 0, 0.0

    def lookup(self, device: Any, routine: str, **flags: Any) -> Answer:
        """What the runtime would launch on `device`: a `pyopencl.Device` or a device's name.

        `flags` are those of the routine's command. The answer has `variant`, `parameters` and
        `match`. What other processes store is seen within a tenth of a second.
        """
        if time.monotonic() >= self._recheck_at or Database.writes != self._writes:
            self._forget_if_changed()
        answers, key = self._answers, (device, routine, *flags, *flags.values())
        try:
            return answers[key]
        except (KeyError, TypeError):  # what cannot be hashed is refused below
            pass
        found = catalog.routine(routine)
        refuse_unknown([*found.problem_flags, *found.scalar_flags], flags)
        problem = found.problem(**read_flags(found.problem_flags, flags))
        described, sources = self.find(device, found)
        found.require(described, problem)
        answer = Question(found, described, problem, found.dense_values(problem)).answer(sources)
        with contextlib.suppress(TypeError):
            answers[key] = answer
        return answer

    def find(self, device: Any, routine: LibraryRoutine) -> tuple[Device, Sources]:
        """`device` is as for `lookup`."""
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
        Database.writes += 1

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
        Database.writes += 1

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

    def _forget_if_changed(self) -> None:
        writes, (files, faults) = Database.writes, self.contents()
        if (files, list(faults)) != self._answered_from or len(self._answers) > _MOST_REMEMBERED:
            self._answers, self._answered_from = {}, (files, list(faults))
        self._writes, self._recheck_at = writes, time.monotonic() + RECHECK_S


@functools.cache
def _shipped() -> folder.Contents:
    return folder.scan(package_folder("database"), shipped=True)
