"""Compares the bandwidth-bound routines with other libraries.

Whole calls on random normal data are timed side by side, and their results are checked. The vectors
of axpy and dot have as many elements as the matrix.

python benchmarks/bandwidth_speed.py --precision 32 64 --shapes 8192 64x1048576
"""

import argparse
import itertools
from typing import Any

import numpy as np
import psutil
import pyopencl as cl
import scipy.linalg.blas
from c_libraries import COLUMN_MAJOR, TRANSPOSE, clblast, cublas
from pyopencl.array import to_device
from side_by_side import Contender, announce_device, median_seconds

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
    """Set up the call of `blas`. The functions below do the same for other libraries.

    Each makes its own copy of the column-major operands, of which the output is the last.
    The scalars are ALPHA and 0.
    """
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
    """Use the driver's buffer copy, which moves the same bytes without transposing them."""
    a, b = (to_device(queue, one) for one in (operands[0], operands[1].T.copy("F")))
    return Contender(lambda: cl.enqueue_copy(queue, b.data, a.data).wait(), lambda: b.get().T)


def _sizes(operands: list[Any]) -> tuple[int, int]:
    """Return m and n of the first matrix, or 1 and the length of the vectors."""
    return next((one.shape for one in operands if one.ndim == 2), (1, len(operands[0])))


def _tensors(operands: list[Any]) -> list[Any]:
    import torch

    return [torch.from_numpy(one).cuda() for one in operands]


def pytorch(queue: Any, routine: str, operands: list[Any]) -> Contender:
    """Use PyTorch. In place of the transpose, it makes a plain copy."""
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


def shape_of(text: str) -> tuple[int, int]:
    rows, _, columns = text.partition("x")
    return int(rows), int(columns or rows)


def operands_and_result(routine: str, data: Any, m: int, n: int) -> tuple[list[Any], Any, int]:
    """Return the operands, the expected result, and the number of elements that a call moves."""
    (first, second), a = data, data[0].reshape(n, m).T
    down, across = second[:m], second[-n:]
    if routine == "axpy":
        return [first, second], ALPHA * first + second, 3 * m * n
    if routine == "dot":
        exact = np.einsum("i,i", first, second, dtype=float)
        return [first, second, np.zeros((), a.dtype)], exact, 2 * m * n
    if routine == "ger":
        return [down, across, a], a + ALPHA * np.outer(across, down).T, 2 * m * n + m + n
    if routine == "transpose":
        return [a, second.reshape(m, n).T], a.T, 2 * m * n
    if routine == "gemv N":
        return [a, across, down], a @ across, m * n + m + n
    return [a, down, across], down @ a, m * n + m + n


def check(name: str, routine: str, result: Any, expected: Any, m: int, n: int) -> None:
    terms = {"dot": m * n, "gemv N": n, "gemv T": m}.get(routine, 1)
    error = np.abs(result - expected).max()
    if not error <= (4 * terms + 64) * np.finfo(result.dtype).eps:
        raise SystemExit(f"{name}'s {routine} is wrong at {m}x{n}: an error of {error:.2g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--precision", type=int, nargs="+", choices=(32, 64), default=[32, 64])
    parser.add_argument("--shapes", type=shape_of, nargs="+", default=[(8192, 8192)])
    parser.add_argument("--routines", nargs="+", choices=OURS, default=list(OURS))
    parser.add_argument("--rounds", type=int, default=7)
    arguments = parser.parse_args()
    queue, is_cpu = announce_device()
    psutil.cpu_times_percent()

    for precision, (m, n) in itertools.product(arguments.precision, arguments.shapes):
        print(f"\nprecision {precision}, {m}x{n}")
        data = np.random.default_rng(0).standard_normal((2, m * n), f"float{precision}")
        for routine in arguments.routines:
            operands, expected, moved = operands_and_result(routine, data, m, n)
            makers = {"ours": ours} | peers(routine, is_cpu)
            contenders = {name: make(queue, routine, operands) for name, make in makers.items()}
            for name, contender in contenders.items():
                contender.call()
                check(name, routine, contender.result(), expected, m, n)
            seconds = median_seconds(contenders, arguments.rounds, is_cpu)
            function, keywords = OURS[routine]
            arrays = [one for one in operands if one.ndim]
            match = blas.explain(function, *arrays, queue=queue, **keywords).match
            own = seconds.pop("ours")
            ratios = ", ".join(f"{time / own:.2f}x {name}" for name, time in seconds.items())
            rate = moved * data.itemsize / own / 1e9
            print(f"  {routine:<9} {rate:7,.1f} GB/s ({match}): {ratios}", flush=True)
    if is_cpu:  # a busy host makes a virtual machine's times meaningless
        print(f"CPU time stolen by the hypervisor: {psutil.cpu_times_percent().steal}%")


if __name__ == "__main__":
    main()
