"""Runs an evaluator's jobs: here in threads, or on a cluster."""

import contextlib
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from concurrent import futures
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from clgemm_tuner.model.steps import LONGEST_WAIT_S, Clock, result_of, run_steps
from clgemm_tuner.runtime.devices import AttachedDevice
from clgemm_tuner.tuning.evaluator import Evaluator, Resources
from clgemm_tuner.tuning.workers.pool import CaseKeys

Arguments = ParamSpec("Arguments")
T = TypeVar("T")
Job = Callable[Concatenate[Evaluator, Arguments], T]


class Executor(ABC):
    """Stands for one device, or for several that are alike. Use it in a `with` statement."""

    def __init__(self, resources: Resources) -> None:
        self.resources = resources
        self._pending: set[Future[Any]] = set()

    def submit(
        self, job: Job[Arguments, T], *arguments: Arguments.args, **keywords: Arguments.kwargs
    ) -> Future[T]:
        """Start `job(evaluator, *arguments)` on some device. The job may have to be pickled."""
        future = self._start(job, arguments, keywords)
        self._pending.add(future)
        future.add_done_callback(self._pending.discard)
        return future

    def run(
        self, job: Job[Arguments, T], *arguments: Arguments.args, **keywords: Arguments.kwargs
    ) -> T:
        """Run a job, and return its result."""
        return run_steps(result_of(self.submit(job, *arguments, **keywords)), Clock())

    def wait(self, jobs: Collection[Future[Any]], deadline: float = math.inf) -> bool:
        """Wait for the jobs. If the deadline comes first, cancel every job and return False."""
        while futures.wait(jobs, min(max(deadline - time.monotonic(), 0), LONGEST_WAIT_S)).not_done:
            if time.monotonic() >= deadline:
                self.cancel()
                return False
        return True

    @property
    def free_slots(self) -> int:
        """The number of further jobs that would start at once."""
        return self.slots - sum(not future.done() for future in self._pending.copy())

    @property
    @abstractmethod
    def slots(self) -> int:
        """The number of jobs that run at once, on all the devices."""

    @property
    @abstractmethod
    def jobs(self) -> int:
        """The number of jobs that run at once on one device."""

    @property
    @abstractmethod
    def build_seconds(self) -> float:
        """The usual time that it takes to build and check a candidate."""

    def host_work(self) -> AbstractContextManager[Any]:
        """Return a lock for computing in this process, which would disturb a CPU's timing."""
        return contextlib.nullcontext()

    def keep_loaded(self, case_keys: CaseKeys) -> AbstractContextManager[Any]:
        """Return a block in which these cases' operands stay on the device between jobs."""
        return contextlib.nullcontext()

    @abstractmethod
    def cancel(self, keep_built: bool = False) -> None:
        """End the unfinished jobs, whose futures then raise CancelledError.

        With `keep_built`, candidates that only wait to be timed may finish.
        """

    @abstractmethod
    def restart(self, keep_workers: int = 0) -> None:
        """Cancel the unfinished jobs and end the worker processes, or all but a few of them."""

    def close(self) -> None:
        self.restart()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def _start(self, job: Callable[..., T], arguments: Any, keywords: Any) -> Future[T]: ...


class LocalExecutor(Executor):
    """Runs jobs on a device of this machine. No process starts until a job needs it."""

    def __init__(self, attached: AttachedDevice, resources: Resources) -> None:
        super().__init__(resources)
        self._evaluator = Evaluator(attached, resources)
        # Workers are started from these threads, which therefore last until `close`.
        self._threads = ThreadPoolExecutor(self.jobs, "clgemm_tuner")

    @property
    def slots(self) -> int:
        return self._evaluator.jobs

    @property
    def jobs(self) -> int:
        return self._evaluator.jobs

    @property
    def build_seconds(self) -> float:
        return self._evaluator.build_seconds

    def host_work(self) -> AbstractContextManager[Any]:
        return self._evaluator.host_lock

    def keep_loaded(self, case_keys: CaseKeys) -> AbstractContextManager[Any]:
        return self._evaluator.pool.keep_loaded(case_keys)

    def cancel(self, keep_built: bool = False) -> None:
        for future in self._pending.copy():
            future.cancel()
        self._evaluator.cancel(keep_built)

    def restart(self, keep_workers: int = 0) -> None:
        self.cancel()
        self._evaluator.restart(keep_workers)

    def close(self) -> None:
        self.restart()
        self._threads.shutdown()
        self._evaluator.restart()  # a job may have given a worker back meanwhile

    def _start(self, job: Callable[..., T], arguments: Any, keywords: Any) -> Future[T]:
        pool = self._evaluator.pool

        def run(cancellations: int) -> T:
            pool.begin_job(cancellations)
            return job(self._evaluator, *arguments, **keywords)

        return self._threads.submit(run, pool.cancellations)
