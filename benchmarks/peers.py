"""Each library's GEMM as a whole call that ends with a wait, on the same row-major operands."""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import threadpoolctl
from pyopencl.array import Array, to_device

from clgemm_tuner import blas

_ROW_MAJOR, _TRANSPOSE = 101, {"N": 111, "T": 112}  # as in clblast_c.h


@dataclass(frozen=True)
class Contender:
    call: Callable[[], object]
    result: Callable[[], Any]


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

    torch.backends.cuda.matmul.allow_tf32 = False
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
    library = ctypes.CDLL("libclblast.so.1")
    single = a.dtype == np.float32
    gemm, real = (
        (library.CLBlastSgemm, ctypes.c_float)
        if single
        else (library.CLBlastDgemm, ctypes.c_double)
    )
    arrays = [to_device(queue, matrix) for matrix in (a, b, np.zeros_like(a))]
    size = ctypes.c_size_t(len(a))
    left, right, c = ((ctypes.c_void_p(x.data.int_ptr), ctypes.c_size_t(0), size) for x in arrays)
    handle = ctypes.pointer(ctypes.c_void_p(queue.int_ptr))
    layout = (_ROW_MAJOR, *(_TRANSPOSE[letter] for letter in transposes))
    arguments = (*layout, size, size, size, real(1), *left, *right, real(0), *c, handle, None)

    def call() -> None:
        if status := gemm(*arguments):
            raise RuntimeError(f"CLBlast returned {status}")
        queue.finish()

    return Contender(call, lambda: arrays[2].get())


def openblas_version() -> str:
    """Check its kernel against the processor: OPENBLAS_CORETYPE can hold it back."""
    info = next(x for x in threadpoolctl.threadpool_info() if x["internal_api"] == "openblas")
    return "OpenBLAS {version}, {architecture} kernel, {num_threads} threads".format_map(info)


def cublas_version() -> str:
    import torch

    return f"cuBLAS through PyTorch {torch.__version__}, TF32 off"
