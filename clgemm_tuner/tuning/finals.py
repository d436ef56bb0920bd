"""Decides the winner: the best few and the defender are checked and timed again, interleaved."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from clgemm_tuner.model.trial import Candidate, Status, Trial
from clgemm_tuner.tuning.referee import FEWEST_ROUNDS, Referee, Terms
from clgemm_tuner.tuning.runners.runner import Judge

_MOST_FINALISTS = 4
_WITHIN_REACH = 1.3  # times the best of the search
_MISHAPS = (Status.TIMEOUT, Status.CRASH, Status.LAUNCH_ERROR)  # the machine can cause these too


@dataclass(frozen=True)
class Verdict:
    winner: Trial | None
    raced: Mapping[Candidate, Trial]  # the last race, and all that failed in the finals


def shortlist(trials: Iterable[Trial]) -> list[Trial]:
    ranked = sorted((trial for trial in trials if trial.ok), key=lambda trial: trial.time_ms)
    return [
        one for one in ranked[:_MOST_FINALISTS] if one.time_ms <= ranked[0].time_ms * _WITHIN_REACH
    ]


def racing_seconds(trials: Iterable[Trial]) -> float:
    """The least that a race of these trials' best takes, once they are built."""
    return 2 * (FEWEST_ROUNDS + 1) * sum(trial.time_ms for trial in shortlist(trials)) / 1e3


class Finals:
    def __init__(self, judge: Judge, terms: Terms, correct: Callable[[Trial], None]) -> None:
        """`correct` is told each trial that overturns the search's."""
        self._judge, self._terms, self._correct = judge, terms, correct
        self._defender_was_forgiven = False
        self._failed: dict[Candidate, Trial] = {}
        self._passed: set[Candidate] = set()
        self._check_seconds = 0.0

    def decide(self, trials: Sequence[Trial]) -> Verdict:
        """Whoever fails is struck out, and the next best move up."""
        terms = self._terms
        failed_before = {trial.candidate for trial in trials if not trial.ok}
        out = failed_before - {terms.defender}  # it is judged by the finals alone
        while True:
            out |= self._failed.keys()
            field = [
                one.candidate for one in shortlist(t for t in trials if t.candidate not in out)
            ]
            if not field:
                return Verdict(None, self._failed)
            # The likely winner first, so that the race can have all the time that is left.
            if not self._passes_spot_checks(field[0]):
                continue
            if time.monotonic() + self._check_seconds > terms.deadline:
                del field[1:]
            field += [one for one in (terms.defender, terms.bystander) if one and one not in out]
            referee = Referee(terms, self._passed, self._check_seconds)
            raced = self._judge.race(list(dict.fromkeys(field)), referee.has_enough)
            for trial in raced:
                if not trial.ok:
                    self._fail(trial)
                elif trial.candidate in failed_before:
                    self._correct(trial)
            finishers = {trial.candidate: trial for trial in raced if trial.ok}
            if terms.defender and terms.defender not in {*finishers, *self._failed}:
                continue
            leader = referee.leader({one: trial.samples_ms for one, trial in finishers.items()})
            if leader and field[0] in finishers and self._passes_spot_checks(leader):
                return Verdict(finishers[leader], finishers | self._failed)

    def _passes_spot_checks(self, candidate: Candidate) -> bool:
        if candidate not in self._passed:
            started = time.monotonic()
            if failure := self._judge.spot_check(candidate):
                self._fail(failure)
                return False
            self._check_seconds = time.monotonic() - started
            self._passed.add(candidate)
        return True

    def _fail(self, trial: Trial) -> None:
        is_defender = trial.candidate == self._terms.defender
        if is_defender and trial.status in _MISHAPS and not self._defender_was_forgiven:
            self._defender_was_forgiven = True
            return
        self._failed[trial.candidate] = trial
        self._correct(trial)
