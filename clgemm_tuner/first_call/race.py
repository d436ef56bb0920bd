"""Races candidates on one call, in as many rounds as the time allows."""

import functools
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pyopencl as cl

from clgemm_tuner.first_call.notices import LOG
from clgemm_tuner.first_call.stand_ins import StandIns
from clgemm_tuner.model.trial import Candidate, Status, Trial
from clgemm_tuner.runtime.bound_plan import BoundPlan
from clgemm_tuner.runtime.scratch import Scratch
from clgemm_tuner.runtime.timing import interleave

BUILDING_S, TIMING_S = 5.0, 1.0
_MOST_WARM_UPS, _MOST_ROUNDS, _MOST_LAUNCHES = 20, 3, 100  # Neko's counts
_FEWEST_TRIED = 2


class Race:
    """`queue` is its own, and profiling."""

    def __init__(
        self,
        queue: Any,
        bind: Callable[[Candidate], BoundPlan],
        stand_ins: StandIns,
        factors: tuple[Any, ...],
    ) -> None:
        self._queue, self._bind, self._stand_ins, self._factors = queue, bind, stand_ins, factors
        self._scratch = Scratch(queue.context)
        self._bound: dict[Candidate, BoundPlan] = {}

    def run(self, trusted: Candidate, field: Sequence[Candidate], began: float) -> list[Trial]:
        """A trial for each that had its chance. Raises `pyopencl.Error` if `trusted` fails."""
        started = time.monotonic()
        self._compute(bound := self._bind(trusted))
        self._stand_ins.trust()
        self._bound = {trusted: bound} if trusted in field else {}
        failures, slowest_s = list[Trial](), time.monotonic() - started
        for candidate in (one for one in field if one != trusted):
            started = time.monotonic()
            is_late = started + slowest_s > began + BUILDING_S
            if is_late and len(self._bound) + len(failures) >= _FEWEST_TRIED and self._bound:
                LOG.info("  no time for %s", candidate)
            elif failure := self._admit(candidate):
                LOG.info("  %s: %s: %s", failure.status, candidate, failure.log)
                failures.append(failure)
            slowest_s = max(slowest_s, time.monotonic() - started)
        return self._timed() + failures

    def _admit(self, candidate: Candidate) -> Trial | None:
        """Its failure, if any."""
        status = Status.BUILD_ERROR
        try:
            bound = self._bind(candidate)
            status = Status.LAUNCH_ERROR
            self._compute(bound)
            if fault := self._stand_ins.disagreement():
                return Trial(candidate, Status.WRONG, log=fault)
        except cl.Error as error:
            return Trial(candidate, status, log=str(error))
        self._bound[candidate] = bound
        return None

    def _compute(self, bound: BoundPlan) -> None:
        self._stand_ins.restore()
        buffers = self._stand_ins.for_checks + self._scratch.buffers_of(bound)
        bound.enqueue(self._queue, buffers, tuple(2 if x else 0 for x in self._factors))
        self._queue.finish()

    def _timed(self) -> list[Trial]:
        """Each keeps the samples of its best round."""
        turn_s = TIMING_S / (_MOST_ROUNDS + 1) / max(len(self._bound), 1)
        for bound in self._bound.values():
            self._samples(bound, _MOST_WARM_UPS - 1, turn_s)  # its check was the first
        rounds: dict[Candidate, list[list[float]]] = {one: [] for one in self._bound}
        ends_at = time.monotonic() + TIMING_S

        def take_turn(candidate: Candidate) -> float:
            rounds[candidate].append(self._samples(self._bound[candidate], _MOST_LAUNCHES, turn_s))
            return statistics.median(rounds[candidate][-1])

        def enough(medians: Mapping[Candidate, list[float]]) -> bool:
            count = min(map(len, medians.values()))
            return count >= _MOST_ROUNDS or (count > 0 and time.monotonic() > ends_at)

        interleave({one: functools.partial(take_turn, one) for one in self._bound}, enough)
        trials = []
        for candidate, its_rounds in rounds.items():
            best = min(its_rounds, key=statistics.median)
            trials.append(trial := Trial(candidate, Status.OK, tuple(best)))
            effort = f"{len(its_rounds)} x {len(best)} launches"
            LOG.info("  %.4g ms: %s (%s)", trial.time_ms, candidate, effort)
        return trials

    def _samples(self, bound: BoundPlan, most: int, seconds: float) -> list[float]:
        self._stand_ins.restore()
        buffers = self._stand_ins.for_timing + self._scratch.buffers_of(bound)
        samples, ends_at = list[float](), time.monotonic() + seconds
        while not samples or (len(samples) < most and time.monotonic() < ends_at):
            samples.append(bound.time(self._queue, buffers, self._factors))
        return samples
