"""Chooses the one or two combinations of database, device and driver that a report shows."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from clgemm_tuner.diagnostics.report.results import DeviceResults, collect_results
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.device_file import DeviceFile
from clgemm_tuner.store.history import History, histories
from clgemm_tuner.store.selection import Selection

_SIDES = 2


@dataclass(frozen=True, eq=False)
class _Side:
    """The entries and the history of one device under one driver."""

    device: Device
    entries: Sequence[Entry]
    history: History
    is_shipped: bool = False

    @property
    def latest(self) -> str:
        own = (one.date for one in self.entries if one.driver == self.history.driver)
        return max([self.history.latest, *own])


def choose_results(
    databases: Sequence[DatabaseFolder], devices: Sequence[str | Device], drivers: Sequence[str]
) -> list[DeviceResults]:
    """Return the most recent results that match each of the one or two requests.

    If there is only one request, return its two most recent results, the older first.
    """
    asked = list(itertools.product(databases, devices or [""], drivers or [""]))
    if len(asked) > _SIDES:
        raise UsageError(
            "a report has two sides; give only one of --database, --device and --driver twice"
        )
    found = [_matching(*one) for one in asked]
    sides = [some[0] for some in found] if found[1:] else found[0][:_SIDES][::-1]
    results = [collect_results(x.device, x.entries, x.history) for x in sides]
    if not databases[1:]:
        return results
    return [replace(x, origin=str(y.folder)) for x, y in zip(results, databases, strict=True)]


def _matching(database: DatabaseFolder, name: str | Device, driver: str) -> list[_Side]:
    """Return the matching sides, most recent first.

    A shipped file is included only if its device is named, and the user has no results for it.
    """
    sides = sorted(_sides(database), key=lambda one: one.latest, reverse=True)
    if isinstance(name, Device):  # two platforms may give one chip the same name
        sides = [one for one in sides if one.history.is_of(name)]
    elif name:
        called = Selection([name]).filter_files([DeviceFile(one.device, ()) for one in sides])
        sides = [one for one in sides if one.device in [file.device for file in called]]
    own = [one for one in sides if not one.is_shipped]
    sides = own or (sides if name else [])
    if not sides:
        raise UsageError(
            f"{database.folder} has no entry or trial; run `bringup` first, or give another "
            "--database, or give --device with the name of a device that has shipped entries"
        )
    exact = [one for one in sides if one.history.driver == driver]
    if matching := exact or [x for x in sides if driver.casefold() in x.history.driver.casefold()]:
        return matching
    known = "; ".join(dict.fromkeys(one.history.driver for one in sides))
    raise UsageError(f"{database.folder} has no driver {driver!r}; its drivers are: {known}")


def _sides(database: DatabaseFolder) -> Iterator[_Side]:
    """Yield a side for each device and driver that has entries, trials or probe results."""
    unclaimed = histories(database.folder)
    by_device: dict[object, list[DeviceFile]] = {}
    for file in database.files():
        by_device.setdefault((file.device.identity, file.shipped), []).append(file)
    for files in by_device.values():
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
        if history.survey or history.trials or history.kernel_trials:
            yield _Side(
                history.survey.device if history.survey else Device(history.device, kind=""),
                (),
                history,
            )
