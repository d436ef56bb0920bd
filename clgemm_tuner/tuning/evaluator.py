"""Builds, checks and times candidates on one device. Every command evaluates them here.

Each public method is one job, and an executor runs several jobs at once in threads. Compiling is
most of the cost, and drivers compile in parallel only across processes, so each job borrows a
worker process. Jobs share the device while they load and check, and have it alone while they time.
On a CPU the compiler would disturb a timing too, so there it also waits.
"""

import contextlib
import functools
import logging
import math
import re
import statistics
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from clgemm_tuner.model.errors import DeviceBusyError, DeviceError, MachineError, TuningError
from clgemm_tuner.model.plan import Kernel
from clgemm_tuner.model.steps import NO_DEADLINE, Deadline
from clgemm_tuner.model.trial import Candidate, CandidateFailure, Status, Trial
from clgemm_tuner.model.winner import Comparison
from clgemm_tuner.model.workload import Timing
from clgemm_tuner.runtime import power
from clgemm_tuner.runtime.device_lock import DeviceLock
from clgemm_tuner.runtime.devices import AttachedDevice
from clgemm_tuner.runtime.timing import Burst, interleave, timing_of_a_round
from clgemm_tuner.tuning.request import Request
from clgemm_tuner.tuning.workers.pool import WorkerPool, default_jobs
from clgemm_tuner.tuning.workers.timeouts import Timeouts
from clgemm_tuner.tuning.workers.worker import Worker

_TIMES_THE_EXPECTED = 4  # the extra time that a burst of many calls is allowed
_MOST_COMPILATIONS = 3
_OUT_OF_MEMORY = re.compile("MEM_OBJECT_ALLOCATION_FAILURE|OUT_OF_HOST_MEMORY")
_LEAST_LOCK_WAIT_S, _BETWEEN_NOTICES_S = 10, 20
_LOG = logging.getLogger("clgemm_tuner")

# A job that each machine of a cluster runs first. It raises DeviceError if the machine is unfit.
Validation = Callable[["Evaluator"], None]


@dataclass(frozen=True)
class Resources:
    """What a run needs from a device, and its time limits."""

    trials: int  # how many there may be
    timeout_s: float
    jobs: int | None = None  # for each device; None means as many as are worthwhile
    # With one problem, the bytes of its operands, which every worker then holds. With many
    # problems it is None, and only one worker holds each one's operands.
    footprint: int | None = None
    budget_s: float = math.inf
    ends_at: Deadline = NO_DEADLINE
    validate: Validation | None = None

    def timeouts(self) -> Timeouts:
        return Timeouts(self.timeout_s, self.budget_s)


@dataclass(frozen=True)
class Sampling:
    """How a candidate is to be timed."""

    timing: Timing
    slow_ms: float = math.inf  # a candidate that takes longer gets a single sample
    seconds: float = math.inf  # for all its calls
    deadline: Deadline = NO_DEADLINE
    is_optional: bool = False  # whether it is skipped if it has not started by the deadline
    least_seconds: float = 0.0  # that it gets even after the deadline


