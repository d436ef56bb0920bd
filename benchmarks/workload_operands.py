"""Makes random operands for every shape of a workload, and checks results."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pyopencl.array import Array, to_device

from clgemm_tuner import catalog
from clgemm_tuner.interop.workloads.workload_file import read_workload
from clgemm_tuner.model.element import element_from
from clgemm_tuner.model.problem import Problem

GEMM = catalog.routine("xgemm")
_CHECKED_COLUMNS = 8
_MAX_ERROR = {"float16": 1e-3, "float32": 1e-4}


def read_problems(path: Path) -> list[Problem]:
    problems = [shape.problem for shape in read_workload(path).shapes]
    if {one.options.get("precision") for one in problems} not in ({16}, {32}):
        raise SystemExit(f"{path} must have GEMMs that are all in half, or all in single")
    return problems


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

    `flat` holds the PyOpenCL copies. `native` holds NumPy's on a CPU, and PyTorch's on a GPU.
    """

    def __init__(self, queue: Any, is_cpu: bool, problems: Sequence[Problem]) -> None:
        self.queue, self.element = queue, element_from(problems[0].options)
        lengths = np.max([np.prod(stored_shapes(one), axis=1) for one in problems], axis=0).tolist()
        if is_cpu:
            random = np.random.default_rng(0)
            self.native = [
                random.standard_normal(x, np.float32).astype(self.element.dtype) for x in lengths
            ]
        else:
            import torch

            dtype = getattr(torch, self.element.dtype.name)
            self.native = [torch.randn(x, dtype=dtype, device="cuda") for x in lengths]
        self.flat = [to_device(queue, on_host(one)) for one in self.native]

    def arrays(self, problem: Problem) -> list[Any]:
        """Return A, B and C as column-major PyOpenCL arrays."""
        size, arrays = self.element.size, []
        for flat, (batch, rows, columns) in zip(self.flat, stored_shapes(problem), strict=True):
            shape, strides = (batch, rows, columns), (rows * columns * size, size, rows * size)
            kept = slice(batch == 1, None)
            arrays.append(
                Array(self.queue, shape[kept], flat.dtype, data=flat.data, strides=strides[kept])
            )
        return arrays

    def native_matrices(self, problem: Problem) -> list[Any]:
        """Return op(A), op(B) and C as views of the native arrays."""
        matrices = []
        for flat, (batch, rows, columns), letter in zip(
            self.native, stored_shapes(problem), transposes_of(problem) + "N", strict=True
        ):
            by_rows = flat[: batch * rows * columns].reshape(batch, columns, rows)
            matrices.append(by_rows if letter == "T" else by_rows.swapaxes(1, 2))
        return matrices

    def checker(self, problem: Problem) -> Callable[[Any, Callable[[], object]], None]:
        """Return a function that runs a call, and checks some columns of its flat C in double."""
        (m, n, _, batch), (a, b, _) = sizes_of(problem), self.native_matrices(problem)
        columns = sorted({round(x) for x in np.linspace(0, n - 1, _CHECKED_COLUMNS)})
        wanted = on_host(_widened(a[-1]) @ _widened(b[-1][:, columns])).T
        spans = [slice(start, start + m) for x in columns for start in [((batch - 1) * n + x) * m]]

        def check(c: Any, call: Callable[[], object]) -> None:
            for span in spans:
                c[span] = np.zeros(m, c.dtype) if isinstance(c, Array) else 0
            call()
            got = np.array([on_host(c[span]) for span in spans], float)
            error = np.linalg.norm(got - wanted) / np.linalg.norm(wanted)
            if not error <= _MAX_ERROR[self.element.dtype.name]:
                raise SystemExit(f"a result of {GEMM.describe(problem)} is wrong by {error:.2g}")

        return check


def on_host(array: Any) -> Any:
    if isinstance(array, np.ndarray):
        return array
    return array.get() if isinstance(array, Array) else array.cpu().numpy()


def _widened(array: Any) -> Any:
    return array.astype(float) if isinstance(array, np.ndarray) else array.double()
