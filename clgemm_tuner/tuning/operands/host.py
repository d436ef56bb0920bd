"""Operands that are made on the host, where the results are compared too."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyopencl as cl

from clgemm_tuner.model.case import Case
from clgemm_tuner.model.plan import Plan
from clgemm_tuner.model.verification import (
    Accuracy,
    accuracy,
    mark_zeros,
    mismatch,
    same_bytes,
    skipped,
    with_tolerances,
)
from clgemm_tuner.runtime.bound_plan import BoundPlan
from clgemm_tuner.tuning.operands.base import Operands, ScratchBuffers


class HostOperands(Operands):
    def __init__(self, queue: Any, case: Case) -> None:
        super().__init__(queue, case)
        self._operands, self._reference = case.operands(), case.reference
        self._originals: dict[str, Any] = {}  # copies of the operands that a kernel may change
        self._space = np.empty(max(case.buffer_bytes), np.uint8)

    def upload(self) -> None:
        context = self.queue.context
        for name, operand in self._operands.items():
            self._allocate(name, operand.initial.nbytes, operand.read_only).write(operand.initial)
            if not operand.read_only:
                flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
                self._originals[name] = cl.Buffer(context, flags, hostbuf=operand.initial)
        if self._reference:
            self._expect_results_of(self._reference)
        self._operands = {name: with_tolerances(one) for name, one in self._operands.items()}

    def check(self, bound: BoundPlan, scratch: ScratchBuffers) -> None:
        """Check one call, and a second one if a small element may have been left unwritten."""
        super().check(bound, scratch)
        suspects = {
            x: one for x, one in self._operands.items() if one.fields or one.near_zero is not None
        }
        marks = {x: mark_zeros(self._result(x), operand) for x, operand in suspects.items()}
        for name, marked in marks.items():
            if marked is not None:
                cl.enqueue_copy(self.queue, self._originals[name], marked)
                self.run(bound, scratch)
                cl.enqueue_copy(self.queue, self._originals[name], suspects[name].initial)
                if fault := skipped(self._result(name), marked, suspects[name]):
                    raise self._wrong(f"in {name}, {fault}")

    def _result(self, name: str) -> Any:
        return self._read(name).view(self._operands[name].initial.dtype)

    def _check_contents(self) -> None:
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

    def _restore_outputs(self) -> None:
        for name, original in self._originals.items():
            cl.enqueue_copy(self.queue, self._buffers[name].inner, original)

    def accuracy(self) -> Accuracy:
        """Return the accuracy of the last operand, as the latest call left it."""
        *_, (name, operand) = self._operands.items()
        return accuracy(self._read(name).view(operand.initial.dtype), operand)

    def contents(self) -> dict[str, Any]:
        """Return the buffers and the expected outputs, in types that NumPy can save."""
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
        self.run(self.bind(reference), {})
        self._check_guards({})
        for name, operand in self._operands.items():
            if operand.from_reference:
                result = self._read(name).view(operand.initial.dtype).copy()
                self._operands[name] = replace(operand, expected=result)

    def _read(self, name: str) -> Any:
        return self._buffers[name].read(self._space)
