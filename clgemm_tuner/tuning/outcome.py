"""Turns what the search and the finals saw into a run's result."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from clgemm_tuner.model.entry import Answer
from clgemm_tuner.model.errors import TuningError
from clgemm_tuner.model.trial import Candidate, Trial
from clgemm_tuner.tuning.finals import Verdict
from clgemm_tuner.tuning.result import Result, Timed, count_by_status
from clgemm_tuner.tuning.subject import Subject


@dataclass(frozen=True)
class RunOutcome:
    subject: Subject
    opening: Sequence[Candidate]  # those that were tried without being searched for
    searched: Mapping[Candidate, Trial]
    standing: Answer | None  # what the runtime launched before
    verdict: Verdict

    @property
    def records(self) -> list[Trial]:
        """The search's trials. A finalist's has its time or its failure in the finals."""
        return [
            replace(self.verdict.raced.get(candidate, trial), reused=trial.reused)
            for candidate, trial in self.searched.items()
        ]

    def result(self, space_size: int, interrupted: bool) -> Result:
        """Raises TuningError if there is no winner."""
        if self.verdict.winner is None:
            raise nothing_worked(self.records)
        raced = self.verdict.raced
        finishers = {one: self._timed(trial) for one, trial in raced.items() if trial.ok}
        return Result(
            best=finishers[self.verdict.winner.candidate],
            before=finishers.get(self.standing.candidate) if self.standing else None,
            space_size=space_size,
            device=self.subject.device,
            problem=self.subject.problem,
            finalists=sorted(finishers.values(), key=lambda one: one.time_ms),
            by_variant=self._best_of_each_variant(),
            records=self.records,
            interrupted=interrupted,
        )

    def _best_of_each_variant(self) -> list[Timed]:
        """By the search's times, which all variants have."""
        sound = [self.searched[trial.candidate] for trial in self.records if trial.ok]
        best: dict[str, Trial] = {}
        for trial in sorted(sound, key=lambda trial: trial.time_ms):
            if trial.ok:
                best.setdefault(trial.candidate.variant, trial)
        return [self._timed(trial) for trial in best.values()]

    def _timed(self, trial: Trial) -> Timed:
        candidate, origin = trial.candidate, "search"
        if self.standing and candidate == self.standing.candidate and is_own_exact(self.standing):
            origin = "stored"
        elif candidate in self.opening or candidate not in self.searched:
            origin = "start"
        rates = self.subject.rates(trial.time_ms)
        return Timed(
            candidate.variant, candidate.parameters, trial.time_ms, rates, origin, trial.samples_ms
        )


def is_own_exact(answer: Answer) -> bool:
    return answer.match == "exact" and answer.entry is not None and not answer.entry.shipped


def nothing_worked(trials: list[Trial]) -> TuningError:
    counts = ", ".join(f"{count} {status}" for status, count in count_by_status(trials).items())
    mend = "mend what the log shows"
    if any(trial.reused for trial in trials):
        mend += ", and pass --fresh to try the journal's failures again"
    first = trials[0]
    return TuningError(
        f"no candidate worked ({counts}); {mend}", f"{first.candidate}:\n{first.log}"
    )
