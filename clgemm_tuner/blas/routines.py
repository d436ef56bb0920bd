"""The public routines: their signatures and their meaning."""

from collections.abc import Sequence
from typing import Any

from clgemm_tuner.blas.gemm_operation import GEMM, GEMM_WITH_BIAS
from clgemm_tuner.blas.matrix_operations import GEMV, GER, GERC, OMATCOPY
from clgemm_tuner.blas.perform import launcher
from clgemm_tuner.blas.vector_operations import ASUM, AXPY, COPY, DOT, DOTC, IAMAX, NRM2, SCAL, SWAP

Events = Sequence[Any] | None
_gemm, _gemv, _ger, _gerc, _omatcopy = map(launcher, (GEMM, GEMV, GER, GERC, OMATCOPY))
_gemm_with_bias = launcher(GEMM_WITH_BIAS)
_axpy, _scal, _copy, _swap = map(launcher, (AXPY, SCAL, COPY, SWAP))
_dot, _dotc, _nrm2, _asum, _iamax = map(launcher, (DOT, DOTC, NRM2, ASUM, IAMAX))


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
    """Returns `c = activation(alpha * op(a) @ op(b) + beta * c + bias)`, new if `c` is not given.

    Three dimensions are a batch, against which a single matrix is broadcast. `bias` is broadcast as
    in NumPy, and `activation` is "relu" or "gelu". `c_type` is the type of a new result. For
    floats, a `compute_type` of "split" or "tf32" allows tensor cores.
    """
    if bias is None:
        return _gemm(
            a,
            b,
            c,
            alpha,
            beta,
            trans_a,
            trans_b,
            c_type,
            compute_type,
            activation,
            queue,
            wait_for,
        )
    options = (trans_a, trans_b, c_type, compute_type, activation)
    return _gemm_with_bias(a, b, bias, c, alpha, beta, *options, queue, wait_for)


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
    """Returns `y = alpha * op(a) @ x + beta * y`, in a new array if `y` is not given."""
    return _gemv(a, x, y, alpha, beta, trans, queue, wait_for)


def ger(
    x: Any, y: Any, a: Any, *, alpha: complex = 1, queue: Any = None, wait_for: Events = None
) -> Any:
    """Returns `a += alpha * outer(x, y)`."""
    return _ger(x, y, a, alpha, queue, wait_for)


def gerc(
    x: Any, y: Any, a: Any, *, alpha: complex = 1, queue: Any = None, wait_for: Events = None
) -> Any:
    """Returns `a += alpha * outer(x, conj(y))`."""
    return _gerc(x, y, a, alpha, queue, wait_for)


def omatcopy(
    a: Any,
    b: Any = None,
    *,
    alpha: complex = 1,
    trans: str = "N",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Returns `b = alpha * op(a)`, in a new array if `b` is not given."""
    return _omatcopy(a, b, alpha, trans, queue, wait_for)


def axpy(x: Any, y: Any, *, alpha: complex = 1, queue: Any = None, wait_for: Events = None) -> Any:
    """Returns `y += alpha * x`."""
    return _axpy(x, y, alpha, queue, wait_for)


def scal(x: Any, *, alpha: complex = 1, queue: Any = None, wait_for: Events = None) -> Any:
    """Returns `x *= alpha`."""
    return _scal(x, alpha, queue, wait_for)


def copy(x: Any, y: Any, *, queue: Any = None, wait_for: Events = None) -> Any:
    """Copies `x` into `y`, and returns `y`."""
    return _copy(x, y, queue, wait_for)


def swap(x: Any, y: Any, *, queue: Any = None, wait_for: Events = None) -> tuple[Any, Any]:
    """Exchanges the contents of `x` and `y`, and returns both."""
    first, second = _swap(x, y, queue, wait_for)
    return first, second


def dot(x: Any, y: Any, *, queue: Any = None, wait_for: Events = None) -> Any:
    """The sum of `x * y`."""
    return _dot(x, y, None, queue, wait_for)


def dotc(x: Any, y: Any, *, queue: Any = None, wait_for: Events = None) -> Any:
    """The sum of `conj(x) * y`."""
    return _dotc(x, y, None, queue, wait_for)


def nrm2(x: Any, *, queue: Any = None, wait_for: Events = None) -> Any:
    """The Euclidean norm, with no overflow or underflow on the way."""
    return _nrm2(x, None, queue, wait_for)


def asum(x: Any, *, queue: Any = None, wait_for: Events = None) -> Any:
    """The sum of `|real| + |imaginary|`."""
    return _asum(x, None, queue, wait_for)


def iamax(x: Any, *, queue: Any = None, wait_for: Events = None) -> Any:
    """The first index, from 0, of the largest `|real| + |imaginary|`."""
    return _iamax(x, None, queue, wait_for)
