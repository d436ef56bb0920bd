"""The products of general matrices."""

from numbers import Complex, Real
from typing import Any

import numpy as np
from pyopencl.array import Array

from clgemm_tuner.blas.gemm_operation import MATMUL, gemm_with
from clgemm_tuner.blas.launcher import Events, Scalar, launcher
from clgemm_tuner.blas.operands import unwrapped

__all__ = ["gemm", "matmul"]

_gemm, _gemm_with_bias = launcher(gemm_with()), launcher(gemm_with("bias"))
_matmul = launcher(MATMUL)


def gemm(
    a: Any,
    b: Any,
    c: Any = None,
    *,
    alpha: Scalar = 1,
    beta: Scalar = 0,
    trans_a: str = "N",
    trans_b: str = "N",
    bias: Any = None,
    activation: str | None = None,
    scale_a: Any = None,
    scale_b: Any = None,
    c_type: Any = None,
    compute_type: Any = None,
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Return `c = activation(alpha * op(a) @ op(b) + beta * c + bias)`.

    The result is a new array if `c` is not given, and `c_type` is then its type. Any dimensions
    before an array's last two are a batch. Batches and `bias` are broadcast as in NumPy, and
    `activation` is "relu", "gelu" or "silu". `scale_a` multiplies op(a), and is a scalar or has the
    shape (m, 1). `scale_b` multiplies op(b), and is a scalar or has the shape (n,).

    A `compute_type` of "split" lets single and double precision, real or complex, use the tensor
    cores of narrower types. For float32, "tf32" is faster still, but less accurate.
    """
    options = (trans_a, trans_b, c_type, compute_type, activation)
    if scale_a is None and scale_b is None:
        if bias is None:
            return _gemm.launch((a, b), (c,), (alpha, beta), options, queue, wait_for)
        return _gemm_with_bias.launch((a, b, bias), (c,), (alpha, beta), options, queue, wait_for)
    given = {"bias": bias, "scale_a": scale_a, "scale_b": scale_b}
    arrays = {name: operand for name, operand in given.items() if operand is not None}
    for name in ("scale_a", "scale_b"):
        if not isinstance(given[name], Array) and isinstance(x := unwrapped(given[name]), Real):
            if isinstance(alpha := unwrapped(alpha), Complex):
                alpha = np.float64(x) * alpha  # in double, whatever their own types
                del arrays[name]
            else:
                arrays[name] = np.array(x, np.float32)
    inputs, scalars = (a, b, *arrays.values()), (alpha, beta)
    return launcher(gemm_with(*arrays)).launch(inputs, (c,), scalars, options, queue, wait_for)


def matmul(a: Any, b: Any, out: Any = None, *, queue: Any = None, wait_for: Events = None) -> Any:
    """Return `out = a @ b`, by NumPy's rules for vectors and for broadcasting batches.

    The result is a new array if `out` is not given. The types are those that `gemm` supports.
    """
    return _matmul.launch((a, b), (out,), (1, 0), ("N", "N", None, None, None), queue, wait_for)
