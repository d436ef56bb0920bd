"""Runs one shape's candidates: the forge compiles them, and the timekeeper takes each in turn."""

import math
import time
from dataclasses import replace

from clgemm_tuner.model.trial import Candidate, CandidateFailure, Status, Trial
from clgemm_tuner.tuning.request import Requests, kernels_of
from clgemm_tuner.tuning.runners.forge import Builds, are_done, wait_for
from clgemm_tuner.tuning.runners.runner import Runner
from clgemm_tuner.tuning.runners.timekeeper import Staging
from clgemm_tuner.tuning.runners.workshop import Workshop

_NEEDS_NO_WARM_UP_MS = 20


class Relay(Runner):
    """The shape's iterations are scaled down to about `seconds_each`, but not below `least_s`."""

    def __init__(
        self,
        staging: Staging,
        seconds_each: float,
        least_s: float,
        requests: Requests,
        workshop: Workshop,
    ) -> None:
        self._staging, self._requests, self._workshop = staging, requests, workshop
        self._is_on_a_cpu = workshop.device.is_cpu
        self._seconds_each, self._least_s = seconds_each, least_s
        self._in_hand: dict[Candidate, Builds] = {}

    def wanted(self) -> int:
        if self._in_hand and (self._is_on_a_cpu or self._seconds_each <= 0):
            return 0
        if self._seconds_each <= 0:
            return 1
        return max(self._workshop.jobs - len(self._in_hand), 0)

    def submit(self, candidate: Candidate) -> None:
        self._in_hand[candidate] = self._workshop.forge.order(kernels_of(self._requests, candidate))

    def collect(self, deadline: float, slow_ms: float) -> Trial | None:
        # Until one has worked they keep their order, which has the likeliest first.
        while not (candidate := self._ready(in_order=slow_ms == math.inf)):
            pending = [x for orders in self._in_hand.values() for x in orders if not x.done()]
            if not wait_for(pending, deadline, any_one=True):
                return None
        try:
            for order in self._in_hand.pop(candidate):
                order.result()
            with self._workshop.exclusive():
                self._workshop.timekeeper.enter(self._staging, 0, self._requests(candidate))
                return Trial(candidate, Status.OK, tuple(self._samples(deadline, slow_ms)))
        except CandidateFailure as failure:
            return failure.trial(candidate)

    def abandon(self) -> None:
        """Leaves nothing compiling beside a CPU's next timing."""
        if self._is_on_a_cpu:
            wait_for([one for orders in self._in_hand.values() for one in orders])

    def _ready(self, in_order: bool) -> Candidate | None:
        ready = [one for one, orders in self._in_hand.items() if are_done(orders)]
        if not ready or (self._is_on_a_cpu and len(ready) < len(self._in_hand)):
            return None
        return None if in_order and ready[0] != next(iter(self._in_hand)) else ready[0]

    def _samples(self, deadline: float, slow_ms: float) -> list[float]:
        burst, timing = self._workshop.timekeeper.burst, self._staging.timing
        if self._seconds_each == math.inf:
            return burst(0, timing)[0]
        first, host_ms = burst(0, replace(timing, cold=0, timed=1))
        seconds = max(min(self._seconds_each, deadline - time.monotonic()), self._least_s)
        calls = seconds * 1e3 / host_ms
        is_slow = first[0] > slow_ms
        if first[0] >= _NEEDS_NO_WARM_UP_MS and (calls < 2 or is_slow):
            return first
        share = 0 if is_slow else min(calls / (timing.cold + timing.timed), 1)
        scaled = replace(
            timing, cold=int(timing.cold * share), timed=max(int(timing.timed * share), 1)
        )
        return burst(0, scaled)[0]
