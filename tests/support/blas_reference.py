"""Each public routine's operands and its meaning in NumPy."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Reference(NamedTuple):
    tuner: str
    shapes: Callable  # of the operands, from m, n, k and the options
    results: Callable  # each output by its position; the position None is a reduction's
    keywords: tuple[str, ...] = ()


def op(a, letter):
    return a if letter == "N" else a.swapaxes(-1, -2) if letter == "T" else op(a, "T").conj()


def stored(rows, columns, letter):
    return (rows, columns) if letter == "N" else (columns, rows)


def sizes(x):
    return np.abs(x.real) + np.abs(x.imag)


def vectors(count):
    return lambda m, n, k, **_: [(m * n,)] * count


def rank_one(m, n, k, **_):
    return [(m,), (n,), (m, n)]


REFERENCES = {
    "gemm": Reference(
        "xgemm",
        lambda m, n, k, trans_a="N", trans_b="N", **_: [
            stored(m, k, trans_a),
            stored(k, n, trans_b),
            (m, n),
        ],
        lambda a, b, c, alpha=1, beta=0, trans_a="N", trans_b="N": {
            2: alpha * (op(a, trans_a) @ op(b, trans_b)) + beta * c
        },
        ("alpha", "beta", "trans_a", "trans_b"),
    ),
    "gemv": Reference(
        "xgemv",
        lambda m, n, k, trans="N", **_: [stored(m, n, trans), (n,), (m,)],
        lambda a, x, y, alpha=1, beta=0, trans="N": {2: alpha * (op(a, trans) @ x) + beta * y},
        ("alpha", "beta", "trans"),
    ),
    "ger": Reference(
        "xger", rank_one, lambda x, y, a, alpha=1: {2: a + alpha * np.outer(x, y)}, ("alpha",)
    ),
    "gerc": Reference(
        "xger",
        rank_one,
        lambda x, y, a, alpha=1: {2: a + alpha * np.outer(x, y.conj())},
        ("alpha",),
    ),
    "omatcopy": Reference(
        "copy",
        lambda m, n, k, trans="N", **_: [stored(m, n, trans), (m, n)],
        lambda a, b, alpha=1, trans="N": {1: alpha * op(a, trans)},
        ("alpha", "trans"),
    ),
    "axpy": Reference("xaxpy", vectors(2), lambda x, y, alpha=1: {1: y + alpha * x}, ("alpha",)),
    "scal": Reference("xaxpy", vectors(1), lambda x, alpha=1: {0: alpha * x}, ("alpha",)),
    "copy": Reference("xaxpy", vectors(2), lambda x, y: {1: x}),
    "swap": Reference("xaxpy", vectors(2), lambda x, y: {0: y, 1: x}),
    "dot": Reference("xdot", vectors(2), lambda x, y: {None: x @ y}),
    "dotc": Reference("xdot", vectors(2), lambda x, y: {None: x.conj() @ y}),
    "nrm2": Reference("xdot", vectors(1), lambda x: {None: np.linalg.norm(x)}),
    "asum": Reference("xdot", vectors(1), lambda x: {None: sizes(x).sum()}),
    "iamax": Reference("xdot", vectors(1), lambda x: {None: sizes(x).argmax() if len(x) else 0}),
}


def integers(shape, dtype, seed=0):
    """Small ones, with which every sum is exact."""
    real, imaginary = np.random.default_rng(seed).integers(-2, 3, (2, *shape))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def operands_of(name, m, n, k, dtype=np.float32, **keywords):
    shapes = REFERENCES[name].shapes(m, n, k, **keywords)
    return [integers(shape, dtype, seed) for seed, shape in enumerate(shapes)]


def expected_of(name, operands, **keywords):
    """Computed in double precision."""
    wide = [one.astype(np.result_type(one, float)) for one in operands]
    return REFERENCES[name].results(*wide, **keywords)


def assert_agrees(name, actual, expected):
    """Exact once rounded, but for a square root."""
    rtol = 4 * np.finfo(actual.dtype).eps if name == "nrm2" else 0
    np.testing.assert_allclose(actual, np.asarray(expected).astype(actual.dtype), rtol, 0)
