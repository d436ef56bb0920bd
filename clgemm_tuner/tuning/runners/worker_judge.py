"""Runs the finals in worker processes."""

import functools
import math
from collections.abc import Sequence
from contextlib import AbstractContextManager

from clgemm_tuner.model.trial import Candidate, CandidateFailure, Status, Trial
from clgemm_tuner.runtime.timing import interleave
from clgemm_tuner.tuning.runners.crew import Crew
from clgemm_tuner.tuning.runners.device_lock import DeviceLock
from clgemm_tuner.tuning.runners.patience import Patience
from clgemm_tuner.tuning.runners.runner import DeviceJudge, Enough
from clgemm_tuner.tuning.subject import Request, Subject


def check_requests(crew: Crew, requests: Sequence[Request], timeout_s: float) -> Trial | None:
    """Side by side. A failed trial, if any fails."""
    failed, patience = None, Patience(timeout_s)
    while requests and not failed:
        batch, requests = requests[: crew.jobs], requests[crew.jobs :]
        for future in [crew.prepare(request, True, patience) for request in batch]:
            try:
                crew.release(future.result())
            except CandidateFailure as failure:
                failed = failure.trial(batch[0].candidate)
    return failed


class WorkerJudge(DeviceJudge):
    def __init__(self, subject: Subject, crew: Crew, lock: DeviceLock, timeout_s: float) -> None:
        self._subject, self._crew, self._lock = subject, crew, lock
        self._patience = Patience(timeout_s)

    def exclusive(self) -> AbstractContextManager[None]:
        return self._lock.held()

    def spot_check(self, candidate: Candidate) -> Trial | None:
        requests = self._subject.spot_requests(candidate)
        return check_requests(self._crew, requests, self._patience.timeout_s)

    def _race_once(self, field: Sequence[Candidate], enough: Enough) -> list[Trial]:
        """All in one worker, and so on the same memory."""

        def sample(slot: int) -> float:
            self._running = field[slot]
            return float(worker.call("measure", slot, 1, math.inf, 0, patience=patience)[0])

        self._running, patience = field[0], self._patience
        requests = [self._subject.request(one) for one in field]
        worker = self._crew.prepare(requests[0], check=True, patience=patience).result()
        try:
            for slot, self._running in enumerate(field[1:], start=1):
                self._crew.build(worker, slot, requests[slot], check=True, patience=patience)
            timers = {one: functools.partial(sample, slot) for slot, one in enumerate(field)}
            samples = interleave(timers, enough)
        finally:
            self._crew.release(worker)
        return [Trial(one, Status.OK, tuple(samples[one])) for one in field]
