"""Brings other databases' winners into this one.

Of two entries for one problem, that of the later driver wins, since times under two drivers do not
compare; under one driver, the faster. The order is total, so a merge can be repeated, and several
give the same result in any order.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.errors import DatabaseError
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.store import device_file, folder
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.device_file import DeviceFile
from clgemm_tuner.store.vetting import described, objection


@dataclass
class Merged:
    """What came of one device file."""

    source: Path
    device: Device
    added: list[Entry] = field(default_factory=list)
    replaced: list[tuple[Entry, Entry]] = field(default_factory=list)  # the old, and the new
    outranked: list[tuple[Entry, Entry]] = field(default_factory=list)  # what stays, and the rival
    unchanged: int = 0


class Merge:
    """What is refused costs nothing else: the rest is still merged."""

    def __init__(self, database: DatabaseFolder) -> None:
        self._database = database
        self.merged: list[Merged] = []
        self.refusals: list[str] = []

    def take(self, source: Path) -> None:
        """A folder, a device file, or an export, whose shipped entries are not the user's."""
        try:
            files = list(self._files(source))
        except DatabaseError as error:
            self.refusals.append(str(error))
            return
        for file in files:
            try:
                self.merged += [] if file.shipped else [self._merge(file)]
            except DatabaseError as error:
                self.refusals.append(f"{file.path} was not merged: {error}")

    def _files(self, source: Path) -> Iterator[DeviceFile]:
        if not source.is_dir():
            yield from device_file.read_each(source)
            return
        files, faults = folder.scan(source)
        self.refusals += map(str, faults.values())
        if not files and not faults:
            raise DatabaseError(f"{source} holds no device file; give a database's folder")
        yield from files

    def _merge(self, file: DeviceFile) -> Merged:
        merged, offered = Merged(file.path, file.device), list(self._vetted(file))

        def change(present: DeviceFile) -> tuple[Device, Iterable[Entry]]:
            in_any_file = [*present.entries, *self._database.own_entries(file.device)]
            standing = {entry.problem: entry for entry in reversed(in_any_file)}
            recorded = max(present.device, file.device, key=lambda one: _release(one.driver))
            new: dict[Problem, Entry] = {}
            for entry in offered:
                old = standing.get(entry.problem)
                if old == entry:
                    merged.unchanged += 1
                elif old and _rank(recorded, old) > _rank(recorded, entry):
                    merged.outranked.append((old, entry))
                else:
                    merged.replaced += [(old, entry)] if old else []
                    merged.added += [] if old else [entry]
                    standing[entry.problem] = new[entry.problem] = entry
            return recorded, new.values()

        self._database.revise(file.device, change)
        return merged

    def _vetted(self, file: DeviceFile) -> Iterator[Entry]:
        for entry in file.entries:
            if reason := objection(file.device, entry):
                self.refusals.append(
                    f"{file.path}: the entry for {described(entry.problem)} was not merged, "
                    f"since {reason}"
                )
            else:
                yield entry


def _release(driver: str) -> list[int]:
    return [int(number) for number in re.findall("[0-9]{1,18}", driver)]


def _rank(device: Device, entry: Entry) -> tuple[Any, ...]:
    """One that would never answer loses to any that would."""
    tie_breaks = (entry.date, entry.driver, str(entry.candidate))
    return not objection(device, entry), _release(entry.driver), -entry.time_ms, *tie_breaks
