"""Lists the calls on which kernels are checked, and runs those checks in workers."""

import math
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace

from clgemm_tuner import catalog
from clgemm_tuner.diagnostics.checking.probes import OneLine
from clgemm_tuner.model.case import Case
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.errors import DeviceError, MachineError, TunerError, TuningError
from clgemm_tuner.model.fault import Failure
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.survey import PROBING
from clgemm_tuner.model.trial import Candidate, Status, Trial
from clgemm_tuner.store.fallback import EntryLookup
from clgemm_tuner.store.planner import DatabasePlanner
from clgemm_tuner.store.sources import Sources
from clgemm_tuner.tuning.evaluator import Evaluator
from clgemm_tuner.tuning.executor import Executor
from clgemm_tuner.tuning.request import Request
from clgemm_tuner.tuning.target import Target


@dataclass(frozen=True)
class KernelCheck:
    """One kernel, and some calls that it must get right."""

    problem: Problem  # under which the result is reported
    request: Request


@dataclass(frozen=True)
class CheckResult:
    check: KernelCheck
    trial: Trial | None = None  # only if it failed
    has_run: bool = True  # False if its operands could not be set up, which is no kernel's fault

    @property
    def failure(self) -> Failure | None:
        return Failure(self.check.problem, self.trial) if self.trial else None


def checks_of_the_runtime(
    device: Device, problem: Problem, sources: Sources
) -> Iterator[KernelCheck]:
    """Yield the awkward calls of a problem's type, each with the kernel that `blas` would use."""
    routine, calls = catalog.routine(problem.routine), dict[tuple[Candidate, Problem], list[Case]]()
    for case in [*routine.spot_checks(problem), *routine.special_checks(problem)]:
        sizes = {name: max(size, 1) for name, size in case.problem.size_items}
        asked, form = routine.stored_and_implied(case.problem.with_sizes(sizes))
        answer = EntryLookup(routine, device, asked, case.values, form=form).answer(sources)
        calls.setdefault((answer.candidate, case.problem.sizeless), []).append(case)
    planner = DatabasePlanner(device, sources)
    for (candidate, sizeless), cases in calls.items():
        plan = catalog.shared_plan(device, sizeless, candidate)
        yield KernelCheck(problem, Request(candidate, planner.plain(plan, cases), cases))


def checks_of_a_winner(target: Target, candidate: Candidate) -> list[KernelCheck]:
    """Return every awkward call that a winner supports, since it serves other sizes too."""
    return [KernelCheck(target.problem, one) for one in target.spot_requests(candidate)]


def without_repeats(checks: Iterable[KernelCheck]) -> Iterator[KernelCheck]:
    seen: set[tuple[Candidate, str]] = set()
    for check in checks:
        request = check.request
        if new := [one for one in request.cases if (request.candidate, one.key) not in seen]:
            seen |= {(request.candidate, one.key) for one in new}
            yield replace(check, request=replace(request, cases=new))


def run_checks(
    executor: Executor,
    checks: Sequence[KernelCheck],
    confirm: bool = False,
    deadline: float = math.inf,
) -> Iterator[CheckResult]:
    """Run checks in parallel, and yield their results in order until the deadline.

    With `confirm`, a failure that a busy machine can cause counts only if it also happens alone.
    """
    jobs = [executor.submit(Evaluator.check, check.request) for check in checks]
    for check, job in zip(checks, jobs, strict=True):
        if not executor.wait([job], deadline):
            return
        result = _result(check, job)
        is_doubtful = confirm and result.trial and result.trial.status.may_be_transient
        if is_doubtful or not result.has_run:  # the others may have had the memory
            if not executor.wait(jobs, deadline):
                return
            executor.restart()
            alone = executor.submit(Evaluator.check, check.request)
            if not executor.wait([alone], deadline):
                return
            result = _result(check, alone)
        yield result


def check_the_compiler(executor: Executor, seconds: float = math.inf) -> CheckResult:
    """Build and run a one-line kernel."""
    check = KernelCheck(PROBING, OneLine().request)
    candidate, job = check.request.candidate, executor.submit(Evaluator.check, check.request)
    if not executor.wait([job], time.monotonic() + seconds):
        log = f"a one-line kernel took over {seconds:.3g} s to build and run"
        return CheckResult(check, Trial(candidate, Status.TIMEOUT, log=log))
    try:
        return _result(check, job)
    except MachineError:
        raise
    except DeviceError as error:
        return CheckResult(check, Trial(candidate, Status.BUILD_ERROR, log=error.log))


def as_fault(trial: Trial) -> Trial:
    """Count a rejection as a failed launch, since the kernel is within the reported limits."""
    return replace(trial, status=Status.LAUNCH_ERROR) if trial.status is Status.REJECTED else trial


def set_up_failure(candidate: Candidate, error: TunerError) -> Trial:
    """Return the trial of a kernel whose operands could not be set up."""
    return Trial(candidate, Status.LAUNCH_ERROR, log=f"{error}\n{error.log}".strip())


def _result(check: KernelCheck, job: Future[Trial | None]) -> CheckResult:
    try:
        failure = job.result()
    except TuningError as error:
        return CheckResult(check, set_up_failure(check.request.candidate, error), has_run=False)
    return CheckResult(check, failure and as_fault(failure))
