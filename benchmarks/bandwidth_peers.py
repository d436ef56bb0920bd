"""Each library's axpy, dot, gemv, ger and transpose, on copies of the same column-major operands.

A maker takes the routine's name and its operands, the output last. Factors are ALPHA and 0.
"""

from typing import Any

import numpy as np
import pyopencl as cl
import scipy.linalg.blas
from c_libraries import COLUMN_MAJOR, TRANSPOSE, clblast, cublas
from pyopencl.array import to_device
from race import Contender

from clgemm_tuner import blas

ALPHA = 0.5
OURS = {
    "axpy": (blas.axpy, {"alpha": ALPHA}),
    "dot": (blas.dot, {}),
    "gemv N": (blas.gemv, {}),
    "gemv T": (blas.gemv, {"trans": "T"}),
    "ger": (blas.ger, {"alpha": ALPHA}),
    "transpose": (blas.omatcopy, {"trans": "T"}),
}


def ours(queue: Any, routine: str, operands: list[Any]) -> Contender:
    function, keywords = OURS[routine]
    arrays = [to_device(queue, one) for one in operands if one.ndim]
    last = [None]

    def call() -> None:
        last[0] = function(*arrays, **keywords)
        queue.finish()

    return Contender(call, lambda: last[0].get())


def openblas(queue: Any, routine: str, operands: list[Any]) -> Contender:
    x, y, out = operands[0], operands[1], operands[-1].copy("F")
    function = scipy.linalg.blas.get_blas_funcs(routine.split()[0], dtype=x.dtype)
    calls = {
        "axpy": lambda: function(x, out, a=ALPHA),
        "dot": lambda: out.fill(function(x, y)),
        "gemv N": lambda: function(1, x, y, 0, out, overwrite_y=True),
        "gemv T": lambda: function(1, x, y, 0, out, trans=1, overwrite_y=True),
        "ger": lambda: function(ALPHA, x, y, a=out, overwrite_a=True),
    }
    return Contender(calls[routine], lambda: out)


def numpy(queue: Any, routine: str, operands: list[Any]) -> Contender:
    a, b = operands[0], operands[1].copy("F")
    return Contender(lambda: np.copyto(b, a.T), lambda: b)


def plain_copy(queue: Any, routine: str, operands: list[Any]) -> Contender:
    """The driver's own, which transposes nothing."""
    a, b = (to_device(queue, one) for one in (operands[0], operands[1].T.copy("F")))
    return Contender(lambda: cl.enqueue_copy(queue, b.data, a.data).wait(), lambda: b.get().T)


def _sizes(operands: list[Any]) -> tuple[int, int]:
    """Of the first matrix; else n is the vectors' length."""
    return next((one.shape for one in operands if one.ndim == 2), (1, len(operands[0])))


def _tensors(operands: list[Any]) -> list[Any]:
    import torch

    return [torch.from_numpy(one).cuda() for one in operands]


def pytorch(queue: Any, routine: str, operands: list[Any]) -> Contender:
    """Its transpose is a plain copy too."""
    import torch

    if routine == "transpose":
        operands = [operands[0], operands[1].T.copy("F")]
    tensors = _tensors(operands)
    x, y, out = tensors[0], tensors[1], tensors[-1]
    work = {
        "axpy": lambda: out.add_(x, alpha=ALPHA),
        "dot": lambda: torch.dot(x, y, out=out),
        "gemv N": lambda: torch.mv(x, y, out=out),
        "gemv T": lambda: torch.mv(x.T, y, out=out),
        "ger": lambda: out.addr_(x, y, alpha=ALPHA),
        "transpose": lambda: out.copy_(x),
    }[routine]

    def call() -> None:
        work()
        torch.cuda.synchronize()

    return Contender(
        call, lambda: out.cpu().numpy().T if routine == "transpose" else out.cpu().numpy()
    )


def with_cublas(queue: Any, routine: str, operands: list[Any]) -> Contender:
    tensors, (m, n) = _tensors(operands), _sizes(operands)
    x, y, out = tensors[0], tensors[1], tensors[-1]
    if routine == "dot":
        out = out.cpu()
    arguments = {
        "axpy": (n, ALPHA, x, 1, out, 1),
        "dot": (n, x, 1, y, 1, out),
        "gemv N": (0, m, n, 1.0, x, m, y, 1, 0.0, out, 1),
        "gemv T": (1, m, n, 1.0, x, m, y, 1, 0.0, out, 1),
        "ger": (m, n, ALPHA, x, 1, y, 1, out, m),
    }[routine]
    call = cublas(routine.split()[0], operands[0].dtype, *arguments)
    return Contender(call, lambda: out.cpu().numpy())


def with_clblast(queue: Any, routine: str, operands: list[Any]) -> Contender:
    arrays, (m, n) = [to_device(queue, one) for one in operands], _sizes(operands)
    x, y, out = arrays[0], arrays[1], arrays[-1]
    gemv = (m, n, 1.0, x, m, y, 1, 0.0, out, 1)
    name, *arguments = {
        "axpy": ("axpy", n, ALPHA, x, 1, out, 1),
        "dot": ("dot", n, out, x, 1, y, 1),
        "gemv N": ("gemv", COLUMN_MAJOR, TRANSPOSE["N"], *gemv),
        "gemv T": ("gemv", COLUMN_MAJOR, TRANSPOSE["T"], *gemv),
        "ger": ("ger", COLUMN_MAJOR, m, n, ALPHA, x, 1, y, 1, out, m),
        "transpose": ("omatcopy", COLUMN_MAJOR, TRANSPOSE["T"], m, n, 1.0, x, m, out, n),
    }[routine]
    return Contender(clblast(queue, name, operands[0].dtype, *arguments), out.get)


def peers(routine: str, is_cpu: bool) -> dict[str, Any]:
    if routine == "transpose":
        native = {"NumPy": numpy} if is_cpu else {"PyTorch's copy": pytorch}
        native["plain copy"] = plain_copy
    else:
        native = {"OpenBLAS": openblas} if is_cpu else {"cuBLAS": with_cublas, "PyTorch": pytorch}
    return native | {"CLBlast": with_clblast}
