"""Decides the winner: the best few and the defender are checked and timed again, interleaved."""

import math
import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from clgemm_tuner.model.trial import Candidate, Status, Trial
from clgemm_tuner.tuning.runners.runner import Judge

_MOST_FINALISTS = 4
_WITHIN_REACH = 1.3  # times the best of the search
_LEAST_GAIN = 0.01
_STANDARD_ERRORS = 2.5  # more than 2, since the challenger is the luckiest of several
_ERROR_OF_A_MEDIAN = 1.253 * 1.4826  # in median absolute deviations, for one normal sample
_FEWEST_ROUNDS, _USUAL_ROUNDS, _MOST_ROUNDS = 5, 25, 150
_MOST_SECONDS = 10
_MISHAPS = (Status.TIMEOUT, Status.CRASH, Status.LAUNCH_ERROR)  # the machine can cause these too


@dataclass(frozen=True)
class Terms:
    defender: Candidate | None = None  # stays unless beaten by more than the noise
    bystander: Candidate | None = None  # is timed for comparison, but cannot win
    deadline: float = math.inf
    use_all_time: bool = False  # go on until the deadline, for a surer verdict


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
    return 2 * (_FEWEST_ROUNDS + 1) * sum(trial.time_ms for trial in shortlist(trials)) / 1e3


def beats(challenger: Sequence[float], defender: Sequence[float]) -> bool:
    """Whether samples that were taken in pairs show a gain beyond their noise."""
    gains = [math.log(old / new) for new, old in zip(challenger, defender, strict=True)]
    gain = statistics.median(gains)
    spread = statistics.median(abs(one - gain) for one in gains)
    error = _ERROR_OF_A_MEDIAN * spread / math.sqrt(len(gains))
    return gain > max(_LEAST_GAIN, _STANDARD_ERRORS * error)


class Finals:
    def __init__(self, judge: Judge, terms: Terms, correct: Callable[[Trial], None]) -> None:
        """`correct` is told each trial that overturns the search's."""
        self._judge, self._terms, self._correct = judge, terms, correct
        self._defender_was_forgiven = False
        self._failed: dict[Candidate, Trial] = {}
        self._passed: set[Candidate] = set()
        self._check_seconds = 0.0
        self._race_began = 0.0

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
            raced = self._judge.race(list(dict.fromkeys(field)), self._enough)
            for trial in raced:
                if not trial.ok:
                    self._fail(trial)
                elif trial.candidate in failed_before:
                    self._correct(trial)
            finishers = {trial.candidate: trial for trial in raced if trial.ok}
            if terms.defender and terms.defender not in {*finishers, *self._failed}:
                continue
            leader = self._leader({one: trial.samples_ms for one, trial in finishers.items()})
            if leader and field[0] in finishers and self._passes_spot_checks(leader):
                return Verdict(finishers[leader], finishers | self._failed)

    def _leader(self, samples: Mapping[Candidate, Sequence[float]]) -> Candidate | None:
        defender = self._terms.defender
        eligible = [one for one in samples if one == defender or one != self._terms.bystander]
        ranked = sorted(eligible, key=lambda one: statistics.median(samples[one]))
        if defender is not None and defender in samples:
            return next((x for x in ranked if beats(samples[x], samples[defender])), defender)
        return ranked[0] if ranked else None

    def _enough(self, samples: Mapping[Candidate, list[float]]) -> bool:
        rounds, now = min(map(len, samples.values())), time.monotonic()
        if not rounds:
            self._race_began = now
        if rounds < _FEWEST_ROUNDS:
            return False
        owed = 0 if self._leader(samples) in self._passed else self._check_seconds
        if now + owed + (now - self._race_began) / rounds >= self._terms.deadline:
            return True
        if self._terms.use_all_time:
            return False
        # Two looks only: stopping at the first lucky round would let noise win.
        if rounds == _USUAL_ROUNDS and not self._hides_a_gain(samples):
            return True
        return rounds >= _MOST_ROUNDS or now - self._race_began >= _MOST_SECONDS

    def _hides_a_gain(self, samples: Mapping[Candidate, list[float]]) -> bool:
        """Whether one looks faster than the leader, but has not yet shown it beyond the noise."""
        medians = {one: statistics.median(samples[one]) for one in samples}
        rivals = [ms for one, ms in medians.items() if one != self._terms.bystander]
        leader = self._leader(samples)
        return leader is not None and medians[leader] > min(rivals) * (1 + _LEAST_GAIN)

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
