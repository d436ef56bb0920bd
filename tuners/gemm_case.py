"""GEMM calls with their NumPy results and error bounds."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clgemm_tuner.model.case import Case, Operand
from clgemm_tuner.model.plan import digest
from clgemm_tuner.model.problem import Problem

from .gemm_call import along_k, element_of, stored_shapes

_DATA_VERSION = 1  # raise it when the data or the bound changes, to retire recorded trials
SMALLEST_PRODUCT = 0.25


@dataclass(frozen=True)
class GemmCase(Case):
    """Random elements of magnitude 0.5 to 1, so that no term is too small to be missed.

    With `exact` they are ±1 and ±2: every sum is then exact, in any order.
    """

    problem: Problem
    alpha: float
    beta: float
    exact: bool = False
    offset: int = 0  # elements before each operand
    gap: int = 0  # and between its columns

    @property
    def key(self) -> str:
        return digest(self, _DATA_VERSION)

    @property
    def values(self) -> Mapping[str, Any]:
        values: dict[str, Any] = {**self.problem.sizes, "alpha": self.alpha, "beta": self.beta}
        for name, (rows, _) in stored_shapes(self.problem).items():
            values |= {f"{name}_offset": self.offset, f"{name}_ld": max(rows, 1) + self.gap}
        return values

    @property
    def buffer_bytes(self) -> tuple[int, ...]:
        return tuple(self._length(name) * element_of(self.problem).size for name in "abc")

    @property
    def description(self) -> str:
        return " ".join(
            f"{name}={value}" for name, value in {**self.problem.options, **self.values}.items()
        )

    @property
    def bound(self) -> float:
        """How far a right element can lie from NumPy's, since both are rounded.

        A chain of r roundings errs by at most r units of the sum of magnitudes. On data with
        random signs, 4 √r units hold too, by a wide margin.
        """
        if self.exact:
            return 0.0
        k = self.problem.sizes["k"]
        units = min(k + 2, 4 * math.sqrt(k + 2))
        magnitudes = abs(self.alpha) * k + abs(self.beta)
        return 2 * units * element_of(self.problem).roundoff * magnitudes

    def operands(self) -> dict[str, Operand]:
        random = np.random.default_rng(0)
        dtype = element_of(self.problem).dtype
        # NaN between the columns of an input spoils any result that reads it.
        buffers = {name: np.full(self._length(name), np.nan, dtype) for name in "abc"}
        a, b, c = (self._matrix(name, buffers[name]) for name in "abc")
        for matrix in (a, b, c) if self.beta else (a, b):
            matrix.T[...] = self._draw(random, matrix.T.shape, dtype)
        a_along_k, b_along_k = along_k(self.problem)
        product = ((b.T if b_along_k else b) @ (a if a_along_k else a.T)).T
        product *= self.alpha
        if self.beta:
            product += self.beta * c
        # A stray update of NaN would stay NaN, and go unseen.
        expected = np.full_like(buffers["c"], -12345)
        self._matrix("c", expected)[...] = c
        initial = expected.copy()
        self._matrix("c", expected)[...] = product
        return {
            "a": Operand(buffers["a"], read_only=True),
            "b": Operand(buffers["b"], read_only=True),
            "c": Operand(initial, expected, atol=self.bound),
        }

    def _length(self, name: str) -> int:
        columns = stored_shapes(self.problem)[name][1]
        return max(self.offset + int(self.values[f"{name}_ld"]) * columns, 1)

    def _matrix(self, name: str, buffer: NDArray[Any]) -> NDArray[Any]:
        (rows, columns), ld = stored_shapes(self.problem)[name], self.values[f"{name}_ld"]
        return buffer[self.offset :][: columns * ld].reshape(columns, ld)[:, :rows].T

    def _draw(
        self, random: np.random.Generator, shape: tuple[int, ...], dtype: np.dtype[Any]
    ) -> NDArray[Any]:
        if self.exact:
            return np.array([-2, -1, 1, 2], dtype)[random.integers(4, size=shape, dtype=np.uint8)]
        drawn: NDArray[Any] = random.random(shape, dtype=dtype)
        drawn -= 0.5
        drawn += np.copysign(dtype.type(0.5), drawn)
        return drawn
