"""Reads and writes a database folder. The files that ship with the package are read after it."""

import contextlib
import functools
import os
import tempfile
import warnings
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import platformdirs

from clgemm_tuner.model.cost import Calibration
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.device_index import choice_in
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.errors import DatabaseError, TunerError, UsageError
from clgemm_tuner.model.flag import truth_of
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Routine
from clgemm_tuner.model.template import package_folder
from clgemm_tuner.store import device_file, file_names, folder, replacement, sharing
from clgemm_tuner.store.device_file import DeviceFile, Record
from clgemm_tuner.store.sources import Sources, sources_for, sources_for_name

RECHECK_S = 0.1  # reading the disk at every call would cost as much as a launch
_LOCK_TIMEOUT_S = 60


class DatabaseFolder:
    """A database folder as the package itself reads and writes it.

    Users get the smaller, read-only `Database`. A write also compiles the device's plans for the
    native library. Without `compiles`, it does so only if the device has such plans already.
    """

    writes = 0  # counts this process's writes, so that its caches notice them at once

    def __init__(self, folder: str | os.PathLike[str] | None = None, compiles: bool = True) -> None:
        named, self._compiles = os.environ.get("CLGEMM_TUNER_DATABASE"), compiles
        self._with_shipped = _are_shipped_shown()
        default = platformdirs.user_data_path("clgemm_tuner", appauthor=False)
        self.folder = Path(folder or named or default).expanduser()

    def find(self, device: Any, routine: Routine) -> tuple[Device, Sources]:
        """Return the device's description, and the files that a look-up for it reads.

        `device` is a `pyopencl.Device`, a `Device`, a name, PLATFORM:DEVICE, "gpu" or "cpu".
        """
        if isinstance(device, str) and (choice := choice_in(device)):
            from clgemm_tuner.runtime.devices import choose_device  # loads OpenCL

            device = choose_device(None, choice).handle
        if isinstance(device, str):
            return sources_for_name(device, self.files(device))
        if not isinstance(device, Device):
            if not hasattr(device, "max_compute_units"):
                raise UsageError(f"{device!r} is not a device; give a pyopencl.Device or its name")
            # The caller has a pyopencl.Device, so OpenCL is already loaded.
            from clgemm_tuner.runtime.features import described_for

            device = described_for(routine, device)
        return device, self.sources(device)

    def sources(self, device: Device) -> Sources:
        """Return the files that a look-up for this device reads."""
        return sources_for(device, self.files(device))

    def files(self, needed_by: Device | str | None = None) -> list[DeviceFile]:
        """Return the user's files, followed by the shipped ones.

        A file that cannot be read is left out with a warning. If it is the file of the device
        `needed_by`, DatabaseError is raised instead.
        """
        files, errors = self.contents()
        for path, error in errors.items():
            is_folder = path == self.folder
            if needed_by is not None and (is_folder or file_names.is_named_for(path, needed_by)):
                raise DatabaseError(str(error))
            warnings.warn(f"continuing without some tuned kernels: {error}", stacklevel=1)
        return files

    def contents(self) -> folder.Contents:
        """Return the files that can be read, and an error for each that cannot."""
        try:
            files, errors = folder.scan(self.folder)
        except DatabaseError as error:
            files, errors = [], {self.folder: error}
        shipped = _shipped() if self._with_shipped else folder.Contents([], {})
        return folder.Contents(files + shipped.files, {**errors, **shipped.errors})

    def path(self, device: Device) -> Path:
        """Return the file that stores the device's winners. Files copied in are never written."""
        named = (file.path for file in self._named_files(device))
        return next(named, self.folder / file_names.file_name(device))

    def entries(self, device: Device) -> list[Entry]:
        """Return the device's entries, with the user's before the shipped ones."""
        return self.sources(device).entries

    def own_entries(self, device: Device) -> list[Entry]:
        """Return the device's entries, without the shipped ones."""
        return [entry for entry in self.entries(device) if not entry.shipped]

    def require_writable(self, device: Device) -> None:
        """Raise DatabaseError now if `store` would fail after the search."""
        with self._writing(device), tempfile.TemporaryFile(dir=self.folder):
            pass

    def store(self, device: Device, *entries: Entry) -> None:
        """Store the entries. Each replaces any earlier entry for the same problem."""
        self.revise(device, lambda _: (device, entries))

    def store_calibrations(self, device: Device, calibrations: Sequence[Calibration]) -> None:
        """Store the calibrations. Each replaces any earlier one of its routine and kind."""
        with self._writing(device) as (path, earlier):
            present = _joined(device, earlier)
            self._write(path, replace(present, calibrations=tuple(calibrations)), earlier)
        DatabaseFolder.writes += 1

    def withdraw(
        self, device: Device, problems: Container[Problem], from_every_file: bool = False
    ) -> list[Path]:
        """Remove the entries for these problems from the device's own file.

        Files that were copied into the folder are never written. With `from_every_file`, the own
        file supersedes those that hold such an entry, and takes over their other entries. Return
        the paths of the files that were superseded.
        """
        with self._writing(device) as (path, earlier):
            if from_every_file:
                earlier += self._others_holding(device, problems, earlier)
            if earlier:
                present = _joined(device, earlier)
                kept = [one for one in present.records if one.problem not in problems]
                self._write(path, DeviceFile(present.device, kept), earlier)
        DatabaseFolder.writes += 1
        return [file.path for file in earlier if file.path != path]

    def revise(
        self, device: Device, change: Callable[[DeviceFile], tuple[Device, Iterable[Entry]]]
    ) -> None:
        """Store entries that depend on what the device's file holds now.

        `change` is called with that file while its lock is held. It returns the description of the
        device to record, and the entries to store.
        """
        with self._writing(device) as (path, earlier):
            present = _joined(device, earlier)
            recorded, entries = change(present)
            if new := DeviceFile.of(recorded, entries).records:
                records = [*reversed(new), *present.records]
                self._write(path, DeviceFile(recorded, records), earlier)
            folder.forget(path)
        DatabaseFolder.writes += 1

    def compile_plans(self, device: Device) -> tuple[Path, int]:
        """Compile all the device's plans anew. Return their file, and how many entries it has."""
        with self._writing(device):
            return self._compile(device, reuse=False)

    def remove_plans_except(self, kept: Container[Path]) -> list[Path]:
        """Delete this user's other files of compiled plans, and return their paths."""
        found = sorted(self.folder.glob(file_names.ANY_PLANS))
        others = [one for one in found if one not in kept and not sharing.is_foreign(one)]
        for path in others:
            replacement.remove(path)
        return others

    def refresh_plans(self, device: Device) -> None:
        """Compile what the device's plans lack, as after an upgrade or in a merged database."""
        if any(not file.shipped for file in self.sources(device).own):
            with self._writing(device):
                self._refresh_plans(device)

    def _write(self, path: Path, contents: DeviceFile, earlier: Sequence[DeviceFile]) -> None:
        """Write the first record for each problem, and bring the compiled plans up to date."""
        records = _first_per_problem(contents.records)
        device_file.write(path, replace(contents, records=records), earlier)
        folder.forget(path)
        self._refresh_plans(contents.device)

    def _refresh_plans(self, device: Device) -> None:
        try:
            if self._compiles or self._plans_path(device).exists():
                self._compile(device, reuse=True)
        except (OSError, TunerError) as error:  # the entries are safe, so the run goes on
            warnings.warn(
                f"the native library will not use your entries for {device.name} until "
                f"`clgemm-tuner db compile` succeeds: {error}",
                stacklevel=1,
            )

    def _compile(self, device: Device, reuse: bool) -> tuple[Path, int]:
        from clgemm_tuner.store.compiled import plans_file  # a look-up never needs it

        path, files = self._plans_path(device), self.sources(device).own
        return path, plans_file.write(path, [one for one in files if not one.shipped], reuse)

    def _plans_path(self, device: Device) -> Path:
        """Return this user's file of compiled plans.

        An existing one is reused even if the driver now spells the device's name differently.
        """
        existing = self.folder.glob(f"[!.]*-{file_names.fingerprint(device)}.plans")
        if own := [one for one in sorted(existing) if not sharing.is_foreign(one)]:
            return own[0]
        path = self.folder / file_names.plans_name(device)
        user = sharing.user_tag() if sharing.is_foreign(path) else ""
        return self.folder / file_names.plans_name(device, user)

    def _named_files(self, device: Device) -> list[DeviceFile]:
        """Return the user's files for the device that this package named, not those copied in."""
        own = (file for file in self.sources(device).own if not file.shipped)
        return [file for file in own if file_names.is_named_for(file.path, device)]

    def _others_holding(
        self, device: Device, problems: Container[Problem], known: Sequence[DeviceFile]
    ) -> list[DeviceFile]:
        """Return the device's other files, up to the last that has an entry for one of `problems`.

        The files before that one are included so that their entries still take precedence over it.
        """
        paths = {file.path for file in known}
        files = [x for x in self.sources(device).own if not x.shipped and x.path not in paths]
        while files and not any(record.problem in problems for record in files[-1].records):
            files.pop()
        return files

    def _destination(self, device: Device) -> tuple[Path, list[DeviceFile]]:
        """Return the file to write, and the current contents of the files that it replaces.

        If this user may not replace the device's file, a file of their own supersedes it.
        """
        path = self.path(device)
        earlier = [path] if path.exists() else []
        if sharing.is_protected(path):
            path = self.folder / file_names.file_name(device, sharing.user_tag())
            earlier = [file.path for file in self._named_files(device)]
        files = {one: device_file.read(one) for one in {path, *earlier} if one.exists()}
        if path in files and files[path].device.identity != device.identity:
            raise DatabaseError(f"{path} is for {files[path].device.name!r}; rename that file")
        return path, [files[one] for one in earlier]

    @contextlib.contextmanager
    def _writing(self, device: Device) -> Iterator[tuple[Path, list[DeviceFile]]]:
        """Hold the device's lock, and yield its `_destination`."""
        # The lock is named by the device's identity, since drivers spell its name in several ways.
        lock = self.folder / f".{file_names.fingerprint(device)}.lock"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with sharing.locked(lock, _LOCK_TIMEOUT_S):
                yield self._destination(device)
        except (OSError, NotImplementedError) as error:  # the latter if files cannot be locked
            cause = getattr(error, "strerror", None) or error
            if isinstance(error, PermissionError) and error.filename:
                cause = f"{cause} for {Path(error.filename).name}"
            raise DatabaseError(
                f"cannot write the database in {self.folder}: {cause}; "
                "fix that, or name another folder with --database or CLGEMM_TUNER_DATABASE"
            ) from error


def _joined(device: Device, files: Sequence[DeviceFile]) -> DeviceFile:
    """Return the records of all the files as one file, in the same order."""
    records = [record for file in files for record in file.records]
    return DeviceFile(files[0].device if files else device, records)


def _first_per_problem(records: Sequence[Record]) -> list[Record]:
    """Return the first record for each problem, in the order of the problems."""
    first = {record.problem: record for record in reversed(records)}
    return [first[problem] for problem in sorted(first, key=Problem.order)]


def shipped_sources(device: Device) -> Sources:
    """Return the files that a look-up for the device reads if the user has none."""
    return sources_for(device, _shipped().files if _are_shipped_shown() else [])


def _are_shipped_shown() -> bool:
    return truth_of(os.environ.get("CLGEMM_TUNER_SHIPPED", 1)) is not False


@functools.cache
def _shipped() -> folder.Contents:
    return folder.scan(package_folder("database"), shipped=True)
