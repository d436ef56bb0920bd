"""One case's operands on the device, where candidates are checked and timed."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import cycle
from typing import Any

import numpy as np
import pyopencl as cl

from clgemm_tuner.model.case import Case
from clgemm_tuner.model.plan import Plan
from clgemm_tuner.model.trial import CandidateFailure, Status
from clgemm_tuner.runtime.bound_plan import BoundPlan, Signature
from clgemm_tuner.runtime.timing import time_call
from clgemm_tuner.tuning.guarded_buffer import MARKERS, POISON, GuardedBuffer
from clgemm_tuner.tuning.verification import mismatch, same_bytes, with_tolerances


class Bench:
    def __init__(self, queue: Any, case: Case) -> None:
        self.queue, self.values, self._description = queue, dict(case.values), case.description
        self._operands = case.operands()
        self._buffers: dict[str, GuardedBuffer] = {}
        self._originals: dict[str, Any] = {}  # of the operands that a kernel may change
        for marker, (name, operand) in zip(cycle(MARKERS), self._operands.items()):
            fill = POISON if operand.read_only else marker
            self._buffers[name] = GuardedBuffer(queue, operand.initial.nbytes, fill)
            self._buffers[name].write(operand.initial)
            if not operand.read_only:
                flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
                self._originals[name] = cl.Buffer(queue.context, flags, hostbuf=operand.initial)
        self._space = np.empty(max(case.buffer_bytes), np.uint8)
        if case.reference:
            self._expect_results_of(case.reference)
        self._operands = {name: with_tolerances(one) for name, one in self._operands.items()}

    def bind(self, plan: Plan) -> BoundPlan:
        return BoundPlan(self.queue, plan, self.values, Signature(list(self._buffers)))

    def check(self, bound: BoundPlan, scratch: Mapping[str, GuardedBuffer]) -> None:
        """Runs the call once. Raises CandidateFailure unless all that it left is right."""
        for buffer in scratch.values():
            buffer.write()
        self.sample(bound, scratch)
        self._check_guards(scratch)
        # The inputs first: one that was changed must never reach the next candidate.
        for name, operand in self._operands.items():
            if operand.read_only and not same_bytes(
                self._read(name), operand.initial.view(np.uint8)
            ):
                raise self._wrong(f"it changed its input {name}", spoils_worker=True)
        for name, operand in self._operands.items():
            if operand.expected is not None:
                actual = self._read(name).view(operand.initial.dtype)
                if fault := mismatch(actual, operand):
                    raise self._wrong(f"in {name}, {fault}")

    def sample(self, bound: BoundPlan, scratch: Mapping[str, GuardedBuffer]) -> float:
        """The time of one call on the original operands."""
        for name, original in self._originals.items():
            cl.enqueue_copy(self.queue, self._buffers[name].inner, original)
        self.queue.finish()
        buffers = [buffer.inner for buffer in (*self._buffers.values(), *scratch.values())]
        return time_call(lambda: bound.enqueue(self.queue, buffers))

    def contents(self) -> dict[str, Any]:
        """What each buffer holds, and what the outputs should, in types that NumPy can save."""
        arrays = {}
        for name, operand in self._operands.items():
            arrays[name] = self._read(name).view(operand.initial.dtype).copy()
            if operand.expected is not None:
                arrays[f"{name}_expected"] = operand.expected
        for name, array in arrays.items():
            if array.dtype.name == "bfloat16":
                arrays[name] = array.astype(np.float32)
            if rows := self.values.get(f"{name.removesuffix('_expected')}_ld"):
                arrays[name] = arrays[name].reshape(-1, rows).T
        return arrays

    def _expect_results_of(self, reference: Plan) -> None:
        self.sample(self.bind(reference), {})
        self._check_guards({})
        for name, operand in self._operands.items():
            if operand.from_reference:
                result = self._read(name).view(operand.initial.dtype).copy()
                self._operands[name] = replace(operand, expected=result)

    def _check_guards(self, scratch: Mapping[str, GuardedBuffer]) -> None:
        for name, buffer in {**self._buffers, **scratch}.items():
            if not buffer.guards_hold():
                raise self._wrong(f"it wrote outside {name}", spoils_worker=True)

    def _read(self, name: str) -> Any:
        return self._buffers[name].read(self._space)

    def _wrong(self, fault: str, spoils_worker: bool = False) -> CandidateFailure:
        return CandidateFailure(Status.WRONG, f"{fault}, with {self._description}", spoils_worker)
