"""Makes random operands for every shape of a workload, and checks results."""

import functools
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyopencl as cl
from pyopencl.array import Array

from clgemm_tuner import catalog
from clgemm_tuner.interop.workloads.workload_file import read_workload
from clgemm_tuner.model.element import element_from
from clgemm_tuner.model.problem import Problem

GEMM = catalog.routine("xgemm")
_PERIOD = 1_000_003  # of the random numbers; a prime, so that no two columns are alike
_CHECKED_ROWS, _CHECKED_COLUMNS = 12, 4
_MAX_ERROR = {"half": 1e-3, "bfloat16": 8e-3, "float": 1e-4, "double": 1e-12}
_ROTATED_BYTES = 256 << 20  # of all the copies of A, if it is rotated
_ALIGNMENT = 4096


def read_problems(path: Path) -> list[Problem]:
    problems = [shape.problem for shape in read_workload(path).shapes]
    for problem in problems:
        element = element_from(problem.options) if problem.routine == GEMM.name else None
        if not element or element.a_type not in _MAX_ERROR or element.a_type != element.c_type:
            raise SystemExit(f"{path} must have only GEMMs in one of {', '.join(_MAX_ERROR)}")
    return problems


def by_type(problems: Sequence[Problem]) -> list[list[Problem]]:
    """Return the problems in groups that can share their `Operands`."""
    elements = dict.fromkeys(element_from(one.options) for one in problems)
    return [[x for x in problems if element_from(x.options) == one] for one in elements]


def sizes_of(problem: Problem) -> tuple[int, ...]:
    return tuple(problem.sizes[name] for name in ("m", "n", "k", "batch"))


def transposes_of(problem: Problem) -> str:
    return f"{problem.options['trans_a']}{problem.options['trans_b']}"


def stored_shapes(problem: Problem) -> list[tuple[int, int, int]]:
    """Return the batch, rows and columns of A, B and C."""
    (m, n, k, batch), (trans_a, trans_b) = sizes_of(problem), transposes_of(problem)
    a, b = (m, k) if trans_a == "N" else (k, m), (k, n) if trans_b == "N" else (n, k)
    return [(batch, *a), (batch, *b), (batch, m, n)]


