"""The spectral-element Helmholtz operator, which tunes itself at its first call."""

import functools
from collections.abc import Sequence
from typing import Any

from clgemm_tuner.blas.launcher import Launcher, launcher
from clgemm_tuner.helmholtz.operation import GEOMETRY, HelmholtzOperation

__all__ = ["apply"]
_GEOMETRY_IN_WORDS = f"({', '.join(GEOMETRY)})"
_SEVERAL = (tuple, list)


def apply(
    u: Any,
    dx: Any,
    dy: Any,
    dz: Any,
    h1: Any,
    g: Sequence[Any],
    h2: Any = None,
    mass: Any = None,
    ind: Any = None,
    out: Any = None,
    *,
    queue: Any = None,
    wait_for: Sequence[Any] | None = None,
) -> Any:
    """Return `out = Dᵀ (h1 G) D u + h2 * mass * u` for each element.

    The result is a new array if `out` is not given. `u`, `h1`, `h2` and `mass` have the shape
    (elements, lx, lx, lx), with x last, and `dx[i, l]` is Dx(i, l). `u` and `out` may be tuples of
    three fields. `g` is (g11, g22, g33, g12, g13, g23). If `ind` gives an int32 for each element,
    the arrays of `g` hold shared copies of the geometry, and element e reads copy `ind[e] - 1`.

    Operands, `queue` and `wait_for` work as in `blas`. If the database has no exact entry for a
    problem, its first call blocks for some seconds, to time the kernels and store the winner.
    """
    if (h2 is None) != (mass is None):
        raise ValueError("the mass term needs both h2 and mass; give both, or neither")
    if is_vector := isinstance(u, _SEVERAL):
        fields = _several("u", u, 3, "three fields")
        outputs = (
            (None,) * 3 if out is None else (*_several("out", out, 3, "three arrays, as u is"),)
        )
    else:
        fields, outputs = (u,), (out,)
    geometry = _several("g", g, len(GEOMETRY), _GEOMETRY_IN_WORDS)
    masses, indices = () if mass is None else (h2, mass), () if ind is None else (ind,)
    inputs = (*fields, dx, dy, dz, h1, *geometry, *masses, *indices)
    operator = _launcher(is_vector, ind is not None, mass is not None)
    return operator.launch(inputs, outputs, (), (), queue, wait_for)


def _several(name: str, given: Any, count: int, wanted: str) -> Sequence[Any]:
    """Return the `count` arrays of a tuple, or of one array with a leading axis of that length."""
    if isinstance(given, _SEVERAL):
        if len(given) != count:
            raise ValueError(f"{name} has {len(given)} parts; give {wanted}")
        if given[-1] is None:  # as an output, it would ask for new arrays
            raise TypeError(f"a part of {name} is None; give {wanted}")
        return given
    shape = getattr(given, "shape", None)
    if shape is None:
        raise TypeError(f"{name} is a {type(given).__name__}; give a tuple of {wanted}")
    if len(shape) != 5 or shape[0] != count:
        raise ValueError(f"{name} is one array of the shape {shape}; give a tuple of {wanted}")
    return tuple(given[part] for part in range(count))


@functools.cache
def _launcher(is_vector: bool, is_compressed: bool, has_mass: bool) -> Launcher:
    return launcher(HelmholtzOperation(is_vector, is_compressed, has_mass))
