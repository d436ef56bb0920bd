"""Worker processes that build side by side, and are replaced when they are lost."""

import os
import statistics
import threading
import time
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.errors import TunerError
from clgemm_tuner.model.plan import Kernel
from clgemm_tuner.model.trial import CandidateFailure
from clgemm_tuner.runtime.devices import Attached
from clgemm_tuner.tuning.request import Request
from clgemm_tuner.tuning.runners.patience import Patience
from clgemm_tuner.tuning.runners.worker import Worker

_BUILDS_IN_A_LIFE = 200  # compilers leak
_TRIALS_WORTH_A_WORKER = 16
_WORKER_OVERHEAD = 256 << 20  # a context and a compiler
_MOST_MEMORY = 8 << 30
_HOST_COPIES = 2


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def default_jobs(device: Device, footprint: int, trials: int, cores: int | None = None) -> int:
    """As many workers as the cores, their bytes of operands and the search make worthwhile."""
    cores = cores or usable_cores()
    if not device.is_cpu and cores > 2:
        cores -= 1  # the timing needs one
    room = min(device.global_bytes // 2, _MOST_MEMORY)
    fitting = room // (footprint * _HOST_COPIES + _WORKER_OVERHEAD)
    worthwhile = max(min(trials, 2), trials // _TRIALS_WORTH_A_WORKER)
    return max(1, min(cores, fitting, worthwhile))


class Crew:
    def __init__(self, attached: Attached, jobs: int) -> None:
        self.jobs = jobs
        self._attached = attached
        # Workers are made in these threads, which last until `close`.
        self._threads = ThreadPoolExecutor(jobs, "clgemm_tuner")
        self._changing = threading.Lock()
        self._idle: list[Worker] = []
        self._busy: set[Worker] = set()
        self._era = 0  # work from before the last `abandon` must not start
        self._build_seconds: deque[float] = deque(maxlen=64)

    @property
    def build_seconds(self) -> float:
        """The usual time that a worker takes to get a candidate ready."""
        return statistics.median(list(self._build_seconds) or [0.0])

    @property
    def has_worked(self) -> bool:
        return bool(self._build_seconds)

    def prepare(self, request: Request, check: bool, patience: Patience) -> Future[Worker]:
        """Builds into slot 0 of a worker, which the caller must `release`."""
        return self._threads.submit(self._prepare, request, check, patience, self._era)

    def examine(self, request: Request, patience: Patience) -> Future[None]:
        """Checks one case at a time, so that even a hang's log names the call."""
        return self._threads.submit(self._examine, request, patience, self._era)

    def compile(self, kernel: Kernel, patience: Patience) -> Future[None]:
        """Fills the driver's cache."""
        return self._threads.submit(self._compile, kernel, patience, self._era)

    def build(
        self, worker: Worker, slot: int, request: Request, check: bool, patience: Patience
    ) -> None:
        worker.builds += 1
        keys = [case.key for case in request.cases]
        worker.call("build", slot, request.plan, keys, patience=patience)
        if check:
            worker.call("check", slot, patience=patience)

    def release(self, worker: Worker) -> None:
        with self._changing:
            self._busy.discard(worker)
            if worker.alive and worker.builds < _BUILDS_IN_A_LIFE:
                self._idle.append(worker)
                return
        worker.kill()

    def abandon(self, spare: Iterable[Worker] = ()) -> None:
        """Ends the work in progress."""
        with self._changing:
            self._era += 1
            busy, self._busy = self._busy, set(spare)
            busy -= self._busy
        _kill_all(list(busy))

    def dismiss(self, keep: int) -> None:
        """Ends all idle workers but `keep`."""
        with self._changing:
            surplus, self._idle = self._idle[keep:], self._idle[:keep]
        _kill_all(surplus)

    def close(self) -> None:
        self._threads.shutdown(wait=False)
        self.abandon()  # what is queued then fails at once, which wakes whoever waits for it
        self.dismiss(keep=0)
        self._threads.shutdown()

    def _prepare(self, request: Request, check: bool, patience: Patience, era: int) -> Worker:
        worker = self._hire(era, new=request.plan.needs_new_process)
        try:
            worker.load(request.cases, patience.timeout_s)
            started = time.monotonic()
            self.build(worker, 0, request, check, patience)
        except (CandidateFailure, TunerError):
            self.release(worker)
            raise
        self._build_seconds.append(time.monotonic() - started)
        return worker

    def _examine(self, request: Request, patience: Patience, era: int) -> None:
        worker = self._hire(era, new=request.plan.needs_new_process)
        worker.builds += 1
        try:
            for case in request.cases:
                with worker.holding(case, patience.timeout_s):
                    worker.call("build", 0, request.plan, [case.key], patience=patience)
                    worker.call("check", 0, patience=patience)
        except CandidateFailure as failure:
            named = "" if case.description in failure.log else f"\nwith {case.description}"
            raise CandidateFailure(failure.status, failure.log + named) from None
        finally:
            self.release(worker)

    def _compile(self, kernel: Kernel, patience: Patience, era: int) -> None:
        worker = self._hire(era)
        try:
            worker.open()
            worker.builds += 1
            worker.call("compile", kernel, patience=patience)
        finally:
            self.release(worker)

    def _hire(self, era: int, new: bool = False) -> Worker:
        with self._changing:
            if era != self._era:
                raise TunerError("the work was abandoned")
            # One that died while idle must not pass for a candidate's crash.
            while self._idle and not self._idle[-1].alive:
                self._idle.pop().kill()
            worker = self._idle.pop() if self._idle and not new else Worker(self._attached)
            self._busy.add(worker)
        return worker


def _kill_all(workers: list[Worker]) -> None:
    """Side by side: a GPU's driver takes a while to let each go."""
    with ThreadPoolExecutor(len(workers) or 1) as threads:
        list(threads.map(Worker.kill, workers))
