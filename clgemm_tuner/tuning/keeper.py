"""Where a run's defender comes from and its winner goes."""

from collections.abc import Sequence

from clgemm_tuner.model.entry import Answer, entry_for
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.model.trial import Candidate, Trial
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.fallback import Question
from clgemm_tuner.tuning.subject import Subject

_MOST_POOLED_WINNERS = 8


class Keeper:
    """Keeps nothing, as for a user's own kernel, which no runtime would look up."""

    def standing(self) -> Answer | None:
        """What the runtime would launch now."""
        return None

    def winners(self) -> Sequence[Candidate]:
        """Winners at other problems, or of related devices, the nearest first."""
        return ()

    def keep(self, winner: Trial) -> None:
        pass


class DatabaseKeeper(Keeper):
    def __init__(self, database: DatabaseFolder, routine: LibraryRoutine, subject: Subject) -> None:
        self._database, self._device, self._problem = database, subject.device, subject.problem
        self._question = Question(routine, self._device, self._problem, subject.cases[0].values)
        database.require_writable(self._device)

    def standing(self) -> Answer:
        return self._question.answer(self._database.sources(self._device))

    def winners(self) -> Sequence[Candidate]:
        sources = self._database.sources(self._device)
        near = self._question.winners(sources, _MOST_POOLED_WINNERS)
        alike = [x for x in sources.entries if x.problem.sizeless == self._problem.sizeless]
        return list(dict.fromkeys(entry.candidate for entry in near + alike))[:_MOST_POOLED_WINNERS]

    def keep(self, winner: Trial) -> None:
        driver, own = self._device.driver, self._database.own_entries(self._device)
        old = next((entry for entry in own if entry.problem == self._problem), None)
        if not (old and (old.candidate, old.driver) == (winner.candidate, driver)):
            self._database.store(self._device, entry_for(self._problem, winner, driver))