class Evaluator:
    def __init__(self, attached: AttachedDevice, resources: Resources) -> None:
        self.attached, self.device, self.timeout_s = attached, attached.device, resources.timeout_s
        footprint = resources.footprint
        self.jobs = resources.jobs or default_jobs(self.device, footprint or 0, resources.trials)
        # With one copy of the operands, a further worker holds them while the others compile.
        self._copies = 1 if footprint is None else self.jobs
        self._pool_size = self.jobs + (footprint is None)
        self.pool = WorkerPool(attached, self._pool_size)
        self.lock = DeviceLock(attached.hardware, self._on_lock_wait)
        # A timing on a CPU holds this, and so does the scheduler while it computes.
        self.host_lock = threading.Lock()
        self._timeouts, self._ends_at = resources.timeouts(), resources.ends_at
        self._compiling = defaultdict[Kernel, threading.Lock](threading.Lock)
        # Each kernel's failure, if any, with the number of attempts to compile it.
        self._compiled: dict[Kernel, tuple[CandidateFailure | None, int]] = {}
        self._failed_references: set[tuple[str, ...]] = set()
        self._ready_to_time: set[Worker] = set()
        self._build_seconds = deque[float](maxlen=64)
        self._timed_out = self._lock_notices = 0

    @property
    def build_seconds(self) -> float:
        """The usual time that it takes to build and check a candidate."""
        return statistics.median(list(self._build_seconds) or [0.0])

    def evaluate(self, request: Request, sampling: Sampling) -> Trial | None:
        """Build, check and time a candidate. Return None if it was optional, and too late."""
        timed_out_before = self._timed_out
        trial = self._evaluate(request, sampling)
        if not (trial and trial.status is Status.TIMEOUT and self.device.is_cpu):
            return trial
        # On a CPU one hang can starve the others. So if several time out, each runs again alone.
        self._timed_out += 1
        with self.lock.exclusive():  # wait for those that ran beside it
            is_doubtful = self._timed_out > timed_out_before + 1
        if not is_doubtful or time.monotonic() >= self._ends_at:
            return trial
        for kernel in request.kernels:
            self._compiled.pop(kernel, None)
        with self.pool.borrow(new=True) as worker, self.lock.exclusive():
            try:
                self._load(worker, request, self._timeouts)
                return self._trial(worker, request, sampling)
            finally:
                worker.kill()

    def check(self, request: Request, timeout_s: float | None = None) -> Trial | None:
        """Check a plan on each case, and return its failure if there is one.

        The cases run one at a time, so that even the log of a hang can name the call.
        """
        timeouts, case = Timeouts(timeout_s or self.timeout_s), request.cases[0]
        with self._worker(new=request.plan.needs_new_process) as worker, self._using_the_host():
            try:
                for case in request.cases:
                    single = Request(request.candidate, request.plan, [case])
                    was_loaded = worker.has(case)
                    self._load(worker, single, timeouts)
                    try:
                        self._build(worker, 0, single, timeouts)
                    finally:
                        if worker.alive and not was_loaded:  # such cases add up to gigabytes
                            worker.drop([case.key])
            except CandidateFailure as failure:
                call = "" if case.description in failure.log else f"\nwith {case.description}"
                return Trial(request.candidate, failure.status, log=failure.log + call)
        return None

    def compare(
        self,
        requests: Sequence[Request],
        rules: Comparison,
        best_ms: float,
        rotating_mib: int,
        timeout_s: float,
    ) -> list[Trial]:
        """Time candidates side by side. When one fails, the others start again without it."""
        remaining, failures = list(requests), list[Trial]()
        timing, timeouts = timing_of_a_round(best_ms, rotating_mib), Timeouts(timeout_s)
        with self.pool.keep_loaded(requests[0].case_keys):
            while remaining:
                try:
                    return self._compare(remaining, rules, timing, timeouts) + failures
                except _FinalistError as error:
                    failures.append(error.trial)
                    remaining = [x for x in remaining if x.candidate != error.trial.candidate]
        return failures

    def compile(self, kernel: Kernel) -> bool:
        """Compile a kernel ahead of its use, and return whether that worked."""
        with self._worker() as worker, self._using_the_host():
            try:
                self._compile(worker, [kernel], self._timeouts)
            except CandidateFailure:
                return False
        return True

    @contextlib.contextmanager
    def built(self, request: Request, check: bool = True) -> Iterator["BuiltPlan"]:
        """Build a plan and lend it, with the device to itself, to a job that needs more control.

        Raise CandidateFailure if it fails, or TuningError if the operands cannot be set up.
        """
        timeouts = Timeouts(self.timeout_s)
        with (
            self.pool.keep_loaded(request.case_keys),
            self._loaded_worker(request, timeouts) as worker,
        ):
            with self._using_the_host():
                began = time.monotonic()
                self._build(worker, 0, request, timeouts, check)
            with self._timing():
                yield BuiltPlan(worker, self.timeout_s, time.monotonic() - began)

    def inspect(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Return `function(queue, *arguments)` from a new worker, which is then ended."""
        with self._worker(new=True) as worker:
            try:
                return worker.call("inspect", function, *arguments, timeouts=self._timeouts)
            finally:
                worker.kill()

    def cancel(self, keep_built: bool = False) -> None:
        """End the jobs that are under way. `keep_built` spares those that only wait to be timed."""
        self.pool.cancel(spare=self._ready_to_time.copy() if keep_built else ())

    def restart(self, keep_workers: int = 0) -> None:
        """End the idle workers. With `keep_workers`, keep so many, and start no more than that."""
        self.pool.end_idle(keep_workers)
        for kernel, (failure, _) in self._compiled.copy().items():
            if failure and failure.status.may_be_transient:
                self._compiled[kernel] = failure, 1  # new workers get new attempts
        self.pool.size = min(keep_workers, self.pool.size) or self._pool_size

    def _evaluate(self, request: Request, sampling: Sampling) -> Trial | None:
        def is_too_late() -> bool:
            return sampling.is_optional and time.monotonic() >= sampling.deadline

        with self.pool.keep_loaded(request.case_keys):
            if is_too_late():
                return None
            if self._copies < self._pool_size:  # keep the operands' one worker free to time
                for kernel in request.kernels:
                    if kernel not in self._compiled:
                        self.compile(kernel)
                    if failure := self._compiled.get(kernel, (None,))[0]:
                        return failure.trial(request.candidate)
            with self._loaded_worker(request, self._timeouts) as worker:
                return None if is_too_late() else self._trial(worker, request, sampling)

    def _trial(self, worker: Worker, request: Request, sampling: Sampling) -> Trial:
        timing = sampling.timing
        try:
            with self._using_the_host():
                began = time.monotonic()
                self._build(worker, 0, request, self._timeouts)
                self._build_seconds.append(build_seconds := time.monotonic() - began)
                self._ready_to_time.add(worker)
            with self._timing():
                seconds = min(sampling.seconds, sampling.deadline - time.monotonic())
                seconds = max(seconds, sampling.least_seconds)
                # The timeout is for one call, and no call takes longer than the build and check.
                longest = min(seconds, build_seconds * (timing.cold + timing.timed))
                timeouts = Timeouts(self.timeout_s + _TIMES_THE_EXPECTED * longest)
                settings = timing, sampling.slow_ms, seconds
                samples = worker.call("sample", 0, *settings, timeouts=timeouts)
                power_w = self._power(worker, 0, request)
        except CandidateFailure as failure:
            return failure.trial(request.candidate)
        finally:
            self._ready_to_time.discard(worker)
        return Trial(request.candidate, Status.OK, tuple(samples), power_w=power_w)

    def _power(self, worker: Worker, slot: int, request: Request) -> float | None:
        if not request.measures_power:
            return None
        timeouts = Timeouts(_TIMES_THE_EXPECTED * self.timeout_s + power.LONGEST_S)
        return float(worker.call("power", slot, timeouts=timeouts))

    def _compare(
        self, requests: Sequence[Request], rules: Comparison, timing: Timing, timeouts: Timeouts
    ) -> list[Trial]:
        """Time the requests in one worker, and so on the same memory, if their plans allow it."""

        def sample(candidate: Candidate) -> float:
            worker, slot = places[candidate]
            with _blamed_on(candidate), self._timing():
                burst: Burst = worker.call("burst", slot, timing, True, timeouts=timeouts)
            return statistics.median(burst.samples_ms)

        def has_enough(samples: Any) -> bool:
            self.lock.let_others_in()
            return rules.has_enough(samples, began, time.monotonic())

        with contextlib.ExitStack() as stack:
            places: dict[Candidate, tuple[Worker, int]] = {}
            common = None
            for slot, request in enumerate(requests):
                if request.plan.needs_new_process:
                    worker = stack.enter_context(self._loaded_worker(request, timeouts))
                else:
                    common = common or stack.enter_context(self._loaded_worker(request, timeouts))
                    worker = common
                with _blamed_on(request.candidate), self._using_the_host():
                    self._build(worker, slot, request, timeouts)
                places[request.candidate] = worker, slot
            with self.lock.exclusive():
                began = time.monotonic()
                samples = interleave({x: functools.partial(sample, x) for x in places}, has_enough)
                trials = []
                for request in requests:
                    with _blamed_on(one := request.candidate):
                        power_w = self._power(*places[one], request)
                    trials.append(Trial(one, Status.OK, tuple(samples[one]), power_w=power_w))
        return trials

    @contextlib.contextmanager
    def _worker(self, new: bool = False, request: Request | None = None) -> Iterator[Worker]:
        """Lend a worker that is running. With a request, it is one for that request's operands."""
        operands = request.case_keys if request else ()
        while True:
            with self.pool.borrow(operands, self._copies, new) as worker:
                try:
                    with self._using_the_host():
                        worker.open()
                except DeviceError as error:
                    failure = error
                else:
                    yield worker
                    return
            # The device may have no room for one more context.
            is_the_machine = isinstance(failure, MachineError)
            if new or is_the_machine or not self.pool.shrink():
                raise failure

    @contextlib.contextmanager
    def _loaded_worker(self, request: Request, timeouts: Timeouts) -> Iterator[Worker]:
        """Lend a worker that holds the request's operands."""
        keys = request.case_keys
        while True:
            with self._worker(request.plan.needs_new_process, request) as worker:
                try:
                    self._load(worker, request, timeouts)
                except TuningError as error:
                    failure = error
                else:
                    yield worker
                    return
            # If memory ran out, or other workers have loaded the same operands, fewer may succeed.
            if (
                _OUT_OF_MEMORY.search(failure.log) or self.pool.holders(keys)
            ) and self.pool.shrink():
                continue
            if not request.fallback_cases or keys in self._failed_references:
                raise failure
            self._failed_references.add(keys)

    def _load(self, worker: Worker, request: Request, timeouts: Timeouts) -> None:
        is_fallback = request.case_keys in self._failed_references and request.fallback_cases
        with self._using_the_host():
            worker.open()
            for case in request.fallback_cases if is_fallback else request.cases:
                worker.load(case, timeouts.timeout_s, self.lock.shared())

    def _build(
        self, worker: Worker, slot: int, request: Request, timeouts: Timeouts, check: bool = True
    ) -> None:
        self._compile(worker, request.kernels, timeouts)
        worker.builds += not request.kernels  # a library compiles its own
        worker.build(slot, request.plan, request.cases, timeouts)
        if check:
            with self.lock.shared():
                worker.call("check", slot, timeouts=timeouts)

    def _compile(self, worker: Worker, kernels: Sequence[Kernel], timeouts: Timeouts) -> None:
        """Compile each kernel once in a run. Other workers then load it from the driver's cache."""
        for kernel in kernels:
            with self._compiling[kernel]:
                failure, attempts = self._compiled.get(kernel, (None, 0))
                # A timeout or a crash may be the machine's doing, so the final tests try again.
                is_doubtful = failure and failure.status.may_be_transient
                is_final = timeouts is not self._timeouts
                if not attempts or (is_doubtful and is_final and attempts < _MOST_COMPILATIONS):
                    try:
                        worker.builds, failure = worker.builds + 1, None
                        worker.call("compile", kernel, timeouts=timeouts)
                    except CandidateFailure as error:
                        failure = error
                    self._compiled[kernel] = failure, attempts + 1
            if failure:
                raise CandidateFailure(failure.status, failure.log)

    def _using_the_host(self) -> AbstractContextManager[None]:
        """Return the lock for work on the host, which only a CPU's timings have to wait for."""
        return self.lock.shared() if self.device.is_cpu else contextlib.nullcontext()

    @contextlib.contextmanager
    def _timing(self) -> Iterator[None]:
        quiet_host = self.host_lock if self.device.is_cpu else contextlib.nullcontext()
        with self.lock.exclusive(), quiet_host:
            yield

    def _on_lock_wait(self, seconds: float) -> None:
        self.pool.raise_if_cancelled()
        if seconds >= _LEAST_LOCK_WAIT_S and time.monotonic() >= self._ends_at:
            raise DeviceBusyError(
                f"the budget ended while another process held the lock of {self.device.name}, as "
                "it does if it is tuning, or was stopped while tuning; let it finish or end it, "
                "and run the same command to resume"
            )
        notices, self._lock_notices = self._lock_notices, int(seconds // _BETWEEN_NOTICES_S)
        if self._lock_notices > notices:
            _LOG.warning("waiting for another tuner that is using %s", self.device.name)


class BuiltPlan:
    """A plan that is built in a worker. Its methods raise CandidateFailure if it fails."""

    def __init__(self, worker: Worker, timeout_s: float, call_seconds: float) -> None:
        self._worker, self._timeout_s, self._call_seconds = worker, timeout_s, call_seconds

    @property
    def is_alive(self) -> bool:
        return self._worker.alive

    def call(self, method: str, *arguments: Any, more_s: float = 0) -> Any:
        """Call a method of `DeviceSession` that takes a slot."""
        began, timeouts = time.monotonic(), Timeouts(self._timeout_s + more_s)
        reply = self._worker.call(method, 0, *arguments, timeouts=timeouts)
        if not more_s:  # it has made one call
            self._call_seconds = max(self._call_seconds, time.monotonic() - began)
        return reply

    def burst(self, timing: Timing, by_the_device: bool = True) -> Burst:
        """Time exactly these calls. The timeout is for each of them."""
        expected = self._call_seconds * max(timing.cold + timing.timed - 1, 0)
        burst: Burst = self.call(
            "burst", timing, by_the_device, more_s=_TIMES_THE_EXPECTED * expected
        )
        return burst


class _FinalistError(Exception):
    def __init__(self, trial: Trial) -> None:
        self.trial = trial


@contextlib.contextmanager
def _blamed_on(candidate: Candidate) -> Iterator[None]:
    try:
        yield
    except CandidateFailure as failure:
        raise _FinalistError(failure.trial(candidate)) from None
