"""The calls on which a GEMM is checked."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clgemm_tuner.model.case import Case
from clgemm_tuner.model.number_type import dtype_of, limits
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.view import View

from .blas_call import element_of
from .blas_case import Arrays, BlasCase
from .gemm_call import along_k
from .gemm_epilogue import Epilogue

_GELU_SLOPE = 1.13  # at its steepest
_GELU_ROUNDINGS = 32


@dataclass(frozen=True)
class GemmCase(BlasCase):
    bias_along: str = "m"
    places: tuple[tuple[str, int, int], ...] = ()  # a matrix's name, leading dimension and stride

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        m, n, k, batch = (self.problem.sizes[size] for size in ("m", "n", "k", "batch"))
        a_along_k, b_along_k = along_k(self.problem)
        matrices = {"a": (k, m) if a_along_k else (m, k), "b": (k, n) if b_along_k else (n, k)}
        shapes = {name: (batch, *shape) for name, shape in matrices.items()}
        if self._epilogue.bias:
            shapes["bias"] = (1, m, 1) if self.bias_along == "m" else (1, 1, n)
        return {**shapes, "c": (batch, m, n)}

    @property
    def views(self) -> dict[str, View]:
        placed = {x: View(self.shapes[x], (stride, 1, ld)) for x, ld, stride in self.places}
        return super().views | placed

    @property
    def values(self) -> dict[str, Any]:
        return super().values | ({"bias_inc": 0} if self.bias_along == "n" else {})

    def dtype(self, name: str) -> np.dtype[Any]:
        if name == "bias":
            return dtype_of(self._epilogue.bias)
        element = element_of(self.problem)
        return element.output if name == "c" else element.dtype

    @property
    def terms(self) -> int:
        return self.problem.sizes["k"]

    @property
    def bound(self) -> float:
        element, bound = element_of(self.problem), super().bound
        if self._epilogue.bias and not self.exact:
            bound += 4 * element.roundoff * self.largest
        if self._epilogue.activation == "gelu":
            bound = _GELU_SLOPE * bound + _GELU_ROUNDINGS * element.roundoff
        return bound

    @property
    def relative_bound(self) -> float:
        if self._epilogue.activation != "gelu":
            return super().relative_bound
        element = element_of(self.problem)
        return max(float(limits(element.output).eps), _GELU_ROUNDINGS * element.roundoff)

    def tamer(self, tuned: Problem) -> Iterator[Case]:
        """Also with less of its epilogue."""
        yield from super().tamer(tuned)
        bias, activation = self._epilogue.bias, self._epilogue.activation
        for lesser in (
            Epilogue(bias, "relu"),
            Epilogue(bias),
            Epilogue("", "gelu"),
            Epilogue("", "relu"),
        ):
            if bias and activation:
                other = replace(self, problem=lesser.given_to(self.problem))
                yield from (other, *BlasCase.tamer(other, tuned))

    def results(self, arrays: Arrays) -> Arrays:
        (a_along_k, b_along_k), a, b = along_k(self.problem), arrays["a"], arrays["b"]
        # As Bᵀ Aᵀ, which comes out column-major.
        left, right = b.swapaxes(1, 2) if b_along_k else b, a if a_along_k else a.swapaxes(1, 2)
        product = (left @ right).swapaxes(1, 2)
        product *= self.alpha
        if self.beta:
            product += self.beta * arrays["c"]
        if self._epilogue.bias:
            product += arrays["bias"]
        return {"c": _activated(product, self._epilogue.activation)}

    @property
    def _epilogue(self) -> Epilogue:
        return Epilogue.of(self.problem)


def _activated(x: NDArray[Any], activation: str) -> NDArray[Any]:
    if activation == "gelu":
        with np.errstate(over="ignore"):
            x *= (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x))) / 2
    return np.maximum(x, 0) if activation == "relu" else x


class LoneTermCase(GemmCase):
    """Each result is one product, so a kernel that drops its operands' last digits is caught."""

    @property
    def terms(self) -> int:
        return 1

    def adjust(self, arrays: Arrays) -> None:
        (b,) = arrays["b"] if along_k(self.problem)[1] else arrays["b"].swapaxes(1, 2)
        steps, columns = np.indices(b.shape)
        b[steps != columns * 7 % len(b)] = 0
