"""Chooses the winner among a problem's trials. Every command and first-call tuning use this.

A search's best time is partly luck. So the best few candidates and the kernel that runs now are
timed again side by side, and the fastest must then pass spot checks on other calls.
"""

import math
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Protocol

from clgemm_tuner.model.steps import NO_DEADLINE, Clock, Deadline, Steps, result_of
from clgemm_tuner.model.trial import Candidate, Trial

LEAST_GAIN = 0.01
_MOST_FINALISTS = 4
_FINALIST_RATIO = 1.3  # the slowest finalist's time, relative to the best of the search
_FEWEST_ROUNDS, _USUAL_ROUNDS = 5, 25
_MOST_SECONDS = 10
_STANDARD_ERRORS = 2.5  # more than 2, since the challenger is the luckiest of several
_ERROR_OF_A_MEDIAN = 1.253 * 1.4826  # in median absolute deviations, for one normal sample

Samples = Mapping[Candidate, Sequence[float]]


@dataclass(frozen=True)
class Comparison:
    """The rules of a final comparison: who may win it, and how long it runs."""

    incumbent: Candidate | None = None  # stays unless it is beaten by more than the noise
    baseline: Candidate | None = None  # is timed too, but cannot win
    deadline: Deadline = NO_DEADLINE
    least_seconds: float = 0.0  # that the timing may take, even if it starts after the deadline
    use_all_time: bool = False  # keep timing until the deadline, for a more certain result
    most_rounds: int = 150
    # A leader that is not among `checked` will need `check_seconds` before the deadline.
    checked: frozenset[Candidate] = frozenset()
    check_seconds: float = 0.0

    def leader(self, samples: Samples) -> Candidate | None:
        """Return the candidate that would win with these samples."""
        ranked = sorted(self._eligible(samples), key=lambda one: statistics.median(samples[one]))
        if (incumbent := self.incumbent) is not None and incumbent in samples:
            return next((x for x in ranked if beats(samples[x], samples[incumbent])), incumbent)
        return ranked[0] if ranked else None

    def has_enough(self, samples: Samples, began: float, now: float) -> bool:
        """Return whether the timing that started at `began` can stop."""
        rounds = min(map(len, samples.values()))
        if rounds < _FEWEST_ROUNDS:
            return False
        reserve = 0 if self.leader(samples) in self.checked else self.check_seconds
        if now + reserve + (now - began) / rounds >= max(self.deadline, began + self.least_seconds):
            return True
        if self.use_all_time:
            return False
        # The samples are judged only twice. Stopping at the first lucky round would let noise win.
        if rounds == _USUAL_ROUNDS and not self._is_undecided(samples):
            return True
        return rounds >= self.most_rounds or now - began >= _MOST_SECONDS

    def _eligible(self, samples: Samples) -> list[Candidate]:
        return [one for one in samples if one == self.incumbent or one != self.baseline]

    def _is_undecided(self, samples: Samples) -> bool:
        """Return whether a candidate looks faster than the leader, but only within the noise."""
        medians = {one: statistics.median(samples[one]) for one in self._eligible(samples)}
        leader = self.leader(samples)
        return leader is not None and medians[leader] > min(medians.values()) * (1 + LEAST_GAIN)


class FinalTests(Protocol):
    """What `select_winner` needs to have run on a device."""

    def compare(self, candidates: Sequence[Candidate], rules: Comparison) -> Future[list[Trial]]:
        """Time the candidates side by side, and give a new trial for each."""

    def spot_check(self, candidate: Candidate) -> Sequence[Future[Trial | None]]:
        """Check the candidate on the other calls that it would serve. Each gives any failure."""

    def record(self, trial: Trial) -> None:
        """Take note of a trial that contradicts the search's."""


@dataclass(frozen=True)
class Choice:
    winner: Trial | None
    finalists: Mapping[Candidate, Trial]  # those of the last comparison, and all that failed


