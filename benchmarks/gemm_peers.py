"""Each library's GEMM as a whole call that ends with a wait, on the same row-major operands."""

from typing import Any

import c_libraries
import numpy as np
from pyopencl.array import Array, to_device
from race import Contender

from clgemm_tuner import blas


def _op(matrix: Any, letter: str) -> Any:
    return matrix.T if letter == "T" else matrix


def ours(queue: Any, a: Any, b: Any, transposes: str) -> Contender:
    left, right, c = to_device(queue, a), to_device(queue, b), Array(queue, a.shape, a.dtype)
    trans_a, trans_b = transposes

    def call() -> None:
        blas.gemm(left, right, c, trans_a=trans_a, trans_b=trans_b)
        queue.finish()

    return Contender(call, c.get)


def openblas(queue: Any, a: Any, b: Any, transposes: str) -> Contender:
    left, right, c = _op(a, transposes[0]), _op(b, transposes[1]), np.empty_like(a)
    return Contender(lambda: np.matmul(left, right, out=c), lambda: c)


def cublas(queue: Any, a: Any, b: Any, transposes: str) -> Contender:
    import torch

    left, right = (
        _op(torch.from_numpy(matrix).cuda(), letter)
        for matrix, letter in zip((a, b), transposes, strict=True)
    )
    c = torch.empty(a.shape, dtype=left.dtype, device="cuda")

    def call() -> None:
        torch.mm(left, right, out=c)
        torch.cuda.synchronize()

    return Contender(call, lambda: c.cpu().numpy())


def clblast(queue: Any, a: Any, b: Any, transposes: str) -> Contender:
    (left, right, c), n = (to_device(queue, x) for x in (a, b, np.zeros_like(a))), len(a)
    layout = (c_libraries.ROW_MAJOR, *(c_libraries.TRANSPOSE[letter] for letter in transposes))
    arguments = (*layout, n, n, n, 1.0, left, n, right, n, 0.0, c, n)
    return Contender(c_libraries.clblast(queue, "gemm", a.dtype, *arguments), c.get)
