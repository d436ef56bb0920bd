"""Checks candidates against a trusted one, and times them in as many rounds as time allows."""

import functools
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pyopencl as cl

from clgemm_tuner.first_call.notices import LOG
from clgemm_tuner.first_call.stand_ins import Placing, StandIns
from clgemm_tuner.model.errors import DeviceError
from clgemm_tuner.model.trial import Candidate, Status, Trial
from clgemm_tuner.runtime.bound_plan import BoundPlan
from clgemm_tuner.runtime.scratch import ScratchPool
from clgemm_tuner.runtime.timing import interleave

BUILDING_S, TIMING_S = 5.0, 1.0
_MOST_WARM_UPS, _MOST_ROUNDS, _MOST_LAUNCHES = 20, 3, 100  # Neko's counts
_FEWEST_TRIED = 2
_LEAST_GAIN = 1.01  # over the likeliest winner

Bind = Callable[[Candidate, Mapping[str, int]], BoundPlan]


class Race:
    """`queue` is its own, and profiling. Its time counts from `began`."""

    def __init__(
        self, queue: Any, bind: Bind, stand_ins: StandIns, factors: tuple[Any, ...], began: float
    ) -> None:
        self._queue, self._bind, self._stand_ins, self._factors = queue, bind, stand_ins, factors
        self._scratch, self._building_ends_at = ScratchPool(queue.context), began + BUILDING_S
        self._trusted: Candidate | None = None
        self._slowest_s = 0.0
        self.admitted: list[Candidate] = []
        self.failures: dict[Candidate, Trial] = {}

    def trust_first_of(self, candidates: Sequence[Candidate]) -> None:
        """The first that runs. Raises DeviceError if none does."""
        for candidate in candidates:
            if self._passes(candidate):
                self._trusted = candidate
                return
        raise DeviceError(f"no kernel runs; the first says {self.failures[candidates[0]].log}")

    def admit(self, field: Sequence[Candidate]) -> None:
        """Those that agree with the trusted one, while there is time to build another."""
        for candidate in field:
            is_late = time.monotonic() + self._slowest_s > self._building_ends_at
            if candidate in self.failures:
                continue
            if candidate == self._trusted:
                self.admitted.append(candidate)
            elif is_late and self.admitted and self._tried >= _FEWEST_TRIED:
                LOG.info("  no time for %s", candidate)
            elif self._passes(candidate):
                self.admitted.append(candidate)

    def winner(self) -> Trial:
        """Times those that were admitted. Each keeps the samples of its best round."""
        bound = {x: self._bind(x, self._stand_ins.for_timing.shifts) for x in self.admitted}
        turn_s = TIMING_S / (_MOST_ROUNDS + 1) / len(bound)
        rounds: dict[Candidate, list[list[float]]] = {}
        for candidate, plan in bound.items():
            warm_up = self._samples(plan, _MOST_WARM_UPS - 1, turn_s)  # its check was the first
            is_too_slow_for_more = min(warm_up) / 1e3 > turn_s * (_MOST_ROUNDS + 1)
            rounds[candidate] = [warm_up] if is_too_slow_for_more else []
        ends_at = time.monotonic() + TIMING_S

        def take_turn(candidate: Candidate) -> float:
            rounds[candidate].append(self._samples(bound[candidate], _MOST_LAUNCHES, turn_s))
            return statistics.median(rounds[candidate][-1])

        def enough(medians: Mapping[Candidate, list[float]]) -> bool:
            count = min(map(len, medians.values()))
            return count >= _MOST_ROUNDS or (count > 0 and time.monotonic() > ends_at)

        interleave({x: functools.partial(take_turn, x) for x in bound if not rounds[x]}, enough)
        trials = []
        for candidate, its_rounds in rounds.items():
            best = min(its_rounds, key=statistics.median)
            trials.append(trial := Trial(candidate, Status.OK, tuple(best)))
            effort = f"{len(its_rounds)} x {len(best)} launches"
            LOG.info("  %.4g ms: %s (%s)", trial.time_ms, candidate, effort)
        fastest = min(trials, key=lambda trial: trial.time_ms)
        return fastest if fastest.time_ms * _LEAST_GAIN < trials[0].time_ms else trials[0]

    @property
    def _tried(self) -> int:
        return len(self.admitted) + len(self.failures)

    def _passes(self, candidate: Candidate) -> bool:
        stand_ins, started, fault = self._stand_ins, time.monotonic(), None
        status = Status.BUILD_ERROR
        try:
            bound = self._bind(candidate, stand_ins.for_checks.shifts)
            status = Status.LAUNCH_ERROR
            factors = tuple(2 if factor else 0 for factor in self._factors)
            bound.enqueue(self._queue, self._fresh(bound, stand_ins.for_checks), factors)
            self._queue.finish()
            if self._trusted is None:
                stand_ins.trust()
            elif fault := stand_ins.disagreement():
                status = Status.WRONG
        except cl.Error as error:
            fault = str(error)
        if fault:
            LOG.info("  %s: %s: %s", status, candidate, fault)
            self.failures[candidate] = Trial(candidate, status, log=fault)
        self._slowest_s = max(self._slowest_s, time.monotonic() - started)
        return not fault

    def _samples(self, bound: BoundPlan, most: int, seconds: float) -> list[float]:
        buffers = self._fresh(bound, self._stand_ins.for_timing)
        samples, ends_at = list[float](), time.monotonic() + seconds
        while not samples or (len(samples) < most and time.monotonic() < ends_at):
            samples.append(bound.time(self._queue, buffers, self._factors))
        return samples

    def _fresh(self, bound: BoundPlan, placing: Placing) -> list[Any]:
        self._stand_ins.restore()
        return placing.buffers + self._scratch.buffers_of(bound)
