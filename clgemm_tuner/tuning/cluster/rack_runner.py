"""Sends a search's candidates to a rack, where each device's own runner takes some."""

import contextlib
import functools
import math
from collections import deque
from concurrent.futures import Future
from typing import TYPE_CHECKING

from clgemm_tuner.model.trial import Candidate, Trial
from clgemm_tuner.tuning.request import Parcel, Requests
from clgemm_tuner.tuning.runners.forge import wait_for
from clgemm_tuner.tuning.runners.runner import Runner
from clgemm_tuner.tuning.runners.site import MakeRunner
from clgemm_tuner.tuning.runners.workshop import Workshop

if TYPE_CHECKING:
    from clgemm_tuner.tuning.cluster.rack import Rack


class RackRunner(Runner):
    """It holds no more than can run at once, so a guided search chooses as late as it can."""

    def __init__(self, rack: "Rack", requests: Requests, make: MakeRunner) -> None:
        self._rack, self._requests, self._make = rack, requests, make
        self._queued: list[Candidate] = []
        self._running: list[Future[list[Trial]]] = []
        self._finished: deque[Trial] = deque()

    def wanted(self) -> int:
        if self._finished:
            return 0
        lanes, batch = self._rack.capacity()
        return max((lanes - len(self._running)) * batch - len(self._queued), 0)

    def submit(self, candidate: Candidate) -> None:
        self._queued.append(candidate)

    def collect(self, deadline: float, slow_ms: float) -> Trial | None:
        if not self._finished:
            self._send(slow_ms)
            if not wait_for(self._running, deadline, any_one=True):
                return None
            self._gather()
        return self._finished.popleft()

    def has_finished_one(self) -> bool:
        return bool(self._finished)

    def keep_only_built(self) -> int:
        self._gather()
        self.abandon()
        return len(self._finished)

    def abandon(self) -> None:
        for errand in self._running:
            errand.cancel()
        self._queued, self._running = [], []

    def _gather(self) -> None:
        for errand in [one for one in self._running if one.done()]:
            self._running.remove(errand)
            self._finished += errand.result()

    def _send(self, slow_ms: float) -> None:
        """Evenly, since the end of a search may not fill every batch."""
        free = self._rack.capacity()[0] - len(self._running)
        count = min(max(free, 1), len(self._queued))
        for first in range(count):
            parcel = Parcel(self._requests, self._queued[first::count])
            errand = functools.partial(_try_all, self._make, parcel, slow_ms)
            self._running.append(self._rack.start(errand))
        self._queued = []


def _try_all(make: MakeRunner, parcel: Parcel, slow_ms: float, workshop: Workshop) -> list[Trial]:
    """Nothing may compile beside a CPU's timing, so there the lock is taken first."""
    runner, waiting, trials = make(parcel.request, workshop), list(parcel), list[Trial]()
    with workshop.exclusive() if workshop.device.is_cpu else contextlib.nullcontext():
        while len(trials) < len(parcel):
            for _ in range(min(runner.wanted(), len(waiting))):
                runner.submit(waiting.pop(0))
            trial = runner.collect(math.inf, slow_ms)
            assert trial
            trials.append(trial)
    return trials
