"""The operands of one case on the device."""

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from clgemm_tuner.model.case import Case
from clgemm_tuner.model.clblast_call import ClblastCall
from clgemm_tuner.model.plan import Plan
from clgemm_tuner.model.trial import CandidateFailure, Status
from clgemm_tuner.runtime.bound_plan import BoundPlan, Signature
from clgemm_tuner.runtime.filling import POISON
from clgemm_tuner.runtime.timing import Burst, Timer
from clgemm_tuner.tuning.clblast.bound_call import SETTLING_SECONDS, BoundClblast
from clgemm_tuner.tuning.operands.device_image import DeviceImage
from clgemm_tuner.tuning.operands.guarded_buffer import MARKERS, GuardedBuffer
from clgemm_tuner.tuning.operands.rotation import RotatingCopies
from clgemm_tuner.tuning.user.arguments import UserPlan, require_matching_arguments
from clgemm_tuner.tuning.user.case import UserCase

ScratchBuffers = Mapping[str, GuardedBuffer]


def scratch_for(queue: Any, bound: BoundPlan) -> dict[str, GuardedBuffer]:
    return {name: GuardedBuffer(queue, size, POISON) for name, size in bound.scratch_bytes.items()}


class Operands(ABC):
    """Runs, checks and times plans on a case. Subclasses differ in how they know the right result.

    The constructor works on the host only. `upload` then puts the operands on the device.
    """

    def __init__(self, queue: Any, case: Case) -> None:
        self.queue, self.values, self._description = queue, dict(case.values), case.description
        self._buffers: dict[str, GuardedBuffer | DeviceImage] = {}
        self._rotation: RotatingCopies | None = None
        # Repeated calls would overflow with such a beta, and a user's kernel may not expect them.
        grows = not case.is_repeatable or abs(self.values.get("beta", 0)) > 1
        self._restores_each_call = grows or isinstance(case, UserCase)

    @abstractmethod
    def upload(self) -> None:
        """Create and fill the buffers, and run the case's reference kernel if it has one."""

    def bind(self, plan: Plan) -> BoundPlan:
        signature = Signature(list(self._buffers))
        if isinstance(plan, ClblastCall):
            return BoundClblast(self.queue, plan, self.values, signature)
        if isinstance(plan, UserPlan):
            require_matching_arguments(self.queue, plan)
        return BoundPlan(self.queue, plan, self.values, signature)

    def run(self, bound: BoundPlan, scratch: ScratchBuffers) -> None:
        """Make one call on the original operands, and wait for it."""
        self._restore_outputs()
        if events := bound.enqueue(self.queue, self._handles(scratch)):
            events[-1].wait()  # unlike `finish`, this reports a launch that has failed
        self.queue.finish()

    def check(self, bound: BoundPlan, scratch: ScratchBuffers) -> None:
        """Make one call, and raise CandidateFailure unless everything that it left is right."""
        for buffer in scratch.values():
            buffer.write()
        self.run(bound, scratch)
        self._check_guards(scratch)
        self._check_contents()

    def burst(
        self,
        timer: Timer,
        bound: BoundPlan,
        scratch: ScratchBuffers,
        rotating_mib: int,
        by_the_device: bool,
        calls: int,
    ) -> Burst:
        """Time some calls. `by_the_device` says which of the burst's two times is wanted."""
        if self._rotation is None or self._rotation.wanted != rotating_mib << 20:
            self._restore_outputs()
            operands = [buffer.inner for buffer in self._buffers.values()]
            self._rotation = RotatingCopies(self.queue, operands, rotating_mib << 20)
        rotation, spare = self._rotation, [buffer.inner for buffer in scratch.values()]
        restores = self._restores_each_call and by_the_device and not rotating_mib

        def burst_of(count: int) -> Burst:
            return timer.burst(
                lambda: bound.enqueue(self.queue, rotation.take() + spare),
                count,
                len(bound.launches),
                self._restore_outputs if restores else None,
                queue_ahead=by_the_device,
            )

        if calls and isinstance(bound, BoundClblast):
            settled_at = time.monotonic() + SETTLING_SECONDS
            while burst_of(1) and time.monotonic() < settled_at:
                pass
        return burst_of(calls)

    @abstractmethod
    def _restore_outputs(self) -> None:
        """Give the outputs their first contents again."""

    @abstractmethod
    def _check_contents(self) -> None:
        """Raise CandidateFailure if an input has changed or an output is wrong."""

    def _handles(self, scratch: ScratchBuffers) -> list[Any]:
        return [one.inner for one in self._buffers.values()] + [x.inner for x in scratch.values()]

    def _allocate(self, name: str, size: int, read_only: bool) -> GuardedBuffer:
        fill = POISON if read_only else MARKERS[len(self._buffers) % len(MARKERS)]
        buffer = self._buffers[name] = GuardedBuffer(self.queue, size, fill)
        return buffer

    def _check_guards(self, scratch: ScratchBuffers) -> None:
        for name, buffer in {**self._buffers, **scratch}.items():
            if not buffer.guards_hold():
                raise self._wrong(f"it wrote outside {name}", spoils_worker=True)

    def _wrong(self, fault: str, spoils_worker: bool = False) -> CandidateFailure:
        return CandidateFailure(Status.WRONG, f"{fault}, with {self._description}", spoils_worker)
