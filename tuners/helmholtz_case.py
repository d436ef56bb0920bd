"""Calls of the Helmholtz operator, with their NumPy results."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .blas_call import element_of
from .blas_case import Arrays, BlasCase
from .helmholtz_form import Form

USUAL_COPIES = 8
_METRIC = (("g11", "g12", "g13"), ("g12", "g22", "g23"), ("g13", "g23", "g33"))
_ROUNDINGS_AT_A_POINT = 8


@dataclass(frozen=True)
class HelmholtzCase(BlasCase):
    """Its three matrices are random, and so neither alike nor symmetric. `step` is that of ind."""

    copies: int = USUAL_COPIES  # of a compressed geometry
    lost: bool = False  # whether the first and the last index lie outside the geometry

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        form, elements = Form.of(self.problem), self.problem.sizes["elements"]
        shapes: dict[str, tuple[int, ...]] = dict.fromkeys(form.matrices, (form.lx, form.lx))
        shapes |= {"ind": (elements,)} if form.compressed else {}
        for name in form.inputs + form.outputs:
            is_shared = form.compressed and name in form.geometry
            shapes[name] = ((self.copies if is_shared else elements) * form.points,)
        return shapes

    @property
    def views(self) -> dict[str, Any]:
        views = super().views
        for name in (form := Form.of(self.problem)).inputs + form.outputs:
            views[name] = views[name]._replace(strides=(1,), offset=self.offset)
        return views

    @property
    def values(self) -> dict[str, Any]:
        return super().values | {"g_copies": self.copies}

    @property
    def description(self) -> str:
        named = {**self.problem.to_json(), "offset": self.offset, "bad_indices": int(self.lost)}
        return " ".join(f"{name}={value}" for name, value in named.items())

    @property
    def bound(self) -> float:
        """A result sums 9 lx² products, none of them above 1."""
        if self.exact:
            return 0.0
        lx = Form.of(self.problem).lx
        roundings = 4 * lx + _ROUNDINGS_AT_A_POINT
        return 2 * math.sqrt(roundings) * element_of(self.problem).roundoff * (9 * lx**2 + 1)

    def dtype(self, name: str) -> np.dtype[Any]:
        return np.dtype(np.int32) if name == "ind" else super().dtype(name)

    def adjust(self, arrays: Arrays) -> None:
        form = Form.of(self.problem)
        for name in form.outputs:
            arrays[name][...] = np.nan
        if form.compressed:
            ind = arrays["ind"]
            ind[...] = np.random.default_rng(1).integers(self.copies, size=len(ind)) + 1
            if self.lost:
                ind[0], ind[-1] = 0, self.copies + 1

    def results(self, arrays: Arrays) -> Arrays:
        form = Form.of(self.problem)
        matrices = [np.ascontiguousarray(arrays[name]) for name in form.matrices]
        given = {name: arrays[name].reshape(-1, *[form.lx] * 3) for name in form.inputs}
        if form.compressed:
            copy = arrays["ind"].astype(int) - 1
            given |= {name: given[name].take(copy, axis=0, mode="clip") for name in form.geometry}
            is_lost = (copy < 0) | (copy >= self.copies)
            given["h1"] = np.where(is_lost[:, None, None, None], np.nan, given["h1"])
        results = {}
        for field, output in enumerate(form.outputs):
            u = given[f"u{field}"]
            derivatives = [_along(axis, matrix, u) for axis, matrix in enumerate(matrices)]
            w = given["h2"] * given["mass"] * u if form.mass else np.zeros_like(u)
            for axis, row in enumerate(_METRIC):
                flux = sum(given[name] * one for name, one in zip(row, derivatives, strict=True))
                w += _along(axis, matrices[axis].T, given["h1"] * flux)
            results[output] = w.ravel()
        return results


def _along(axis: int, matrix: NDArray[Any], field: NDArray[Any]) -> NDArray[Any]:
    """Multiplies each line along x, y or z by the matrix."""
    lx = len(matrix)
    product = matrix @ field.reshape(-1, lx, lx**axis) if axis else field.reshape(-1, lx) @ matrix.T
    return np.reshape(product, field.shape)
