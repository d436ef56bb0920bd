"""The routines on a matrix and vectors: products, triangular solves, and updates of the matrix.

Banded and packed arrays are laid out as `scipy.linalg.blas` takes them. The imaginary part of a
Hermitian diagonal is not read, and an update sets it to 0. With `diag="U"` a triangle's diagonal is
all ones, and is not read.
"""

from typing import Any

from clgemm_tuner.blas.launcher import Events, Scalar, launcher
from clgemm_tuner.blas.matrix_operations import GemvOperation, GerOperation, TriangleOperation
from clgemm_tuner.blas.operation import Operation

__all__ = [
    "gbmv",
    "gemv",
    "ger",
    "gerc",
    "hbmv",
    "hemv",
    "her",
    "her2",
    "hpmv",
    "hpr",
    "hpr2",
    "sbmv",
    "spmv",
    "spr",
    "spr2",
    "symv",
    "syr",
    "syr2",
    "tbmv",
    "tbsv",
    "tpmv",
    "tpsv",
    "trmv",
    "trsv",
]

_gemv = launcher(GemvOperation("gemv", "xgemv"))
_ger = launcher(GerOperation("ger", "xger"))
_gerc = launcher(GerOperation("gerc", "xger", conjugated="y"))
_gbmv = launcher(Operation("gbmv", "xgbmv", sizes=("m", "kl", "ku")))
_symv = launcher(TriangleOperation("symv", "xsymv"))
_hemv = launcher(TriangleOperation("hemv", "xsymv"))
_spmv = launcher(TriangleOperation("spmv", "xsymv"))
_hpmv = launcher(TriangleOperation("hpmv", "xsymv"))
_sbmv = launcher(TriangleOperation("sbmv", "xsbmv"))
_hbmv = launcher(TriangleOperation("hbmv", "xsbmv"))
_trmv = launcher(TriangleOperation("trmv", "xtrmv"))
_tpmv = launcher(TriangleOperation("tpmv", "xtrmv"))
_tbmv = launcher(TriangleOperation("tbmv", "xtbmv"))
_trsv = launcher(TriangleOperation("trsv", "xtrsv"))
_tpsv = launcher(TriangleOperation("tpsv", "xtrsv"))
_tbsv = launcher(TriangleOperation("tbsv", "xtbsv"))
_syr = launcher(TriangleOperation("syr", "xsyr"))
_her = launcher(TriangleOperation("her", "xsyr"))
_spr = launcher(TriangleOperation("spr", "xsyr"))
_hpr = launcher(TriangleOperation("hpr", "xsyr"))
_syr2 = launcher(TriangleOperation("syr2", "xsyr"))
_her2 = launcher(TriangleOperation("her2", "xsyr"))
_spr2 = launcher(TriangleOperation("spr2", "xsyr"))
_hpr2 = launcher(TriangleOperation("hpr2", "xsyr"))


