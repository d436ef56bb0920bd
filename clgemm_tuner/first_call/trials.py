"""Checks and times a first call's candidates in the caller's process, on the caller's inputs.

They are timed by the tuner's method, and the winner is selected by the tuner's rule.
"""

import functools
import math
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from typing import Any

import pyopencl as cl

from clgemm_tuner.first_call.stand_ins import Placement, StandIns
from clgemm_tuner.first_call.switch import LOG
from clgemm_tuner.model.errors import DeviceError
from clgemm_tuner.model.steps import Clock, Deadline, finished, run_steps
from clgemm_tuner.model.trial import Candidate, Status, Trial
from clgemm_tuner.model.winner import Comparison, comparison_seconds, select_winner
from clgemm_tuner.model.workload import Timing
from clgemm_tuner.runtime.bound_plan import BoundPlan
from clgemm_tuner.runtime.scratch import ScratchSet
from clgemm_tuner.runtime.timing import (
    TimeBurst,
    Timer,
    interleave,
    sample_calls,
    timing_of_a_round,
    warmed_burst,
)

BUILDING_S, TIMING_S = 5.0, 1.0
_MOST_ROUNDS = 50  # of up to six launches, so at most 300 for each candidate
_FEWEST_TRIED = 2

Bind = Callable[[Candidate, Mapping[str, int]], BoundPlan]


class CallTrials:
    """The trials of one first call. The time for building candidates counts from `began`.

    `queue` must be a profiling queue that nothing else uses.
    """

    def __init__(
        self, queue: Any, bind: Bind, stand_ins: StandIns, scalars: tuple[Any, ...], began: float
    ) -> None:
        self._queue, self._bind, self._stand_ins, self._scalars = queue, bind, stand_ins, scalars
        self._scratch, self._building_ends_at = ScratchSet(queue.context), began + BUILDING_S
        self._timer = Timer(queue)
        self._reference: Candidate | None = None
        self._slowest_s = 0.0
        self._timed: dict[Candidate, Trial] = {}
        self.passed: list[Candidate] = []
        self.failures: dict[Candidate, Trial] = {}

    def choose_reference(self, candidates: Sequence[Candidate]) -> None:
        """Take the results of the first that runs as right. Raise DeviceError if none runs."""
        self._reference = next(filter(self._passes, candidates), None)
        if self._reference is None:
            raise DeviceError(f"no kernel runs; the first says {self.failures[candidates[0]].log}")

    def check(self, candidates: Sequence[Candidate]) -> None:
        """Add to `passed` those that agree with the reference, while there is time to build."""
        for candidate in (one for one in candidates if one not in self.failures):
            is_late = time.monotonic() + self._slowest_s > self._building_ends_at
            tried = len(self.passed) + len(self.failures)
            if candidate == self._reference:
                self.passed.append(candidate)
            elif is_late and self.passed and tried >= _FEWEST_TRIED:
                LOG.info("  no time for %s", candidate)
            elif self._passes(candidate):
                self.passed.append(candidate)

    def winner(self) -> Trial:
        """Time those that have passed. The first stays unless it is beaten beyond the noise."""
        seconds, deadline = TIMING_S / 2 / len(self.passed), Deadline(time.monotonic() + TIMING_S)
        for candidate in self.passed:
            samples = sample_calls(self._bursts(candidate), Timing(), math.inf, seconds)
            self._timed[candidate] = Trial(candidate, Status.OK, tuple(samples))
        rules, clock = Comparison(self.passed[0], None, deadline, most_rounds=_MOST_ROUNDS), Clock()
        choice = run_steps(select_winner(list(self._timed.values()), rules, self, clock), clock)
        for candidate, trial in (self._timed | dict(choice.finalists)).items():
            LOG.info("  %.4g ms: %s (%d samples)", trial.time_ms, candidate, len(trial.samples_ms))
        assert choice.winner
        return choice.winner

    # `select_winner` calls the next three methods.

    def compare(self, candidates: Sequence[Candidate], rules: Comparison) -> Future[list[Trial]]:
        trials, began = [self._timed[one] for one in candidates], time.monotonic()
        if comparison_seconds(trials) > 2 * TIMING_S:  # the caller must not wait for that
            count = min(len(one.samples_ms) for one in trials)
            return finished([Trial(x.candidate, x.status, x.samples_ms[:count]) for x in trials])
        timing = timing_of_a_round(min(one.time_ms for one in trials))

        def sample(burst: TimeBurst) -> float:
            return statistics.median(warmed_burst(burst, timing).samples_ms)

        timers = {one: functools.partial(sample, self._bursts(one)) for one in candidates}
        samples = interleave(timers, lambda taken: rules.has_enough(taken, began, time.monotonic()))
        return finished([Trial(one, Status.OK, tuple(samples[one])) for one in candidates])

    def spot_check(self, candidate: Candidate) -> Sequence[Future[Trial | None]]:
        """Return no checks: the candidates are defaults and earlier winners, checked before."""
        return ()

    def record(self, trial: Trial) -> None:
        self.failures[trial.candidate] = trial

    def _passes(self, candidate: Candidate) -> bool:
        stand_ins, started, fault = self._stand_ins, time.monotonic(), None
        status = Status.BUILD_ERROR
        try:
            bound = self._bind(candidate, stand_ins.for_checks.shifts)
            status = Status.LAUNCH_ERROR
            scalars = tuple(2 if scalar else 0 for scalar in self._scalars)
            bound.enqueue(self._queue, self._fresh_buffers(bound, stand_ins.for_checks), scalars)
            self._queue.finish()
            if self._reference is None:
                stand_ins.take_as_expected()
            elif fault := stand_ins.disagreement():
                status = Status.WRONG
        except cl.Error as error:
            fault = str(error)
        if fault:
            LOG.info("  %s: %s: %s", status, candidate, fault)
            self.record(Trial(candidate, status, log=fault))
        self._slowest_s = max(self._slowest_s, time.monotonic() - started)
        return not fault

    def _bursts(self, candidate: Candidate) -> TimeBurst:
        bound = self._bind(candidate, self._stand_ins.for_timing.shifts)
        buffers = self._fresh_buffers(bound, self._stand_ins.for_timing)
        enqueue = functools.partial(bound.enqueue, self._queue, buffers, self._scalars)
        refill = None if self._stand_ins.is_repeatable else self._stand_ins.refill
        return lambda calls: self._timer.burst(enqueue, calls, len(bound.launches), refill)

    def _fresh_buffers(self, bound: BoundPlan, placement: Placement) -> list[Any]:
        self._stand_ins.restore()
        return placement.buffers + self._scratch.buffers_of(bound)
