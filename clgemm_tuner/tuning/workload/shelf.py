"""The database, as a workload sees it. Winners are stored some at a time, since each write is of
the device's whole file; the journal has their trials meanwhile."""

import time
from dataclasses import replace

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry, entry_for
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Trial
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.device_file import DeviceFile
from clgemm_tuner.store.kinship import Sources

_SHARE_OF_THE_TIME = 0.02


class Shelf:
    def __init__(self, database: DatabaseFolder, device: Device) -> None:
        database.require_writable(device)
        self._database, self.device, self.folder = database, device, database.folder
        self.at_first = database.sources(device)
        self.tuned_at_first = {x.problem for x in self.at_first.entries if not x.shipped}
        self.withdrawn: list[Entry] = []
        self._unstored: dict[Problem, Entry] = {}
        self._store_at = 0.0

    def sources(self) -> Sources:
        stored = self._database.sources(self.device)
        unstored = DeviceFile.of(self.device, self._unstored.values())
        return replace(stored, own=[unstored, *stored.own])

    def own(self, problem: Problem) -> Entry | None:
        own = (x for x in self.sources().entries if x.problem == problem and not x.shipped)
        return next((one for one in own if one not in self.withdrawn), None)

    def keep(self, problem: Problem, winner: Trial) -> None:
        old, driver = self.own(problem), self.device.driver
        if not (old and (old.candidate, old.driver) == (winner.candidate, driver)):
            self._unstored[problem] = entry_for(problem, winner, driver)
        if time.monotonic() >= self._store_at:
            self.store()

    def withdraw(self, entry: Entry) -> None:
        """A file that was copied in is never written, so one of its entries is only noted."""
        if self.own(entry.problem) == entry:
            self._unstored.pop(entry.problem, None)
            self._database.withdraw(self.device, [entry.problem])
        self.withdrawn += [] if entry in self.withdrawn else [entry]

    def store(self) -> None:
        began = time.monotonic()
        if self._unstored:
            self._database.store(self.device, *self._unstored.values())
            self._unstored = {}
        self._store_at = began + (time.monotonic() - began) / _SHARE_OF_THE_TIME