def gemv(
    a: Any,
    x: Any,
    y: Any = None,
    *,
    alpha: Scalar = 1,
    beta: Scalar = 0,
    trans: str = "N",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Return `y = alpha * op(a) @ x + beta * y`, in a new array if `y` is not given."""
    return _gemv.launch((a, x), (y,), (alpha, beta), (trans,), queue, wait_for)


def gbmv(
    a: Any,
    x: Any,
    y: Any = None,
    *,
    m: int,
    kl: int,
    ku: int,
    alpha: Scalar = 1,
    beta: Scalar = 0,
    trans: str = "N",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Return `y = alpha * op(A) @ x + beta * y`, in a new array if `y` is not given.

    A has `m` rows, `kl` diagonals below the main one and `ku` above it. `A[i, j]` is
    `a[ku + i - j, j]`.
    """
    return _gbmv.launch((a, x), (y,), (alpha, beta), (trans, m, kl, ku), queue, wait_for)


def symv(
    a: Any,
    x: Any,
    y: Any = None,
    *,
    alpha: Scalar = 1,
    beta: Scalar = 0,
    uplo: str = "L",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Return `y = alpha * A @ x + beta * y`, in a new array if `y` is not given.

    A is a symmetric matrix, of which `a` holds the triangle `uplo`.
    """
    return _symv.launch((a, x), (y,), (alpha, beta), (uplo,), queue, wait_for)


def hemv(
    a: Any,
    x: Any,
    y: Any = None,
    *,
    alpha: Scalar = 1,
    beta: Scalar = 0,
    uplo: str = "L",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Return `y = alpha * A @ x + beta * y`, in a new array if `y` is not given.

    A is a Hermitian matrix, of which `a` holds the triangle `uplo`.
    """
    return _hemv.launch((a, x), (y,), (alpha, beta), (uplo,), queue, wait_for)


def spmv(
    a: Any,
    x: Any,
    y: Any = None,
    *,
    alpha: Scalar = 1,
    beta: Scalar = 0,
    uplo: str = "L",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Return `y = alpha * A @ x + beta * y`, in a new array if `y` is not given.

    A is a symmetric matrix, whose triangle `uplo` is packed by columns in `a`.
    """
    return _spmv.launch((a, x), (y,), (alpha, beta), (uplo,), queue, wait_for)


def hpmv(
    a: Any,
    x: Any,
    y: Any = None,
    *,
    alpha: Scalar = 1,
    beta: Scalar = 0,
    uplo: str = "L",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Return `y = alpha * A @ x + beta * y`, in a new array if `y` is not given.

    A is a Hermitian matrix, whose triangle `uplo` is packed by columns in `a`.
    """
    return _hpmv.launch((a, x), (y,), (alpha, beta), (uplo,), queue, wait_for)


def sbmv(
    a: Any,
    x: Any,
    y: Any = None,
    *,
    alpha: Scalar = 1,
    beta: Scalar = 0,
    uplo: str = "L",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Return `y = alpha * A @ x + beta * y`, in a new array if `y` is not given.

    A is a symmetric band, whose diagonals in the triangle `uplo` are the rows of `a`.
    """
    return _sbmv.launch((a, x), (y,), (alpha, beta), (uplo,), queue, wait_for)


def hbmv(
    a: Any,
    x: Any,
    y: Any = None,
    *,
    alpha: Scalar = 1,
    beta: Scalar = 0,
    uplo: str = "L",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Return `y = alpha * A @ x + beta * y`, in a new array if `y` is not given.

    A is a Hermitian band, whose diagonals in the triangle `uplo` are the rows of `a`.
    """
    return _hbmv.launch((a, x), (y,), (alpha, beta), (uplo,), queue, wait_for)


def trmv(
    a: Any,
    x: Any,
    *,
    uplo: str = "L",
    trans: str = "N",
    diag: str = "N",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Return `x = op(A) @ x`, where A is the triangle `uplo` of `a`."""
    return _trmv.launch((a,), (x,), (), (uplo, trans, diag), queue, wait_for)


def tpmv(
    a: Any,
    x: Any,
    *,
    uplo: str = "L",
    trans: str = "N",
    diag: str = "N",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Return `x = op(A) @ x`, where A is a triangle that is packed by columns in `a`."""
    return _tpmv.launch((a,), (x,), (), (uplo, trans, diag), queue, wait_for)


def tbmv(
    a: Any,
    x: Any,
    *,
    uplo: str = "L",
    trans: str = "N",
    diag: str = "N",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Return `x = op(A) @ x`, where A is a triangular band, whose diagonals are the rows of `a`."""
    return _tbmv.launch((a,), (x,), (), (uplo, trans, diag), queue, wait_for)


def trsv(
    a: Any,
    x: Any,
    *,
    uplo: str = "L",
    trans: str = "N",
    diag: str = "N",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Overwrite `x` with `inv(op(A)) @ x`, and return it.

    A is the triangle `uplo` of `a`.
    """
    return _trsv.launch((a,), (x,), (), (uplo, trans, diag), queue, wait_for)


def tpsv(
    a: Any,
    x: Any,
    *,
    uplo: str = "L",
    trans: str = "N",
    diag: str = "N",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Overwrite `x` with `inv(op(A)) @ x`, and return it.

    A is a triangle whose columns are packed into `a`.
    """
    return _tpsv.launch((a,), (x,), (), (uplo, trans, diag), queue, wait_for)


def tbsv(
    a: Any,
    x: Any,
    *,
    uplo: str = "L",
    trans: str = "N",
    diag: str = "N",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Overwrite `x` with `inv(op(A)) @ x`, and return it.

    A is a triangle whose diagonals are the rows of `a`.
    """
    return _tbsv.launch((a,), (x,), (), (uplo, trans, diag), queue, wait_for)


def ger(
    x: Any, y: Any, a: Any, *, alpha: Scalar = 1, queue: Any = None, wait_for: Events = None
) -> Any:
    """Return `a += alpha * outer(x, y)`."""
    return _ger.launch((x, y), (a,), (alpha,), (), queue, wait_for)


def gerc(
    x: Any, y: Any, a: Any, *, alpha: Scalar = 1, queue: Any = None, wait_for: Events = None
) -> Any:
    """Return `a += alpha * outer(x, conj(y))`."""
    return _gerc.launch((x, y), (a,), (alpha,), (), queue, wait_for)


def syr(
    x: Any,
    a: Any,
    *,
    alpha: Scalar = 1,
    uplo: str = "L",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Add `alpha * outer(x, x)` to the triangle `uplo` of `a`, and return `a`."""
    return _syr.launch((x,), (a,), (alpha,), (uplo,), queue, wait_for)


def her(
    x: Any,
    a: Any,
    *,
    alpha: Scalar = 1,
    uplo: str = "L",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Add `alpha * outer(x, conj(x))` to the triangle `uplo` of `a`, and return `a`."""
    return _her.launch((x,), (a,), (alpha,), (uplo,), queue, wait_for)


def spr(
    x: Any,
    a: Any,
    *,
    alpha: Scalar = 1,
    uplo: str = "L",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Add `alpha * outer(x, x)` to the packed triangle `a`, and return `a`."""
    return _spr.launch((x,), (a,), (alpha,), (uplo,), queue, wait_for)


def hpr(
    x: Any,
    a: Any,
    *,
    alpha: Scalar = 1,
    uplo: str = "L",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Add `alpha * outer(x, conj(x))` to the packed triangle `a`, and return `a`."""
    return _hpr.launch((x,), (a,), (alpha,), (uplo,), queue, wait_for)


def syr2(
    x: Any,
    y: Any,
    a: Any,
    *,
    alpha: Scalar = 1,
    uplo: str = "L",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Add `alpha * (outer(x, y) + outer(y, x))` to the triangle `uplo` of `a`, and return `a`."""
    return _syr2.launch((x, y), (a,), (alpha,), (uplo,), queue, wait_for)


def her2(
    x: Any,
    y: Any,
    a: Any,
    *,
    alpha: Scalar = 1,
    uplo: str = "L",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Add `alpha * outer(x, conj(y)) + conj(alpha) * outer(y, conj(x))`, and return `a`.

    It is added to the triangle `uplo` of `a`.
    """
    return _her2.launch((x, y), (a,), (alpha,), (uplo,), queue, wait_for)


def spr2(
    x: Any,
    y: Any,
    a: Any,
    *,
    alpha: Scalar = 1,
    uplo: str = "L",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Add `alpha * (outer(x, y) + outer(y, x))` to the packed triangle `a`, and return `a`."""
    return _spr2.launch((x, y), (a,), (alpha,), (uplo,), queue, wait_for)


def hpr2(
    x: Any,
    y: Any,
    a: Any,
    *,
    alpha: Scalar = 1,
    uplo: str = "L",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Add `alpha * outer(x, conj(y)) + conj(alpha) * outer(y, conj(x))`, and return `a`.

    It is added to the packed triangle `a`.
    """
    return _hpr2.launch((x, y), (a,), (alpha,), (uplo,), queue, wait_for)
