"""The public routines: their signatures and their meaning."""

from collections.abc import Sequence
from typing import Any

from clgemm_tuner.blas.gemm_operation import GEMM
from clgemm_tuner.blas.matrix_operations import GEMV, GER, GERC, OMATCOPY
from clgemm_tuner.blas.perform import perform
from clgemm_tuner.blas.vector_operations import ASUM, AXPY, COPY, DOT, DOTC, IAMAX, NRM2, SCAL, SWAP

Events = Sequence[Any] | None


def gemm(
    a: Any,
    b: Any,
    c: Any = None,
    *,
    alpha: complex = 1,
    beta: complex = 0,
    trans_a: str = "N",
    trans_b: str = "N",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Returns `c = alpha * op(a) @ op(b) + beta * c`, in a new array if `c` is not given.

    Three dimensions are a batch, against which a single matrix is broadcast.
    """
    operands = (a, b) if c is None else (a, b, c)
    return perform(GEMM, operands, (alpha, beta), (trans_a, trans_b), queue, wait_for)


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
    operands = (a, x) if y is None else (a, x, y)
    return perform(GEMV, operands, (alpha, beta), (trans,), queue, wait_for)


def ger(
    x: Any, y: Any, a: Any, *, alpha: complex = 1, queue: Any = None, wait_for: Events = None
) -> Any:
    """Returns `a += alpha * outer(x, y)`."""
    return perform(GER, (x, y, a), (alpha,), (), queue, wait_for)


def gerc(
    x: Any, y: Any, a: Any, *, alpha: complex = 1, queue: Any = None, wait_for: Events = None
) -> Any:
    """Returns `a += alpha * outer(x, conj(y))`."""
    return perform(GERC, (x, y, a), (alpha,), (), queue, wait_for)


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
    return perform(OMATCOPY, (a,) if b is None else (a, b), (alpha,), (trans,), queue, wait_for)


def axpy(x: Any, y: Any, *, alpha: complex = 1, queue: Any = None, wait_for: Events = None) -> Any:
    """Returns `y += alpha * x`."""
    return perform(AXPY, (x, y), (alpha,), (), queue, wait_for)


def scal(x: Any, *, alpha: complex = 1, queue: Any = None, wait_for: Events = None) -> Any:
    """Returns `x *= alpha`."""
    return perform(SCAL, (x,), (alpha,), (), queue, wait_for)


def copy(x: Any, y: Any, *, queue: Any = None, wait_for: Events = None) -> Any:
    """Copies `x` into `y`, and returns `y`."""
    return perform(COPY, (x, y), (), (), queue, wait_for)


def swap(x: Any, y: Any, *, queue: Any = None, wait_for: Events = None) -> tuple[Any, Any]:
    """Exchanges the contents of `x` and `y`, and returns both."""
    return x, perform(SWAP, (x, y), (), (), queue, wait_for)


def dot(x: Any, y: Any, *, queue: Any = None, wait_for: Events = None) -> Any:
    """The sum of `x * y`."""
    return perform(DOT, (x, y), (), (), queue, wait_for)


def dotc(x: Any, y: Any, *, queue: Any = None, wait_for: Events = None) -> Any:
    """The sum of `conj(x) * y`."""
    return perform(DOTC, (x, y), (), (), queue, wait_for)


def nrm2(x: Any, *, queue: Any = None, wait_for: Events = None) -> Any:
    """The Euclidean norm, with no overflow or underflow on the way."""
    return perform(NRM2, (x,), (), (), queue, wait_for)


def asum(x: Any, *, queue: Any = None, wait_for: Events = None) -> Any:
    """The sum of `|real| + |imaginary|`."""
    return perform(ASUM, (x,), (), (), queue, wait_for)


def iamax(x: Any, *, queue: Any = None, wait_for: Events = None) -> Any:
    """The first index, from 0, of the largest `|real| + |imaginary|`."""
    return perform(IAMAX, (x,), (), (), queue, wait_for)
