"""Runs the finals in worker processes."""

import functools
import math
from collections.abc import Sequence
from concurrent.futures import Future
from contextlib import AbstractContextManager

from clgemm_tuner.model.trial import Candidate, CandidateFailure, Status, Trial
from clgemm_tuner.runtime.timing import interleave
from clgemm_tuner.tuning.runners.crew import Crew
from clgemm_tuner.tuning.runners.device_lock import DeviceLock
from clgemm_tuner.tuning.runners.patience import Patience
from clgemm_tuner.tuning.runners.runner import DeviceJudge, Enough
from clgemm_tuner.tuning.runners.worker import Worker
from clgemm_tuner.tuning.subject import Request, Subject


def check_requests(crew: Crew, requests: Sequence[Request], timeout_s: float) -> Trial | None:
    """Side by side. A failed trial, if any fails."""
    failed, patience = None, Patience(timeout_s)
    while requests and not failed:
        batch, requests = requests[: crew.jobs], requests[crew.jobs :]
        for future in [crew.examine(request, patience) for request in batch]:
            try:
                future.result()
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
        """All in one worker, and so on the same memory, but for those that need a new one."""

        def sample(candidate: Candidate) -> float:
            self._running, (worker, slot) = candidate, places[candidate]
            return float(worker.call("measure", slot, 1, math.inf, 0, patience=patience)[0])

        self._running, patience, crew = field[0], self._patience, self._crew
        requests = {one: self._subject.request(one) for one in field}
        sharing = [one for one in field if not requests[one].plan.needs_new_process]
        hosts = {
            one: crew.prepare(requests[one], check=True, patience=patience)
            for one in field
            if one not in sharing[1:]
        }
        places: dict[Candidate, tuple[Worker, int]] = {}
        try:
            for self._running in field:
                if self._running in hosts:
                    places[self._running] = hosts[self._running].result(), 0
                else:
                    worker, slot = places[sharing[0]][0], sharing.index(self._running)
                    crew.build(worker, slot, requests[self._running], check=True, patience=patience)
                    places[self._running] = worker, slot
            samples = interleave({one: functools.partial(sample, one) for one in field}, enough)
        finally:
            for host in hosts.values():
                host.add_done_callback(self._release)
        return [Trial(one, Status.OK, tuple(samples[one])) for one in field]

    def _release(self, host: Future[Worker]) -> None:
        if not host.cancelled() and not host.exception():
            self._crew.release(host.result())
