"""The code inside a worker process, which builds, checks and times plans on one device."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl

from clgemm_tuner.model.case import Case, RepeatingCase
from clgemm_tuner.model.errors import TunerError
from clgemm_tuner.model.plan import Kernel, Plan
from clgemm_tuner.model.trial import CandidateFailure, Status
from clgemm_tuner.model.verification import Accuracy
from clgemm_tuner.model.workload import Timing
from clgemm_tuner.runtime import power
from clgemm_tuner.runtime.bound_plan import BoundPlan
from clgemm_tuner.runtime.devices import (
    AttachedDevice,
    cannot_build,
    choose_device,
    fault_in_process,
    open_queue,
    probe,
)
from clgemm_tuner.runtime.features import probed
from clgemm_tuner.runtime.pocl_threads import pin_threads
from clgemm_tuner.runtime.programs import build
from clgemm_tuner.runtime.timing import Burst, TimeBurst, Timer, sample_calls, warmed_burst
from clgemm_tuner.tuning.operands.base import Operands, scratch_for
from clgemm_tuner.tuning.operands.guarded_buffer import GuardedBuffer
from clgemm_tuner.tuning.operands.host import HostOperands
from clgemm_tuner.tuning.operands.patterns import PatternOperands
from clgemm_tuner.tuning.operands.rotation import free_rotation_memory

_BEYOND_LIMITS = (cl.status_code.INVALID_WORK_GROUP_SIZE, cl.status_code.INVALID_WORK_ITEM_SIZE)
_MEANINGS = {
    cl.status_code.INVALID_KERNEL_NAME: "the source has no kernel of that name",
    cl.status_code.INVALID_ARG_INDEX: "the kernel takes fewer arguments than it was given",
    cl.status_code.INVALID_KERNEL_ARGS: "the kernel takes more arguments than it was given",
    cl.status_code.INVALID_BUILD_OPTIONS: "the driver does not accept the build options",
    cl.status_code.IMAGE_FORMAT_NOT_SUPPORTED: "the device does not support an image's format",
    cl.status_code.INVALID_IMAGE_SIZE: "an image is larger than the device supports",
    cl.status_code.INVALID_ARG_SIZE: "an argument has the wrong size, such as np.int64 for an int",
}


@dataclass
class _BoundCall:
    """A plan that is ready to run on one case's operands."""

    operands: Operands
    bound: BoundPlan

    @functools.cached_property
    def scratch(self) -> dict[str, GuardedBuffer]:
        return scratch_for(self.operands.queue, self.bound)


