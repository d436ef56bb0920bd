"""The filters by device, routine and precision that the `db` commands and others take."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from clgemm_tuner import catalog
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.naming import vendor_key, words
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.store.device_file import DeviceFile, Record
from clgemm_tuner.store.sources import has_name, sources_for


@dataclass(frozen=True)
class Selection:
    """A set of filters. A filter that is empty lets everything through."""

    names: Sequence[str] = ()
    attached: Sequence[Device] = ()
    routines: Sequence[str] = ()
    precisions: Sequence[Any] = ()  # codes, and the names of types that have no code

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def holds(self, problem: Problem | Record) -> bool:
        """Return whether the problem passes the routine and precision filters."""
        types = [problem.options.get(name) for name in ("precision", "a_type", "compute_type")]
        return problem.routine in (self.routines or [problem.routine]) and (
            not self.precisions or any(one in self.precisions for one in types)
        )

    def filter_files(
        self, files: Sequence[DeviceFile], with_fallbacks: bool = False
    ) -> list[DeviceFile]:
        """Return the selected files, each with only its selected entries.

        `with_fallbacks` adds the devices whose entries an attached device may fall back on, and
        gives each device the calibrations that it would take from others. Raise UsageError
        for the name of a device or of a kernel that no file has.
        """
        if kernels := [name for name in self.routines if not catalog.has_routine(name)]:
            stored = {record.routine for file in files for record in file.records}
            if unknown := [name for name in kernels if name not in stored]:
                names = ", ".join(sorted({*catalog.routines(), *stored}))
                raise UsageError(f"there is no routine {unknown[0]!r}; the routines are {names}")
        if self.names or self.attached:
            wanted = {device.identity for device in self.attached}
            wanted |= {
                file.device.identity for name in self.names for file in _files_called(name, files)
            }
            for sources in (sources_for(one, files) for one in self.attached if with_fallbacks):
                wanted |= {x.device.identity for x in (*sources.architecture, *sources.vendor)}
            all_files, files = files, [file for file in files if file.device.identity in wanted]
            if with_fallbacks:
                inherited = (sources_for(file.device, all_files).calibrations for file in files)
                files = [replace(x, calibrations=y) for x, y in zip(files, inherited, strict=True)]
        return [replace(file, records=list(filter(self.holds, file.records))) for file in files]


def files_named_like(name: str, files: Sequence[DeviceFile]) -> list[DeviceFile]:
    """Return the files whose device has every word of `name` in its name or its vendor's."""

    def known_as(device: Device) -> set[str]:
        return {*words(device.name), vendor_key(device.vendor, device.name)}

    return [file for file in files if words(name) and set(words(name)) <= known_as(file.device)]


def _files_called(name: str, files: Sequence[DeviceFile]) -> list[DeviceFile]:
    """Return the files for the device with exactly this name, or else those with its words."""
    found = [file for file in files if has_name(file.device, name)]
    found = found or files_named_like(name, files)
    if not found:
        known = "; ".join(dict.fromkeys(file.device.name for file in files)) or "none"
        raise UsageError(f"the database has no device {name!r}; its devices are: {known}")
    return found
