"""A rig whose operands are made on the host, and whose results are compared there."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyopencl as cl

from clgemm_tuner.model.case import Case
from clgemm_tuner.model.plan import Plan
from clgemm_tuner.model.verification import (
    Accuracy,
    accuracy,
    mismatch,
    same_bytes,
    with_tolerances,
)
from clgemm_tuner.tuning.rig import Rig


class Bench(Rig):
    def __init__(self, queue: Any, case: Case) -> None:
        super().__init__(queue, case)
        self._operands = case.operands()
        self._originals: dict[str, Any] = {}  # of the operands that a kernel may change
        for name, operand in self._operands.items():
            self._allocate(name, operand.initial.nbytes, operand.read_only).write(operand.initial)
            if not operand.read_only:
                flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
                self._originals[name] = cl.Buffer(queue.context, flags, hostbuf=operand.initial)
        self._space = np.empty(max(case.buffer_bytes), np.uint8)
        if case.reference:
            self._expect_results_of(case.reference)
        self._operands = {name: with_tolerances(one) for name, one in self._operands.items()}

    def _check_operands(self) -> None:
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

    def _restore(self) -> None:
        for name, original in self._originals.items():
            cl.enqueue_copy(self.queue, self._buffers[name].inner, original)

    def accuracy(self) -> Accuracy:
        """Of the last operand, as the last call left it."""
        *_, (name, operand) = self._operands.items()
        return accuracy(self._read(name).view(operand.initial.dtype), operand)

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

    def _read(self, name: str) -> Any:
        return self._buffers[name].read(self._space)
