"""Runs one shape's candidates: the forge compiles them, and the timekeeper takes each in turn."""

import math
import time
from dataclasses import replace

from clgemm_tuner.model.trial import Candidate, CandidateFailure, Status, Trial
from clgemm_tuner.tuning.runners.runner import Runner
from clgemm_tuner.tuning.workload.forge import Orders, are_done, wait_for
from clgemm_tuner.tuning.workload.shape_subject import ShapeSubject
from clgemm_tuner.tuning.workload.workshop import Workshop

_NEEDS_NO_WARM_UP_MS = 20


class Relay(Runner):
    """The shape's iterations are scaled down to about `seconds_each`, but not below `least_s`."""

    def __init__(
        self, subject: ShapeSubject, workshop: Workshop, seconds_each: float, least_s: float
    ) -> None:
        self._subject, self._workshop = subject, workshop
        self._seconds_each, self._least_s = seconds_each, least_s
        self._in_hand: dict[Candidate, Orders] = {}

    def wanted(self) -> int:
        if self._in_hand and (self._subject.device.is_cpu or self._seconds_each <= 0):
            return 0
        if self._seconds_each <= 0:
            return 1
        return max(self._workshop.forge.jobs - len(self._in_hand), 0)

    def submit(self, candidate: Candidate) -> None:
        self._in_hand[candidate] = self._workshop.forge.order(self._subject.kernels_of(candidate))

    def collect(self, deadline: float, slow_ms: float) -> Trial | None:
        # Until one has worked they keep their order, which has the likeliest first.
        while not (candidate := self._ready(in_order=slow_ms == math.inf)):
            pending = [x for orders in self._in_hand.values() for x in orders if not x.done()]
            if not wait_for(pending, deadline, any_one=True):
                return None
        try:
            for order in self._in_hand.pop(candidate):
                order.result()
            self._workshop.timekeeper.enter(self._subject, 0, self._subject.request(candidate))
            return Trial(candidate, Status.OK, tuple(self._samples(deadline, slow_ms)))
        except CandidateFailure as failure:
            return failure.trial(candidate)

    def finish(self) -> None:
        """Leaves nothing compiling beside a CPU's next timing."""
        if self._subject.device.is_cpu:
            wait_for([one for orders in self._in_hand.values() for one in orders])

    def _ready(self, in_order: bool) -> Candidate | None:
        ready = [one for one, orders in self._in_hand.items() if are_done(orders)]
        if not ready or (self._subject.device.is_cpu and len(ready) < len(self._in_hand)):
            return None
        return None if in_order and ready[0] != next(iter(self._in_hand)) else ready[0]

    def _samples(self, deadline: float, slow_ms: float) -> list[float]:
        burst, timing = self._workshop.timekeeper.burst, self._subject.shape.timing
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
