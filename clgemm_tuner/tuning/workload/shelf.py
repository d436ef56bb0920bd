"""The database, as a workload sees it. Winners are stored some at a time, since each write is of
the device's whole file; the journal has their trials meanwhile."""

import time

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Trial
from clgemm_tuner.store.database import Database
from clgemm_tuner.tuning.keeper import entry_for

_SHARE_OF_THE_TIME = 0.02


class Shelf:
    def __init__(self, database: Database, device: Device) -> None:
        database.require_writable(device)
        self._database, self.device, self.folder = database, device, database.folder
        self.at_first = database.entries(device)
        self.tuned_at_first = {entry.problem for entry in self.at_first if not entry.shipped}
        self._unstored: dict[Problem, Entry] = {}
        self._store_at = 0.0

    def entries(self) -> list[Entry]:
        stored = self._database.entries(self.device)
        current = (x for x in stored if x.shipped or x.problem not in self._unstored)
        return [*self._unstored.values(), *current]

    def own(self, problem: Problem) -> Entry | None:
        return next((x for x in self.entries() if x.problem == problem and not x.shipped), None)

    def keep(self, problem: Problem, winner: Trial) -> None:
        old, driver = self.own(problem), self.device.driver
        if not (old and (old.candidate, old.driver) == (winner.candidate, driver)):
            self._unstored[problem] = entry_for(problem, winner, driver)
        if time.monotonic() >= self._store_at:
            self.store()

    def store(self) -> None:
        began = time.monotonic()
        if self._unstored:
            self._database.store(self.device, *self._unstored.values())
            self._unstored = {}
        self._store_at = began + (time.monotonic() - began) / _SHARE_OF_THE_TIME