class Operands:
    """Three long arrays, whose leading elements are the A, B and C of every shape.

    They repeat normally distributed random numbers. `buffers` holds them for OpenCL, and `native`
    for NumPy on a CPU, or PyTorch on a GPU. The problems in `rotated` take A from another place in
    each call, so that it is never in the cache.
    """

    def __init__(
        self, queue: Any, problems: Sequence[Problem], rotated: Sequence[Problem] = ()
    ) -> None:
        self.queue, self.element = queue, element_from(problems[0].options)
        self._rotated = set(rotated)
        self._lengths = np.max([self._spans(one) for one in problems], axis=0).tolist()
        normal = np.random.default_rng(0).standard_normal((3, _PERIOD))
        if self.element.a_type == "bfloat16":
            self._patterns = (normal.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
        else:
            self._patterns = normal.astype(self.element.dtype)
        self._numbers = self._widened(self._patterns)
        self.buffers = list(map(self._buffer, self._patterns, self._lengths))

    @functools.cached_property
    def native(self) -> list[Any]:
        pairs = zip(self._patterns, self._lengths, strict=True)
        if self.queue.device.type & cl.device_type.CPU:
            return [np.resize(pattern, length) for pattern, length in pairs]
        import torch

        bits = f"i{self.element.size}"
        return [torch.from_numpy(x.view(bits)).cuda().repeat(-(-y // _PERIOD)) for x, y in pairs]

    def starts_of_a(self, problem: Problem) -> range:
        """Return the elements at which the calls' A starts in turn."""
        size = self.element.size
        step = -(-math.prod(stored_shapes(problem)[0]) * size // _ALIGNMENT) * _ALIGNMENT
        return range(0, _ROTATED_BYTES // size if problem in self._rotated else 1, step // size)

    def buffers_of(self, problem: Problem, start_of_a: int) -> list[Any]:
        """Return A, B and C. Each further A is a buffer of its own, as a layer's weights are."""
        (a, b, c), size = self.buffers, self.element.size
        if not start_of_a:
            return [a, b, c]
        count = math.prod(stored_shapes(problem)[0]) * size
        own = cl.Buffer(self.queue.context, cl.mem_flags.READ_WRITE, count)
        cl.enqueue_copy(self.queue, own, a, byte_count=count, src_offset=start_of_a * size)
        return [own, b, c]

    def arrays(self, problem: Problem, start_of_a: int) -> list[Any]:
        """Return A, B and C as column-major PyOpenCL arrays."""
        size, dtype, arrays = self.element.size, self.element.dtype, []
        buffers = self.buffers_of(problem, start_of_a)
        for data, (batch, rows, columns) in zip(buffers, stored_shapes(problem), strict=True):
            shape, strides = (batch, rows, columns), (rows * columns * size, size, rows * size)
            kept = slice(batch == 1, None)
            arrays.append(Array(self.queue, shape[kept], dtype, data=data, strides=strides[kept]))
        return arrays

    def native_matrices(self, problem: Problem, start_of_a: int) -> list[Any]:
        """Return op(A), op(B) and C as views of NumPy's arrays."""
        matrices, flats = [], (self.native[0][start_of_a:], *self.native[1:])
        for flat, (batch, rows, columns), letter in zip(
            flats, stored_shapes(problem), transposes_of(problem) + "N", strict=True
        ):
            by_rows = flat[: batch * rows * columns].reshape(batch, columns, rows)
            matrices.append(by_rows if letter == "T" else by_rows.swapaxes(1, 2))
        return matrices

    def checker(self, problem: Problem) -> Callable[[Any, Callable[[], object]], None]:
        """Return a function that runs a call on the first A, and checks a sample of its flat C."""
        (m, n, _, batch), size = sizes_of(problem), self.element.size
        rows, columns = _spread(m, _CHECKED_ROWS), _spread(n, _CHECKED_COLUMNS)
        matrices = _spread(batch, 2)
        wanted = np.concatenate(
            [
                self._lines(problem, 1, x, columns) @ self._lines(problem, 0, x, rows).T
                for x in matrices
            ]
        )
        starts = [(matrix * n + column) * m for matrix in matrices for column in columns]

        def check(c: Any, call: Callable[[], object]) -> None:
            got = np.zeros((len(starts), m), self._patterns.dtype)
            for start, column in zip(starts, got, strict=True):
                if isinstance(c, cl.Buffer):
                    cl.enqueue_copy(self.queue, c, column, dst_offset=start * size)
                else:
                    c[start : start + m] = 0
            call()
            for start, column in zip(starts, got, strict=True):
                if isinstance(c, cl.Buffer):
                    cl.enqueue_copy(self.queue, column, c, src_offset=start * size)
                else:
                    own = c[start : start + m]
                    column[:] = (own if isinstance(c, np.ndarray) else own.cpu().numpy()).view(
                        got.dtype
                    )
            error = np.linalg.norm(self._widened(got[:, rows]) - wanted) / np.linalg.norm(wanted)
            if not error <= _MAX_ERROR[self.element.a_type]:
                raise ArithmeticError(
                    f"a result of {GEMM.describe(problem)} is wrong by {error:.2g}"
                )

        return check

    def _lines(self, problem: Problem, operand: int, matrix: int, lines: Sequence[int]) -> Any:
        """Return some rows of op(A), or some columns of op(B), as the rows of an array."""
        _, rows, columns = stored_shapes(problem)[operand]
        steps, is_along_k = (
            np.arange(problem.sizes["k"]),
            transposes_of(problem)[operand] == "TN"[operand],
        )
        own = np.array(lines)[:, None]
        places = own * rows + steps if is_along_k else steps * rows + own
        return self._numbers[operand][(places + matrix * rows * columns) % _PERIOD]

    def _spans(self, problem: Problem) -> list[int]:
        a, b, c = map(math.prod, stored_shapes(problem))
        return [self.starts_of_a(problem)[-1] + a, b, c]

    def _widened(self, stored: Any) -> Any:
        is_bfloat16 = self.element.a_type == "bfloat16"
        return (
            (stored.astype(np.uint32) << 16).view(np.float32) if is_bfloat16 else stored
        ).astype(float)

    def _buffer(self, pattern: Any, length: int) -> Any:
        size, filled = length * pattern.itemsize, pattern[:length].nbytes
        buffer = cl.Buffer(self.queue.context, cl.mem_flags.READ_WRITE, size)
        cl.enqueue_copy(self.queue, buffer, pattern[:length])
        while filled < size:
            count = min(filled, size - filled)
            cl.enqueue_copy(self.queue, buffer, buffer, byte_count=count, dst_offset=filled)
            filled += count
        self.queue.finish()
        return buffer


def _spread(count: int, most: int) -> list[int]:
    """Return up to `most` indices, which include the first and the last."""
    return sorted({round(x) for x in np.linspace(0, count - 1, most)})
