"""One case's operands on the device, where candidates are checked and timed."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from clgemm_tuner.model.case import Case
from clgemm_tuner.model.clblast_call import ClblastCall
from clgemm_tuner.model.plan import Plan
from clgemm_tuner.model.trial import CandidateFailure, Status
from clgemm_tuner.model.workload import Timing
from clgemm_tuner.runtime.bound_plan import BoundPlan, Signature
from clgemm_tuner.runtime.timing import time_burst
from clgemm_tuner.tuning.clblast.bound_call import BoundClblast
from clgemm_tuner.tuning.guarded_buffer import MARKERS, POISON, GuardedBuffer
from clgemm_tuner.tuning.head_start import HeadStart
from clgemm_tuner.tuning.rotation import Rotation

Scratches = Mapping[str, GuardedBuffer]


class Rig(ABC):
    def __init__(self, queue: Any, case: Case) -> None:
        self.queue, self.values, self._description = queue, dict(case.values), case.description
        self._buffers: dict[str, GuardedBuffer] = {}
        self._rotation: Rotation | None = None

    def bind(self, plan: Plan) -> BoundPlan:
        signature = Signature(list(self._buffers))
        if isinstance(plan, ClblastCall):
            return BoundClblast(self.queue, plan, self.values, signature)
        return BoundPlan(self.queue, plan, self.values, signature)

    def check(self, bound: BoundPlan, scratch: Scratches) -> None:
        """Runs the call once. Raises CandidateFailure unless all that it left is right."""
        for buffer in scratch.values():
            buffer.write()
        self.sample(bound, scratch)
        self._check_guards(scratch)
        self._check_operands()

    def sample(self, bound: BoundPlan, scratch: Scratches) -> float:
        """The time of one call on the original operands."""
        self._restore()
        self.queue.finish()
        buffers = [buffer.inner for buffer in (*self._buffers.values(), *scratch.values())]
        return bound.time(self.queue, buffers)

    def burst(
        self, bound: BoundPlan, scratch: Scratches, timing: Timing, head_start: HeadStart | None
    ) -> tuple[list[float], float]:
        """As `time_burst`, after the cold calls. The outputs are not restored between calls."""
        if self._rotation is None:
            self._restore()
            operands = [buffer.inner for buffer in self._buffers.values()]
            self._rotation = Rotation(self.queue, operands, timing.rotating_mib << 20)
        rotation, spare = self._rotation, [buffer.inner for buffer in scratch.values()]

        def enqueue() -> list[Any]:
            return bound.enqueue(self.queue, rotation.take() + spare)

        def prepare(calls: int) -> None:
            if head_start:
                head_start.give(calls * len(bound.launches))

        self.queue.finish()
        time_burst(self.queue, enqueue, timing.cold)
        return time_burst(self.queue, enqueue, timing.timed, prepare)

    @abstractmethod
    def _restore(self) -> None:
        """Gives the outputs their first contents."""

    @abstractmethod
    def _check_operands(self) -> None: ...

    def _allocate(self, name: str, size: int, read_only: bool) -> GuardedBuffer:
        fill = POISON if read_only else MARKERS[len(self._buffers) % len(MARKERS)]
        self._buffers[name] = GuardedBuffer(self.queue, size, fill)
        return self._buffers[name]

    def _check_guards(self, scratch: Scratches) -> None:
        for name, buffer in {**self._buffers, **scratch}.items():
            if not buffer.guards_hold():
                raise self._wrong(f"it wrote outside {name}", spoils_worker=True)

    def _wrong(self, fault: str, spoils_worker: bool = False) -> CandidateFailure:
        return CandidateFailure(Status.WRONG, f"{fault}, with {self._description}", spoils_worker)
