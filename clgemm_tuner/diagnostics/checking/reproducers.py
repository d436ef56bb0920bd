"""Finds a small call that shows each fault, writes it out, and confirms that it fails."""

import contextlib
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from clgemm_tuner.diagnostics.checking.checks import CheckResult, KernelCheck, run_checks
from clgemm_tuner.diagnostics.checking.probes import probe_of
from clgemm_tuner.diagnostics.checking.reproducer_files import FOLDER, SMALL_BYTES, ReproducerFiles
from clgemm_tuner.model.case import Case
from clgemm_tuner.model.errors import DeviceError, UsageError
from clgemm_tuner.model.fault import Failure, Fault
from clgemm_tuner.model.flag import read_flags
from clgemm_tuner.model.survey import PROBING
from clgemm_tuner.model.trial import Status, Trial
from clgemm_tuner.model.workload import Shape
from clgemm_tuner.runtime.devices import AttachedDevice
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.tuning.evaluator import Evaluator
from clgemm_tuner.tuning.executor import Executor
from clgemm_tuner.tuning.request import Request
from clgemm_tuner.tuning.shape_target import ShapeTarget

_MOST_LOOKED_AT = 3  # of a fault's failures
_NEEDS_NO_SHRINKING_BYTES = 1 << 20
_LONGEST_HANG_S = 8.0  # for which a kernel that is known to hang is watched


@dataclass(frozen=True)
class _Example:
    trial: Trial
    request: Request  # of the one call that failed
    smaller: Sequence[Request] = ()  # other calls of the same kernels

    @property
    def case(self) -> Case:
        return self.request.cases[0]


class Reproducers:
    def __init__(
        self, attached: AttachedDevice, database: DatabaseFolder, executor: Executor
    ) -> None:
        self._attached, self._database, self._executor = attached, database, executor
        timeout_s = executor.resources.timeout_s
        self._files = ReproducerFiles(attached.device, timeout_s, attached.build_options)

    def write(
        self, output: Path, faults: Sequence[Fault], results: Sequence[CheckResult] = ()
    ) -> dict[str, Path]:
        """Return the folder of each fault that its reproducer has just shown again.

        A fault that does not recur without this package, or whose kernels are gone, has none.
        """
        known = {one.failure: one.check.request for one in results if one.failure}
        folders, runs = {}, {}
        for fault in faults:
            examples = (
                self._example(one, known.get(one)) for one in fault.failures[:_MOST_LOOKED_AT]
            )
            if best := min(
                filter(None, examples), key=lambda one: _bytes(one.request), default=None
            ):
                best, folders[fault.name] = self._shrunk(best), output / FOLDER / fault.name
                self._files.write(folders[fault.name], best.trial, best.request.plan, best.case)
                files = {
                    x.name: x.read_bytes() for x in folders[fault.name].iterdir() if x.is_file()
                }
                runs[fault.name] = files, best.trial.status is Status.TIMEOUT
        jobs = {name: self._executor.submit(_script_fails, *run) for name, run in runs.items()}
        self._executor.wait(jobs.values())
        for name, job in jobs.items():
            if not job.result():
                shutil.rmtree(folders.pop(name))
        return folders

    def _example(self, failure: Failure, known: Request | None) -> _Example | None:
        """Return the call that failed. The log names it, except for a build or the timed call."""
        calls = [
            Request(one.candidate, one.plan, [case])
            for one in ([known] if known else []) + list(self._requests(failure))
            for case in one.cases
        ]
        if not calls:
            return None
        named = (
            one for one in calls if f"{one.cases[0].description}\n" in f"{failure.trial.log}\n"
        )
        call = next(named, calls[0])
        most = min(_bytes(call) // 2, SMALL_BYTES)
        smaller = [
            one for one in calls if {*one.kernels} <= {*call.kernels} and _bytes(one) <= most
        ]
        return _Example(failure.trial, call, sorted(smaller, key=_bytes))

    def _requests(self, failure: Failure) -> Iterator[Request]:
        """Yield every request that a tuning of the failure's problem may have run."""
        problem, candidate = failure.problem, failure.trial.candidate
        if problem == PROBING:
            yield probe_of(candidate).request
            return
        with contextlib.suppress(UsageError):
            target = ShapeTarget.for_tuning(self._attached, Shape(problem), True, self._database)
            if target.fits(candidate):
                routine = target.routine
                cases = [
                    *target.cases,
                    *ShapeTarget.for_tuning(self._attached, Shape(problem, beta=1)).cases,
                    *routine.cases(problem, **read_flags(routine.scalar_flags, {})),
                ]
                yield Request(candidate, target.plan(candidate, cases), cases)
                yield from target.spot_requests(candidate)

    def _shrunk(self, example: _Example) -> _Example:
        is_small = _bytes(example.request) <= _NEEDS_NO_SHRINKING_BYTES
        if example.trial.status is not Status.WRONG or is_small:
            return example
        with contextlib.suppress(DeviceError):
            for request in example.smaller:
                (result,) = run_checks(
                    self._executor, [KernelCheck(request.cases[0].problem, request)]
                )
                if result.trial:
                    is_alike = result.trial.status is Status.WRONG
                    return _Example(result.trial, request) if is_alike else example
        return example


def _bytes(request: Request) -> int:
    return sum(request.cases[0].buffer_bytes)


def _script_fails(evaluator: Evaluator, files: Mapping[str, bytes], hangs: bool) -> bool:
    """Run a reproducer as its reader will. It travels as files, since the device may be remote."""
    seconds = min(evaluator.timeout_s, _LONGEST_HANG_S) if hangs else 2 * evaluator.timeout_s
    with tempfile.TemporaryDirectory(prefix="clgemm_tuner-") as folder, evaluator.lock.shared():
        for name, contents in files.items():
            Path(folder, name).write_bytes(contents)
        command = [sys.executable, f"{folder}/reproduce.py", *map(str, evaluator.attached.indices)]
        try:
            return subprocess.run(command, capture_output=True, timeout=seconds).returncode != 0
        except subprocess.TimeoutExpired:
            return True
