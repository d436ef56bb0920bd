"""Where a run's defender comes from and its winner goes."""

import datetime
from collections.abc import Sequence

from clgemm_tuner.model.entry import Answer, Entry
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.model.trial import Candidate, Trial
from clgemm_tuner.store import fallback
from clgemm_tuner.store.database import Database
from clgemm_tuner.tuning.subject import Subject

_MOST_POOLED_WINNERS = 8


class Keeper:
    """Keeps nothing, as for a user's own kernel, which no runtime would look up."""

    def standing(self) -> Answer | None:
        """What the runtime would launch now."""
        return None

    def winners(self) -> Sequence[Candidate]:
        """The device's winners at other problems, the nearest first."""
        return ()

    def keep(self, winner: Trial) -> None:
        pass


class DatabaseKeeper(Keeper):
    def __init__(self, database: Database, routine: LibraryRoutine, subject: Subject) -> None:
        self._database, self._routine = database, routine
        self._device, self._problem = subject.device, subject.problem
        self._values = subject.cases[0].values
        database.require_writable(self._device)

    def standing(self) -> Answer:
        entries = self._database.entries(self._device)
        return fallback.choose(self._routine, self._device, self._problem, self._values, entries)

    def winners(self) -> Sequence[Candidate]:
        entries = self._database.entries(self._device)
        near = fallback.by_distance(self._routine, self._problem, entries)
        alike = [entry for entry in entries if entry.problem.options == self._problem.options]
        return list(dict.fromkeys(entry.candidate for entry in near + alike))[:_MOST_POOLED_WINNERS]

    def keep(self, winner: Trial) -> None:
        driver = self._device.driver
        for old in self._database.own_entries(self._device):
            if (old.problem, old.candidate, old.driver) == (
                self._problem,
                winner.candidate,
                driver,
            ):
                return
        self._database.store(self._device, entry_for(self._problem, winner, driver))


def entry_for(problem: Problem, winner: Trial, driver: str) -> Entry:
    today = datetime.datetime.now(datetime.UTC).date().isoformat()
    return Entry(problem, winner.candidate, round(winner.time_ms, 6), driver, today)
