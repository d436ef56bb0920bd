"""Which one or two of the databases' devices and drivers a report shows."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.report.dossier import Dossier, dossier_of
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.device_file import DeviceFile
from clgemm_tuner.store.history import History, histories
from clgemm_tuner.store.selection import Selection

_SIDES = 2


@dataclass(frozen=True, eq=False)
class _Side:
    device: Device
    entries: Sequence[Entry]
    history: History
    is_shipped: bool = False

    @property
    def latest(self) -> str:
        own = (one.date for one in self.entries if one.driver == self.history.driver)
        return max([self.history.latest, *own])


def chosen(
    databases: Sequence[DatabaseFolder], devices: Sequence[str], drivers: Sequence[str]
) -> list[Dossier]:
    """The latest of each that is asked for. If only one is asked for, its two latest."""
    asked = list(itertools.product(databases, devices or [""], drivers or [""]))
    if len(asked) > _SIDES:
        raise UsageError("a report has two sides; repeat only one of the flags, and only once")
    found = [_matching(*one) for one in asked]
    sides = [some[0] for some in found] if found[1:] else found[0][:_SIDES][::-1]
    dossiers = [dossier_of(x.device, x.entries, x.history) for x in sides]
    if not databases[1:]:
        return dossiers
    return [replace(x, origin=str(y.folder)) for x, y in zip(dossiers, databases, strict=True)]


def _matching(database: DatabaseFolder, name: str, driver: str) -> list[_Side]:
    """The latest first. A shipped file is shown only by name, and if the user has none."""
    sides = sorted(_sides(database), key=lambda one: one.latest, reverse=True)
    if name:
        called = Selection([name]).of([DeviceFile(one.device, ()) for one in sides])
        sides = [one for one in sides if one.device in [file.device for file in called]]
    own = [one for one in sides if not one.is_shipped]
    sides = own or (sides if name else [])
    if not sides:
        raise UsageError(
            f"{database.folder} has no entry or trial; run `bringup` first, or name another "
            "--database, or a shipped --device"
        )
    exact = [one for one in sides if one.history.driver == driver]
    if matching := exact or [x for x in sides if driver.casefold() in x.history.driver.casefold()]:
        return matching
    known = "; ".join(dict.fromkeys(one.history.driver for one in sides))
    raise UsageError(f"{database.folder} has no driver {driver!r}; its drivers are: {known}")


def _sides(database: DatabaseFolder) -> Iterator[_Side]:
    unclaimed = histories(database.folder)
    units: dict[object, list[DeviceFile]] = {}
    for file in database.files():
        units.setdefault((file.device.identity, file.shipped), []).append(file)
    for files in units.values():
        device, is_shipped = files[0].device, files[0].shipped
        entries = [entry for file in files for entry in file.entries]
        own = [x for x in unclaimed if not is_shipped and x.is_of(device)]
        unclaimed = [one for one in unclaimed if one not in own]
        by_driver = {
            one.driver: History.empty(replace(device, driver=one.driver)) for one in entries
        }
        for history in (by_driver | {one.driver: one for one in reversed(own)}).values():
            yield _Side(
                history.survey.device if history.survey else device, entries, history, is_shipped
            )
    for history in unclaimed:
        if history.survey or history.trials:
            yield _Side(
                history.survey.device if history.survey else Device(history.device, kind=""),
                (),
                history,
            )
