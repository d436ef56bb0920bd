"""The part of a database that `db list` and `db export` show."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.naming import vendor_key, words
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.store.device_file import DeviceFile, Record
from clgemm_tuner.store.kinship import has_name, sources_for


@dataclass(frozen=True)
class Selection:
    """What is empty does not narrow."""

    names: Sequence[str] = ()
    attached: Sequence[Device] = ()
    routines: Sequence[str] = ()
    precisions: Sequence[int] = ()

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def holds(self, problem: Problem | Record) -> bool:
        precision = problem.options.get("precision")
        return problem.routine in (self.routines or [problem.routine]) and (
            not self.precisions or precision in self.precisions
        )

    def of(self, files: Sequence[DeviceFile], with_lenders: bool = False) -> list[DeviceFile]:
        """The lenders are those of the attached devices. Raises UsageError for an unknown name."""
        if self.names or self.attached:
            wanted = {device.identity for device in self.attached}
            wanted |= {file.device.identity for name in self.names for file in _called(name, files)}
            for sources in (sources_for(one, files) for one in self.attached if with_lenders):
                wanted |= {x.device.identity for x in (*sources.architecture, *sources.vendor)}
            files = [file for file in files if file.device.identity in wanted]
        return [replace(file, records=list(filter(self.holds, file.records))) for file in files]


def named_like(name: str, files: Sequence[DeviceFile]) -> list[DeviceFile]:
    def known_as(device: Device) -> set[str]:
        return {*words(device.name), vendor_key(device.vendor, device.name)}

    return [file for file in files if words(name) and set(words(name)) <= known_as(file.device)]


def _called(name: str, files: Sequence[DeviceFile]) -> list[DeviceFile]:
    """Those of this name, else those that have its words in theirs."""
    found = [file for file in files if has_name(file.device, name)]
    found = found or named_like(name, files)
    if not found:
        known = "; ".join(dict.fromkeys(file.device.name for file in files)) or "none"
        raise UsageError(f"the database has no device {name!r}; its devices are: {known}")
    return found
