"""Runs a search's candidates in worker processes: many build at once, and one is timed.

On a GPU, building goes on beside the timing. On a CPU it would disturb it, so a batch is built,
and then timed while nothing else runs. The first launch belongs to the building there, since PoCL
compiles once more at that point.
"""

import math
import time
from concurrent import futures
from concurrent.futures import Future

from clgemm_tuner.model.errors import TunerError
from clgemm_tuner.model.trial import Candidate, CandidateFailure, Status, Trial
from clgemm_tuner.tuning.request import Requests
from clgemm_tuner.tuning.runners.runner import Runner
from clgemm_tuner.tuning.runners.worker import Worker
from clgemm_tuner.tuning.runners.workshop import Workshop


class Pool(Runner):
    def __init__(self, runs: int, requests: Requests, workshop: Workshop) -> None:
        self._requests, self._crew, self._lock = requests, workshop.crew, workshop.lock
        self._runs, self._patience = runs, workshop.patience
        self._in_batches = workshop.device.is_cpu
        self._queued: list[Candidate] = []
        self._alone: list[Candidate] = []  # to be tried again with no company
        self._building: dict[Future[Worker], Candidate] = {}

    def wanted(self) -> int:
        if self._alone or (self._in_batches and self._building):
            return 0
        return max(0, self._crew.jobs - len(self._queued) - len(self._building))

    def submit(self, candidate: Candidate) -> None:
        self._queued.append(candidate)

    def collect(self, deadline: float, slow_ms: float) -> Trial | None:
        while True:
            if not self._in_batches:
                self._start(self._queued)
                done = self._wait(deadline, futures.FIRST_COMPLETED)
            elif self._building:
                done = list(self._building)
            else:
                done = self._build_batch(deadline)
                if not done and self._alone:
                    continue
            if not done or not self._lock.acquire(deadline):
                return None
            try:
                return self._finish(done[0], deadline, slow_ms)
            except TunerError:
                # The device may have no room for one more context.
                if not self._crew.has_worked or self._crew.jobs == 1:
                    raise
                self._crew.jobs -= 1
            finally:
                # A batch holds the lock from its first build to its last timing.
                self._lock.release(wholly=not self._building)

    def abandon(self) -> None:
        for future in self._building:
            if future.done() and not future.exception():
                self._crew.release(future.result())
        self._crew.abandon()
        self._queued, self._alone, self._building = [], [], {}
        self._lock.release(wholly=True)

    def keep_only_built(self) -> int:
        self._building = {one: x for one, x in self._building.items() if one.done()}
        self._crew.abandon(spare=[one.result() for one in self._building if not one.exception()])
        self._queued, self._alone = [], []
        return len(self._building)

    def _build_batch(self, deadline: float) -> list[Future[Worker]]:
        if not self._lock.acquire(deadline):
            self._alone.clear()
            return []
        self._start([self._alone.pop(0)] if self._alone else self._queued)
        if len(self._wait(deadline, futures.ALL_COMPLETED)) < len(self._building):
            self._alone.clear()
            return []
        late = [future for future in self._building if _timed_out(future)]
        if len(late) > 1 and not self._patience.budget_is_spent:  # a hang can starve the others
            self._alone += [self._building.pop(future) for future in late]
            if not self._building:
                self._lock.release()
        return list(self._building)

    def _start(self, candidates: list[Candidate]) -> None:
        while candidates and len(self._building) < self._crew.jobs:
            candidate = candidates.pop(0)
            try:
                request = self._requests(candidate)
                future = self._crew.prepare(request, self._in_batches, self._patience)
            except CandidateFailure as failure:
                future = Future()
                future.set_exception(failure)
            self._building[future] = candidate

    def _wait(self, deadline: float, until: str) -> list[Future[Worker]]:
        patience = None if deadline == math.inf else max(deadline - time.monotonic(), 0)
        done, _ = futures.wait(self._building, patience, until)
        return [future for future in self._building if future in done]

    def _finish(self, future: Future[Worker], deadline: float, slow_ms: float) -> Trial:
        candidate, patience = self._building.pop(future), self._patience
        try:
            worker = future.result()
        except CandidateFailure as failure:
            return failure.trial(candidate)
        except TunerError:
            self._queued.append(candidate)
            raise
        try:
            if not self._in_batches:
                worker.call("check", 0, patience=patience)
            sampling = min(patience.timeout_s / 2, deadline - time.monotonic())
            samples = worker.call("measure", 0, self._runs, slow_ms, sampling, patience=patience)
        except CandidateFailure as failure:
            return failure.trial(candidate)
        finally:
            self._crew.release(worker)
        return Trial(candidate, Status.OK, tuple(samples))


def _timed_out(future: Future[Worker]) -> bool:
    error = future.exception()
    return isinstance(error, CandidateFailure) and error.status is Status.TIMEOUT
