"""The Helmholtz operator in NumPy, two ways: the peers on a CPU, and the check everywhere."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

Along = Callable[[int, Any, Any], Any]
_RULES = ("il,ekjl->ekji", "jl,ekli->ekji", "kl,elji->ekji")
_METRIC = ((0, 3, 4), (3, 1, 5), (4, 5, 2))


def by_einsum(axis: int, matrix: Any, field: Any) -> Any:
    return np.einsum(_RULES[axis], matrix, field, optimize=True)


def by_matmul(axis: int, matrix: Any, field: Any) -> Any:
    lx = len(matrix)
    product = matrix @ field.reshape(-1, lx, lx**axis) if axis else field.reshape(-1, lx) @ matrix.T
    return product.reshape(field.shape)


def operator(along: Along, u: Any, matrices: Sequence[Any], h1: Any, g: Sequence[Any]) -> Any:
    """It works in place where it can, to spare NumPy its temporaries."""
    r, s, t = (along(axis, matrix, u) for axis, matrix in enumerate(matrices))
    flux, term, w = np.empty_like(u), np.empty_like(u), None
    for axis, (first, second, third) in enumerate(_METRIC):
        np.multiply(g[first], r, out=flux)
        flux += np.multiply(g[second], s, out=term)
        flux += np.multiply(g[third], t, out=term)
        flux *= h1
        part = along(axis, matrices[axis].T, flux)
        w = part if w is None else np.add(w, part, out=w)
    return w