class DeviceSession:
    """Holds a context, operands by their case's key, and built plans in numbered slots."""

    def find(self) -> AttachedDevice | TunerError:
        """Return the default device, or the reason why it does not work."""
        try:
            attached = choose_device()
        except TunerError as error:
            return error
        if log := fault_in_process(attached):
            return cannot_build(attached, log)
        return replace(attached, device=probed(attached.handle), handle=None)

    def open(self, indices: tuple[int, int]) -> None:
        with _failing_as(Status.LAUNCH_ERROR):
            attached = choose_device(*indices)
            self._queue = open_queue(attached.handle, cl.command_queue_properties.PROFILING_ENABLE)
            # This also loads the compiler, so that no candidate is charged for that.
            probe(self._queue)
            pin_threads(attached.handle, wait=True)
        self._device, self._timer = attached.device, Timer(self._queue)
        self._operands: dict[str, Operands] = {}
        self._slots: dict[int, list[_BoundCall]] = {}

    def prove(self) -> None:
        """Build and run a kernel that no cache holds."""
        with _failing_as(Status.LAUNCH_ERROR):
            probe(self._queue, uncached=True)

    def inspect(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Return `function(queue, *arguments)`, for code that the tuner must not run itself."""
        return function(self._queue, *arguments)

    def prepare(self, case: Case) -> None:
        """Make a case's operands and its expected results on the host."""
        self._operands[case.key] = (
            PatternOperands(self._queue, case)
            if isinstance(case, RepeatingCase)
            else HostOperands(self._queue, case)
        )

    def upload(self, key: str) -> None:
        with _failing_as(Status.LAUNCH_ERROR):
            self._operands[key].upload()

    def drop(self, keys: Sequence[str], with_rotation: bool) -> None:
        """Free some operands and all the slots."""
        self._operands = {key: one for key, one in self._operands.items() if key not in keys}
        self._slots = {}
        if with_rotation:
            free_rotation_memory()

    def compile(self, kernel: Kernel) -> None:
        """Build a kernel. That also puts it in the cache on disk, where other workers find it."""
        with _failing_as(Status.BUILD_ERROR):
            build(self._queue.context, self._queue.device, kernel)

    def build(self, slot: int, plan: Plan, case_keys: Sequence[str]) -> None:
        """Bind a plan to each of the cases. The first is the one that is timed."""
        calls = self._slots[slot] = []
        for operands in (self._operands[key] for key in case_keys):
            with _failing_as(Status.BUILD_ERROR):
                calls.append(_BoundCall(operands, operands.bind(plan)))
                if excess := self._excess(calls[-1].bound):
                    raise CandidateFailure(Status.REJECTED, excess)

    def check(self, slot: int) -> None:
        with _failing_as(Status.LAUNCH_ERROR):
            for call in reversed(self._slots[slot]):  # the timed one last, which warms it up
                call.operands.check(call.bound, call.scratch)

    def sample(self, slot: int, timing: Timing, slow_ms: float, seconds: float) -> list[float]:
        """Return a candidate's samples, as `sample_calls` takes them."""
        with _failing_as(Status.LAUNCH_ERROR):
            return sample_calls(self._bursts(slot, timing, True), timing, slow_ms, seconds)

    def burst(self, slot: int, timing: Timing, by_the_device: bool) -> Burst:
        with _failing_as(Status.LAUNCH_ERROR):
            return warmed_burst(self._bursts(slot, timing, by_the_device), timing)

    def power(self, slot: int) -> float:
        """Return the watts that the device draws while it repeats the call."""
        call = self._slots[slot][0]
        with _failing_as(Status.LAUNCH_ERROR):
            run_until = self._host_operands(slot).repeater(call.bound, call.scratch)
            return power.power_during(power.energy_counter(self._queue.device), run_until)

    def has_results(self, slot: int) -> bool:
        with _failing_as(Status.LAUNCH_ERROR):
            return self._host_operands(slot).has_results()

    def dump(self, slot: int, path: Path) -> None:
        """Save the operands as the last check left them."""
        np.savez(path, **self._host_operands(slot).contents())

    def accuracy(self, slot: int) -> Accuracy:
        """Make one call, and return the accuracy of its result."""
        call = self._slots[slot][0]
        with _failing_as(Status.LAUNCH_ERROR):
            call.operands.run(call.bound, call.scratch)
            return self._host_operands(slot).accuracy()

    def _bursts(self, slot: int, timing: Timing, by_the_device: bool) -> TimeBurst:
        call = self._slots[slot][0]
        settings = call.bound, call.scratch, timing.rotating_mib, by_the_device
        return functools.partial(call.operands.burst, self._timer, *settings)

    def _host_operands(self, slot: int) -> HostOperands:
        operands = self._slots[slot][0].operands
        assert isinstance(operands, HostOperands)
        return operands

    def _excess(self, bound: BoundPlan) -> str | None:
        """Return the device limit that a plan exceeds. Some drivers would abort at the launch."""
        device = self._device
        if max(bound.scratch_bytes.values(), default=0) > device.max_buffer_bytes:
            return f"its scratch is over the largest buffer, {device.max_buffer_bytes} bytes"
        for launch in bound.launches:
            group = launch.local_size or ()
            if not device.allows_work_group(*group):
                return f"a work-group of {group} is over the limit of {device.max_group_size}"
            if any(whole % part for whole, part in zip(launch.global_size, group, strict=False)):
                return f"work-groups of {group} do not divide the global size {launch.global_size}"
            query = cl.kernel_work_group_info.LOCAL_MEM_SIZE
            used = launch.kernel.get_work_group_info(query, self._queue.device)
            limit = max(device.local_bytes, launch.local_limit)
            if (local := max(used, launch.local_argument_bytes)) > limit:
                return f"{local} bytes of local memory are over the limit of {limit}"
        return None


@contextlib.contextmanager
def _failing_as(status: Status) -> Iterator[None]:
    try:
        yield
    except cl.Error as error:
        if error.code == cl.status_code.BUILD_PROGRAM_FAILURE:
            status = Status.BUILD_ERROR
        if error.code in _BEYOND_LIMITS:
            raise CandidateFailure(Status.REJECTED, str(error)) from None
        # After a failed launch, every later one in the context may fail too.
        spoiled = error.code != cl.status_code.BUILD_PROGRAM_FAILURE
        log = f"{_MEANINGS[error.code]}: {error}" if error.code in _MEANINGS else str(error)
        raise CandidateFailure(status, log, spoiled) from None
