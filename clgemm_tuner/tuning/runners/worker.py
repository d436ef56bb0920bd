"""A child process that holds a device's context and some operands."""

import contextlib
from collections.abc import Iterator, Sequence

from clgemm_tuner.model.case import Case
from clgemm_tuner.model.errors import DeviceError, TunerError, TuningError
from clgemm_tuner.model.trial import CandidateFailure
from clgemm_tuner.runtime.devices import Attached, cannot_build
from clgemm_tuner.tuning.runners.child import Child
from clgemm_tuner.tuning.runners.patience import Patience

_START_LIMIT_S = 60
_LOAD_LIMIT_S = 3600  # NumPy's reference can take long
_REFERENCE_KERNEL_SLACK = 4  # a plain kernel is slower than the candidates


class Worker(Child):
    def __init__(self, attached: Attached) -> None:
        super().__init__()
        self._attached = attached
        self._opened = False
        self._loaded: set[str] = set()
        self.builds = 0

    def open(self) -> None:
        """Raises DeviceError unless the device builds and runs a trivial kernel."""
        if self._opened:
            return
        try:
            self.call("open", self._attached.indices, patience=Patience(_START_LIMIT_S))
        except CandidateFailure as failure:
            self.kill()
            raise cannot_build(self._attached, failure.log) from None
        self._opened = True

    def load(self, cases: Sequence[Case], timeout_s: float) -> None:
        """Puts the cases' operands on the device. A failure here is no candidate's fault."""
        self.open()
        for case in cases:
            if case.key in self._loaded:
                continue
            seconds = timeout_s * _REFERENCE_KERNEL_SLACK if case.reference else _LOAD_LIMIT_S
            try:
                self.call("load", case.key, case, patience=Patience(seconds))
            except CandidateFailure as failure:
                self.kill()
                message = (
                    "the reference kernel failed; mend it"
                    if case.reference
                    else "the operands could not be set up; free memory, or try a smaller problem"
                )
                raise TuningError(message, log=failure.log) from None
            self._loaded.add(case.key)

    @contextlib.contextmanager
    def holding(self, case: Case, timeout_s: float) -> Iterator[None]:
        """As `load`, for a while: the small cases of many routines add up to gigabytes."""
        is_guest = case.key not in self._loaded
        self.load([case], timeout_s)
        yield
        if is_guest:
            self._loaded.remove(case.key)
            self.call("drop", case.key, patience=Patience(_START_LIMIT_S))

    def unload(self) -> None:
        """Frees the operands, and the slots."""
        if self._loaded:
            self._loaded.clear()
            self.call("unload", patience=Patience(_START_LIMIT_S))


def fault_in_worker(attached: Attached) -> str | None:
    """The driver's words if it cannot build and run a kernel, even if it crashes or hangs."""
    worker = Worker(attached)
    try:
        worker.open()
    except DeviceError as error:
        return error.log
    finally:
        worker.kill()
    return None


def default_device() -> Attached:
    """With its features. This process loads no driver, and so outlives a crash of one."""
    child = Child()
    try:
        found: Attached | TunerError = child.call("find", patience=Patience(_START_LIMIT_S))
    except CandidateFailure as failure:
        raise DeviceError("its OpenCL driver does not start; mend that", failure.log) from None
    finally:
        child.kill()
    if isinstance(found, TunerError):
        raise found
    return found
