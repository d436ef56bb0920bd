"""Operands that are made on the host, where the results are compared too."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pyopencl as cl

from clgemm_tuner.model.case import Case
from clgemm_tuner.model.number_type import is_numpy_extension
from clgemm_tuner.model.plan import Plan
from clgemm_tuner.model.verification import (
    Accuracy,
    accuracy,
    mark_zeros,
    mismatch,
    number_fields,
    same_bytes,
    skipped,
    with_tolerances,
)
from clgemm_tuner.runtime.bound_plan import BoundPlan
from clgemm_tuner.runtime.power import RunUntil
from clgemm_tuner.tuning.operands.base import Operands, ScratchBuffers, scratch_for
from clgemm_tuner.tuning.operands.device_image import DeviceImage

_QUEUED_S, _MOST_QUEUED = 0.02, 64  # the work that `repeater` keeps ahead of the device


class HostOperands(Operands):
    def __init__(self, queue: Any, case: Case) -> None:
        super().__init__(queue, case)
        self._operands, self._reference = case.operands(), case.reference
        self._originals: dict[str, Any] = {}  # copies of the operands that a kernel may change
        self._space = np.empty(max(case.buffer_bytes), np.uint8)

    def upload(self) -> None:
        context = self.queue.context
        for name, operand in self._operands.items():
            if operand.image:
                self._buffers[name] = DeviceImage(self.queue, operand.initial.nbytes, operand.image)
            else:
                self._allocate(name, operand.initial.nbytes, operand.read_only)
            self._buffers[name].write(operand.initial)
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
            if operand.check or operand.expected is not None:
                actual = self._result(name)
                if fault := operand.check(actual) if operand.check else mismatch(actual, operand):
                    raise self._wrong(f"in {name}, {fault}")

    def _restore_outputs(self) -> None:
        for name, original in self._originals.items():
            self._buffers[name].copy_from(original)

    def repeater(self, bound: BoundPlan, scratch: ScratchBuffers) -> RunUntil:
        """Return a loop that keeps the device busy. It restores only what a call changes."""
        began = time.monotonic()
        self.run(bound, scratch)
        depth = min(_QUEUED_S / (time.monotonic() - began + 1e-6) + 1, _MOST_QUEUED)
        changed, handles, queued = self._changed(), self._handles(scratch), deque[Any]()

        def run_until(is_over: Callable[[], bool]) -> None:
            while not is_over():
                for name in changed:
                    self._buffers[name].copy_from(self._originals[name])
                queued.append(bound.enqueue(self.queue, handles)[-1])
                if len(queued) > depth:
                    queued.popleft().wait()
            self.queue.finish()

        return run_until

    def has_results(self) -> bool:
        """Return whether the latest call has changed some operand to anything other than NaN."""
        fields = (x for name in self._changed() for x in number_fields(self._result(name)).values())
        return any((field == field).any() for field in fields)

    def _changed(self) -> list[str]:
        initial = {name: self._operands[name].initial.view(np.uint8) for name in self._originals}
        return [name for name in initial if not same_bytes(self._read(name), initial[name])]

    def accuracy(self) -> Accuracy:
        """Return the accuracy of the last operand, as the latest call left it."""
        *_, (name, operand) = self._operands.items()
        return accuracy(self._result(name), operand)

    def contents(self) -> dict[str, Any]:
        """Return the buffers and the expected outputs, in types that NumPy can save."""
        arrays = {}
        for name, operand in self._operands.items():
            arrays[name] = self._result(name).copy()
            if operand.expected is not None:
                arrays[f"{name}_expected"] = operand.expected
        for name, array in arrays.items():
            if is_numpy_extension(array.dtype):
                arrays[name] = array.astype(np.float32)
            if rows := self.values.get(f"{name.removesuffix('_expected')}_ld"):
                arrays[name] = arrays[name].reshape(-1, rows).T
        return arrays

    def _expect_results_of(self, reference: Plan) -> None:
        scratch = scratch_for(self.queue, bound := self.bind(reference))
        for buffer in scratch.values():
            buffer.write()
        self.run(bound, scratch)
        self._check_guards(scratch)
        for name, operand in self._operands.items():
            if operand.from_reference:
                self._operands[name] = replace(operand, expected=self._result(name).copy())

    def _read(self, name: str) -> Any:
        return self._buffers[name].read(self._space)
