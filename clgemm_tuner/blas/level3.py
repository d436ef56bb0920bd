"""The products and solves with a symmetric, Hermitian or triangular matrix.

`uplo` names the triangle that is stored, "L" or "U". The other one is never read or written. With
`diag="U"` the diagonal is taken to be all ones, and is not read either.
"""

from typing import Any

from clgemm_tuner.blas.launcher import Events, Scalar, launcher
from clgemm_tuner.blas.level3_operations import RankUpdateOperation, SidedOperation

__all__ = ["hemm", "her2k", "herk", "symm", "syr2k", "syrk", "trmm", "trsm"]

_symm = launcher(SidedOperation("symm", "xsymm"))
_hemm = launcher(SidedOperation("hemm", "xsymm"))
_syrk = launcher(RankUpdateOperation("syrk", "xsyrk"))
_herk = launcher(RankUpdateOperation("herk", "xsyrk"))
_syr2k = launcher(RankUpdateOperation("syr2k", "xsyr2k"))
_her2k = launcher(RankUpdateOperation("her2k", "xsyr2k"))
_trmm = launcher(SidedOperation("trmm", "xtrmm"))
_trsm = launcher(SidedOperation("trsm", "xtrsm"))


def symm(
    a: Any,
    b: Any,
    c: Any = None,
    *,
    alpha: Scalar = 1,
    beta: Scalar = 0,
    side: str = "L",
    uplo: str = "L",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Return `c = alpha * a @ b + beta * c` for a symmetric `a`. With `side="R"` it is `b @ a`."""
    return _symm.launch((a, b), (c,), (alpha, beta), (side, uplo), queue, wait_for)


def hemm(
    a: Any,
    b: Any,
    c: Any = None,
    *,
    alpha: Scalar = 1,
    beta: Scalar = 0,
    side: str = "L",
    uplo: str = "L",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Return what `symm` does, for a Hermitian `a`."""
    return _hemm.launch((a, b), (c,), (alpha, beta), (side, uplo), queue, wait_for)


def syrk(
    a: Any,
    c: Any = None,
    *,
    alpha: Scalar = 1,
    beta: Scalar = 0,
    uplo: str = "L",
    trans: str = "N",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Return `c = alpha * op(a) @ op(a).T + beta * c`. A new `c` is 0 outside its triangle."""
    return _syrk.launch((a,), (c,), (alpha, beta), (uplo, trans), queue, wait_for)


def herk(
    a: Any,
    c: Any = None,
    *,
    alpha: Scalar = 1,
    beta: Scalar = 0,
    uplo: str = "L",
    trans: str = "N",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Return `c = alpha * op(a) @ op(a).conj().T + beta * c`, where both scalars are real."""
    return _herk.launch((a,), (c,), (alpha, beta), (uplo, trans), queue, wait_for)


def syr2k(
    a: Any,
    b: Any,
    c: Any = None,
    *,
    alpha: Scalar = 1,
    beta: Scalar = 0,
    uplo: str = "L",
    trans: str = "N",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Return `c = p + p.T + beta * c`, where `p = alpha * op(a) @ op(b).T`."""
    return _syr2k.launch((a, b), (c,), (alpha, beta), (uplo, trans), queue, wait_for)


def her2k(
    a: Any,
    b: Any,
    c: Any = None,
    *,
    alpha: Scalar = 1,
    beta: Scalar = 0,
    uplo: str = "L",
    trans: str = "N",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Return `c = p + p.conj().T + beta * c`, where `p = alpha * op(a) @ op(b).conj().T`."""
    return _her2k.launch((a, b), (c,), (alpha, beta), (uplo, trans), queue, wait_for)


def trmm(
    a: Any,
    b: Any,
    *,
    alpha: Scalar = 1,
    side: str = "L",
    uplo: str = "L",
    trans: str = "N",
    diag: str = "N",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Return `b = alpha * op(a) @ b` for a triangular `a`. With `side="R"` it is `b @ op(a)`."""
    return _trmm.launch((a,), (b,), (alpha,), (side, uplo, trans, diag), queue, wait_for)


def trsm(
    a: Any,
    b: Any,
    *,
    alpha: Scalar = 1,
    side: str = "L",
    uplo: str = "L",
    trans: str = "N",
    diag: str = "N",
    queue: Any = None,
    wait_for: Events = None,
) -> Any:
    """Solve `op(a) @ x = alpha * b`, or with `side="R"` `x @ op(a)`, and return x in `b`."""
    return _trsm.launch((a,), (b,), (alpha,), (side, uplo, trans, diag), queue, wait_for)
