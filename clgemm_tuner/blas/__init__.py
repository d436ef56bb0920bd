"""BLAS routines on PyOpenCL and NumPy arrays, which launch the tuned kernels from the database.

A call on PyOpenCL arrays does not block. It runs on `queue`, or by default on an operand's queue.
It waits for `wait_for` and for its operands' events, and adds one event to its output. NumPy
operands are copied to the device, and the result comes back as a NumPy array.
"""

from collections.abc import Sequence
from typing import Any

from clgemm_tuner.blas.caches import clear_cache
from clgemm_tuner.blas.explanation import explain
from clgemm_tuner.blas.gemm_operation import GEMM, GEMM_WITH_BIAS
from clgemm_tuner.blas.launcher import launcher as _launcher
from clgemm_tuner.blas.matrix_operations import OMATCOPY, GemvOperation, GerOperation
from clgemm_tuner.blas.operation import Operation
from clgemm_tuner.model.number_type import COMPLEX_INT8 as complex_int8

__all__ = [
    "asum",
    "axpy",
    "clear_cache",
    "complex_int8",
    "copy",
    "dot",
    "dotc",
    "explain",
    "gemm",
    "gemv",
    "ger",
    "gerc",
    "iamax",
    "nrm2",
    "omatcopy",
    "scal",
    "swap",
]

Events = Sequence[Any] | None

_gemm, _gemm_with_bias = _launcher(GEMM), _launcher(GEMM_WITH_BIAS)
_gemv = _launcher(GemvOperation("gemv", "xgemv"))
_ger = _launcher(GerOperation("ger", "xger"))
_gerc = _launcher(GerOperation("gerc", "xger", conjugated="y"))
_omatcopy = _launcher(OMATCOPY)
_axpy = _launcher(Operation("axpy", "xaxpy", {"operation": "axpy"}))
_scal = _launcher(Operation("scal", "xaxpy", {"operation": "scal"}))
_copy = _launcher(Operation("copy", "xaxpy", {"operation": "copy"}, can_make_output=False))
_swap = _launcher(Operation("swap", "xaxpy", {"operation": "swap"}))
_dot = _launcher(Operation("dot", "xdot", {"operation": "dot"}))
_dotc = _launcher(Operation("dotc", "xdot", {"operation": "dot"}, conjugated="x"))
_nrm2 = _launcher(Operation("nrm2", "xdot", {"operation": "nrm2"}))
_asum = _launcher(Operation("asum", "xdot", {"operation": "asum"}))
_iamax = _launcher(Operation("iamax", "xdot", {"operation": "iamax"}))


def gemm(
    a: Any,
    b: Any,
    c: Any = None,
    *,
    alpha: complex = 1,
    beta: complex = 0,
    trans_a: str = "N",
    trans_b: str = "N",
    bias: Any = None,
    activation: str | None = None,
    c_type: Any = None,
    compute_type: Any = None,
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Return `c = activation(alpha * op(a) @ op(b) + beta * c + bias)`.

    The result is a new array if `c` is not given, and `c_type` is then its type. An array of three
    dimensions is a batch, against which a single matrix is broadcast. `bias` is broadcast as in
    NumPy, and `activation` is "relu" or "gelu". For float32 inputs, a
    `compute_type` of "split" or "tf32" allows tensor cores.
    """
    options = (trans_a, trans_b, c_type, compute_type, activation)
    if bias is None:
        return _gemm.launch((a, b), (c,), (alpha, beta), options, queue, wait_for)
    return _gemm_with_bias.launch((a, b, bias), (c,), (alpha, beta), options, queue, wait_for)


def gemv(
    a: Any,
    x: Any,
    y: Any = None,
    *,
    alpha: complex = 1,
    beta: complex = 0,
    trans: str = "N",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Return `y = alpha * op(a) @ x + beta * y`, in a new array if `y` is not given."""
    return _gemv.launch((a, x), (y,), (alpha, beta), (trans,), queue, wait_for)


def ger(
    x: Any, y: Any, a: Any, *, alpha: complex = 1, queue: Any = None, wait_for: Events = None
) -> Any:
    """Return `a += alpha * outer(x, y)`."""
    return _ger.launch((x, y), (a,), (alpha,), (), queue, wait_for)


def gerc(
    x: Any, y: Any, a: Any, *, alpha: complex = 1, queue: Any = None, wait_for: Events = None
) -> Any:
    """Return `a += alpha * outer(x, conj(y))`."""
    return _gerc.launch((x, y), (a,), (alpha,), (), queue, wait_for)


def omatcopy(
    a: Any,
    b: Any = None,
    *,
    alpha: complex = 1,
    trans: str = "N",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Return `b = alpha * op(a)`, in a new array if `b` is not given."""
    return _omatcopy.launch((a,), (b,), (alpha,), (trans,), queue, wait_for)


def axpy(x: Any, y: Any, *, alpha: complex = 1, queue: Any = None, wait_for: Events = None) -> Any:
    """Return `y += alpha * x`."""
    return _axpy.launch((x,), (y,), (alpha,), (), queue, wait_for)


def scal(x: Any, *, alpha: complex = 1, queue: Any = None, wait_for: Events = None) -> Any:
    """Return `x *= alpha`."""
    return _scal.launch((), (x,), (alpha,), (), queue, wait_for)


def copy(x: Any, y: Any, *, queue: Any = None, wait_for: Events = None) -> Any:
    """Copy `x` into `y`, and return `y`."""
    return _copy.launch((x,), (y,), (), (), queue, wait_for)


def swap(x: Any, y: Any, *, queue: Any = None, wait_for: Events = None) -> tuple[Any, Any]:
    """Exchange the contents of `x` and `y`, and return both."""
    first, second = _swap.launch((), (x, y), (), (), queue, wait_for)
    return first, second


def dot(x: Any, y: Any, *, queue: Any = None, wait_for: Events = None) -> Any:
    """Return the sum of `x * y`."""
    return _dot.launch((x, y), (None,), (), (), queue, wait_for)


def dotc(x: Any, y: Any, *, queue: Any = None, wait_for: Events = None) -> Any:
    """Return the sum of `conj(x) * y`."""
    return _dotc.launch((x, y), (None,), (), (), queue, wait_for)


def nrm2(x: Any, *, queue: Any = None, wait_for: Events = None) -> Any:
    """Return the Euclidean norm, with no intermediate overflow or underflow."""
    return _nrm2.launch((x,), (None,), (), (), queue, wait_for)


def asum(x: Any, *, queue: Any = None, wait_for: Events = None) -> Any:
    """Return the sum of `|real| + |imaginary|`."""
    return _asum.launch((x,), (None,), (), (), queue, wait_for)


def iamax(x: Any, *, queue: Any = None, wait_for: Events = None) -> Any:
    """Return the first index, counted from 0, of the largest `|real| + |imaginary|`."""
    return _iamax.launch((x,), (None,), (), (), queue, wait_for)