def shortlist(trials: Iterable[Trial]) -> list[Trial]:
    """Return the trials that qualify for the final comparison, the best first."""
    best = sorted((one for one in trials if one.ok), key=lambda one: one.cost)[:_MOST_FINALISTS]
    return [one for one in best if one.cost <= best[0].cost * _FINALIST_RATIO]


def best_by_variant(trials: Iterable[Trial]) -> dict[str, Trial]:
    """Return each variant's best trial, the best of all first. Failures come last."""
    best: dict[str, Trial] = {}
    for trial in sorted(trials, key=lambda one: one.cost):
        best.setdefault(trial.candidate.variant, trial)
    return best


def comparison_seconds(trials: Iterable[Trial]) -> float:
    """Return the least time that comparing the best of these takes, once they are built."""
    return 2 * (_FEWEST_ROUNDS + 1) * sum(trial.time_ms for trial in shortlist(trials)) / 1e3


def beats(challenger: Sequence[float], incumbent: Sequence[float]) -> bool:
    """Return whether samples that were taken in pairs show a gain beyond their noise."""
    gains = [math.log(old / new) for new, old in zip(challenger, incumbent, strict=True)]
    gain = statistics.median(gains)
    spread = statistics.median(abs(one - gain) for one in gains)
    error = _ERROR_OF_A_MEDIAN * spread / math.sqrt(len(gains))
    return gain > max(LEAST_GAIN, _STANDARD_ERRORS * error)


def select_winner(
    trials: Sequence[Trial],
    rules: Comparison,
    tests: FinalTests,
    clock: Clock,
    scored: Callable[[Trial], Trial] = lambda trial: trial,
) -> Steps[Choice]:
    """Return the winner, if there is one. When a finalist fails, the next best takes its place.

    `scored` gives a new trial its costs, if the objective is not the time.
    """
    failed_in_search = {trial.candidate for trial in trials if not trial.ok}
    failed: dict[Candidate, Trial] = {}
    may_retry_incumbent = True

    def fail(trial: Trial) -> None:
        nonlocal may_retry_incumbent
        is_incumbent = trial.candidate == rules.incumbent
        if is_incumbent and trial.status.may_be_transient and may_retry_incumbent:
            may_retry_incumbent = False
        else:
            failed[trial.candidate] = trial
            tests.record(trial)

    def passes_spot_checks(candidate: Candidate) -> Steps[bool]:
        nonlocal rules
        if candidate not in rules.checked:
            began = clock.now()
            if failure := (yield from first_failure(tests.spot_check(candidate))):
                fail(failure)
                return False
            seconds = clock.now() - began
            rules = replace(rules, checked=rules.checked | {candidate}, check_seconds=seconds)
        return True

    while best := [
        one.candidate for one in shortlist(x for x in trials if x.candidate not in failed)
    ]:
        # A comparison that uses all the time would leave none for the checks, so they come first.
        if rules.use_all_time and not (yield from passes_spot_checks(best[0])):
            continue
        if best[0] in rules.checked and clock.now() + rules.check_seconds > rules.deadline:
            del best[1:]
        # A failure in the search does not exclude the incumbent: it is judged here.
        baseline = None if rules.baseline in failed_in_search else rules.baseline
        others = [one for one in (rules.incumbent, baseline) if one and one not in failed]
        compared = yield from result_of(tests.compare(list(dict.fromkeys(best + others)), rules))
        for trial in compared:
            if not trial.ok:
                fail(trial)
            elif trial.candidate in failed_in_search:
                tests.record(trial)
        timed = {trial.candidate: scored(trial) for trial in compared if trial.ok}
        if best[0] not in timed or rules.incumbent not in {None, *timed, *failed}:
            continue
        leader = rules.leader({one: trial.cost_samples for one, trial in timed.items()})
        assert leader is not None
        if (yield from passes_spot_checks(leader)):
            return Choice(timed[leader], timed | failed)
    return Choice(None, failed)


def first_failure(checks: Sequence[Future[Trial | None]]) -> Steps[Trial | None]:
    """Wait for the checks in order, and return the first failure."""
    for check in checks:
        if failure := (yield from result_of(check)):
            return failure
    return None
