"""Large operands that repeat short patterns, and are made and compared on the device."""

import functools
from dataclasses import replace
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clgemm_tuner.model.case import RepeatingCase
from clgemm_tuner.model.plan import Kernel, Plan
from clgemm_tuner.model.template import render
from clgemm_tuner.model.verification import first_mismatch, mismatch
from clgemm_tuner.runtime.filling import repeat
from clgemm_tuner.runtime.programs import build
from clgemm_tuner.tuning.operands.base import Operands, scratch_for

_RUN_WORDS = 4096  # that a work-group compares at a time
_GPU_ITEMS = 128
_CHUNK = 1 << 24  # elements


class PatternOperands(Operands):
    """The right result comes from a reference kernel, or from NumPy if that is absent or wrong."""

    def __init__(self, queue: Any, case: RepeatingCase) -> None:
        super().__init__(queue, case)
        self._case, self._host_patterns = case, case.patterns()
        *_, (self._output, last) = self._host_patterns.items()
        self._dtype, self._patterns = last.dtype, dict[str, Any]()
        self._expected: Any = None

    def upload(self) -> None:
        queue, case, patterns = self.queue, self._case, self._host_patterns
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
        for (name, pattern), size in zip(patterns.items(), case.buffer_bytes, strict=True):
            self._patterns[name] = cl.Buffer(queue.context, flags, hostbuf=pattern.view(np.uint8))
            self._allocate(name, size, name != self._output).write()
            self._fill(name)
        self._flag = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 4)
        if case.reference:
            self._expect_results_of(case.reference)

    def _restore_outputs(self) -> None:
        self._fill(self._output)

    def _check_contents(self) -> None:
        for name, pattern in self._patterns.items():
            if name != self._output and self._differs(self._buffers[name].inner, pattern):
                raise self._wrong(f"it changed its input {name}", spoils_worker=True)
        if self._expected is None:
            self._expect_numpys_results()
        output = self._buffers[self._output].inner
        if self._differs(output, self._expected) and (wrong := self._first_beyond_bounds(output)):
            if self._fault_of(self._expected, including=wrong[0]):
                self._expect_numpys_results()
                wrong = self._first_beyond_bounds(output)
            if wrong:
                raise self._wrong(f"in {self._output}, {wrong[1]}")

    def _fill(self, name: str) -> None:
        inner, pattern = self._buffers[name].inner, self._patterns[name]
        cl.enqueue_copy(self.queue, inner, pattern, byte_count=min(pattern.size, inner.size))
        repeat(self.queue, inner, pattern.size, inner.size)

    def _expect_results_of(self, reference: Plan) -> None:
        bound, output = self.bind(reference), self._buffers[self._output].inner
        self.run(bound, scratch_for(self.queue, bound))
        self._check_guards({})
        if not self._fault_of(output):
            self._expected = cl.Buffer(self.queue.context, cl.mem_flags.READ_WRITE, output.size)
            cl.enqueue_copy(self.queue, self._expected, output)

    def _expect_numpys_results(self) -> None:
        expected = self._case.operands()[self._output].expected
        assert expected is not None
        flags = cl.mem_flags.READ_ONLY | cl.mem_flags.COPY_HOST_PTR
        self._expected = cl.Buffer(self.queue.context, flags, hostbuf=expected.view(np.uint8))

    def _fault_of(self, results: Any, including: int = 0) -> str | None:
        """Return what is wrong with a sample of the results, according to NumPy."""
        indices, operand = self._case.sample(including)
        return mismatch(np.concatenate([self._read(results, x, 1) for x in indices]), operand)

    def _first_beyond_bounds(self, output: Any) -> tuple[int, str] | None:
        """Return the index and a description of the first wrong element, if there is one.

        Right results may differ in their bits: in the sign of 0, or after an activation.
        """
        bounds, length = self._case.sample()[1], output.size // self._dtype.itemsize
        for start in range(0, length, _CHUNK):
            got, wanted = (
                self._read(one, start, min(_CHUNK, length - start))
                for one in (output, self._expected)
            )
            if wrong := first_mismatch(got, replace(bounds, expected=wanted), start):
                return wrong
        return None

    def _read(self, buffer: Any, start: int, count: int) -> NDArray[Any]:
        size = self._dtype.itemsize
        read = np.empty(count * size, np.uint8)
        cl.enqueue_copy(self.queue, read, buffer, src_offset=int(start) * size)
        return read.view(self._dtype)

    def _differs(self, buffer: Any, pattern: Any) -> bool:
        """Return whether the buffer differs from repetitions of the pattern."""
        items, period = self._items, min(pattern.size, buffer.size)
        extents = (-(-period // (4 * _RUN_WORDS)) * items, -(-buffer.size // period))
        sizes = (np.int64(buffer.size), np.int64(period))
        cl.enqueue_fill_buffer(self.queue, self._flag, np.int32(0), 0, 4)
        self._comparison.set_args(buffer, pattern, *sizes, self._flag)
        cl.enqueue_nd_range_kernel(self.queue, self._comparison, extents, (items, 1))
        flag = np.empty(1, np.int32)
        cl.enqueue_copy(self.queue, flag, self._flag)
        return bool(flag[0])

    @property
    def _items(self) -> int:
        device = self.queue.device
        is_cpu = device.type & cl.device_type.CPU
        return (
            1
            if is_cpu
            else int(min(_GPU_ITEMS, device.max_work_item_sizes[0], device.max_work_group_size))
        )

    @functools.cached_property
    def _comparison(self) -> Any:
        kernel = Kernel("compare", render("common/compare.mako", items=self._items, run=_RUN_WORDS))
        return cl.Kernel(build(self.queue.context, self.queue.device, kernel), kernel.name)
