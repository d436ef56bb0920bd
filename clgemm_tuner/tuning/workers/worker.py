"""A child process that holds a device's context and some operands."""

from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from typing import Any

from clgemm_tuner.model.case import Case
from clgemm_tuner.model.errors import DeviceError, MachineError, TunerError, TuningError
from clgemm_tuner.model.plan import Plan
from clgemm_tuner.model.trial import CandidateFailure, Status
from clgemm_tuner.runtime.compiler_folders import require_writable_folders
from clgemm_tuner.runtime.devices import AttachedDevice, cannot_build
from clgemm_tuner.tuning.workers.process import ChildProcess
from clgemm_tuner.tuning.workers.timeouts import Timeouts

_START_LIMIT_S = 60
_LOAD_LIMIT_S = 3600  # NumPy's reference can take long
_DRIVER_MAY_CAUSE = (Status.BUILD_ERROR, Status.LAUNCH_ERROR, Status.CRASH)
_REFERENCE_KERNEL_SLACK = 4  # a plain kernel is slower than the candidates


class Worker(ChildProcess):
    """Tells a kernel's failures from the machine's, and remembers what its process holds."""

    def __init__(self, attached: AttachedDevice) -> None:
        super().__init__()
        self._attached = attached
        self._opened = False
        # What a new process needs to take this one's place: each case with its time limit, and
        # each slot's plan with the keys of its cases.
        self._loaded: dict[str, tuple[Case, float]] = {}
        self._slots: dict[int, tuple[Plan, Sequence[str]]] = {}
        self.builds = 0

    def call(self, method: str, *arguments: Any, timeouts: Timeouts) -> Any:
        """As `ChildProcess.call`, but raise MachineError if the machine has caused a failure.

        A kernel's failure goes into the journal, and can cost the database an entry. So it counts
        only if the compiler has room to write, and the driver still builds and runs a new kernel.
        A disk can be full for just a moment, so a failure in the compiler must also happen twice.
        """
        try:
            return self._call_at_most_twice(method, *arguments, timeouts=timeouts)
        except CandidateFailure as failure:
            if failure.status.is_fault:
                require_writable_folders(self._attached.device.platform)
                if self._opened and failure.status in _DRIVER_MAY_CAUSE:
                    self._require_working_driver(failure)
            raise

    def open(self) -> None:
        """Start the process. Raise DeviceError unless the device runs a one-line kernel."""
        if self._opened:
            return
        try:
            self.call("open", self._attached.indices, timeouts=Timeouts(_START_LIMIT_S))
        except CandidateFailure as failure:
            self.kill()
            raise cannot_build(self._attached, failure.log) from None
        except MachineError:
            self.kill()
            raise
        self._opened = True

    def has(self, case: Case) -> bool:
        return case.key in self._loaded

    def load(self, case: Case, timeout_s: float, device_use: AbstractContextManager[None]) -> None:
        """Put a case's operands on the device, and raise TuningError if that fails.

        `device_use` is entered for the part of the work that uses the device.
        """
        if self.has(case):
            return
        seconds = timeout_s * _REFERENCE_KERNEL_SLACK if case.reference else _LOAD_LIMIT_S
        try:
            self.call("prepare", case, timeouts=Timeouts(_LOAD_LIMIT_S))
            with device_use:
                self.call("upload", case.key, timeouts=Timeouts(seconds))
        except CandidateFailure as failure:
            self.kill()
            message = (
                "the reference kernel failed; fix it"
                if case.reference
                else "the operands could not be set up; free memory, or try a smaller problem"
            )
            raise TuningError(message, log=failure.log) from None
        self._loaded[case.key] = case, seconds

    def build(self, slot: int, plan: Plan, cases: Sequence[Case], timeouts: Timeouts) -> None:
        """Bind a plan to cases that are loaded, and keep it in a slot."""
        keys = [case.key for case in cases]
        self._slots.pop(slot, None)
        self.call("build", slot, plan, keys, timeouts=timeouts)
        self._slots[slot] = plan, keys

    def drop(self, keys: Collection[str], with_rotation: bool = False) -> None:
        """Free the operands of those cases that have these keys, and with them all the slots."""
        if keys := [key for key in self._loaded if key in keys]:
            self._loaded = {key: one for key, one in self._loaded.items() if key not in keys}
            self._slots.clear()
            try:
                self.call("drop", keys, with_rotation, timeouts=Timeouts(_START_LIMIT_S))
            except CandidateFailure:  # which no candidate has caused
                if not self._restored(Timeouts(_START_LIMIT_S)):
                    raise cannot_build(self._attached, "its process did not start again") from None

    def _call_at_most_twice(self, method: str, *arguments: Any, timeouts: Timeouts) -> Any:
        try:
            return super().call(method, *arguments, timeouts=timeouts)
        except CandidateFailure as failure:
            if not self._is_in_compiler(method, failure.status):
                raise
            if not self.alive and not self._restored(timeouts):
                raise
        return super().call(method, *arguments, timeouts=timeouts)

    def _is_in_compiler(self, method: str, status: Status) -> bool:
        """Return whether the failure came before the kernel ran.

        A kernel's own failure gets no second attempt, since a race or a stray write may not recur.
        """
        if method in ("compile", "build"):
            return status in _DRIVER_MAY_CAUSE
        if method not in ("check", "burst"):
            return False
        # PoCL compiles again at the first launch. On a CPU, a faulty kernel gives neither an error
        # code nor an abort, but a signal such as SIGSEGV.
        driver_refused = status is Status.LAUNCH_ERROR or (status is Status.CRASH and self.aborted)
        return status is Status.BUILD_ERROR or (driver_refused and self._attached.device.is_cpu)

    def _restored(self, timeouts: Timeouts) -> bool:
        """Start a new process with the same operands and kernels, and return whether that works."""
        self.restart()
        try:
            super().call("open", self._attached.indices, timeouts=Timeouts(_START_LIMIT_S))
            for case, seconds in self._loaded.values():
                super().call("prepare", case, timeouts=Timeouts(_LOAD_LIMIT_S))
                super().call("upload", case.key, timeouts=Timeouts(seconds))
            for slot, (plan, case_keys) in self._slots.items():
                super().call("build", slot, plan, case_keys, timeouts=timeouts)
        except CandidateFailure:
            self._end()
            return False
        return True

    def _require_working_driver(self, failure: CandidateFailure) -> None:
        child, timeouts = self if self.alive else ChildProcess(), Timeouts(_START_LIMIT_S)
        try:
            if child is not self:
                child.call("open", self._attached.indices, timeouts=timeouts)
            ChildProcess.call(child, "prove", timeouts=timeouts)
        except CandidateFailure as proof:
            raise MachineError(
                f"the driver of {self._attached.device.name} has stopped working, so the "
                "failure was not recorded; run the command again once `devices` says it works",
                f"A one-line kernel fails: {proof.log}\nBefore that: {failure.log}",
            ) from None
        finally:
            if child is not self:
                child.kill()


def fault_in_worker(attached: AttachedDevice) -> str | None:
    """Return why the device cannot build and run a kernel, even if its driver crashes or hangs."""
    worker = Worker(attached)
    try:
        worker.open()
    except MachineError as error:
        return f"{error}\n{error.log}".strip()
    except DeviceError as error:
        return error.log
    finally:
        worker.kill()
    return None


def default_device() -> AttachedDevice:
    """Return the default device with its features, without loading a driver in this process."""
    child = ChildProcess()
    try:
        found: AttachedDevice | TunerError = child.call("find", timeouts=Timeouts(_START_LIMIT_S))
    except CandidateFailure as failure:
        raise DeviceError("its OpenCL driver does not start; fix that", failure.log) from None
    finally:
        child.kill()
    if isinstance(found, TunerError):
        raise found
    return found
