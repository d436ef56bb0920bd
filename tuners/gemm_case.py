"""The calls on which a GEMM is checked."""

from typing import Any

import numpy as np

from .blas_call import element_of
from .blas_case import Arrays, BlasCase
from .gemm_call import along_k


class GemmCase(BlasCase):
    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        m, n, k, batch = (self.problem.sizes[size] for size in ("m", "n", "k", "batch"))
        a_along_k, b_along_k = along_k(self.problem)
        matrices = {"a": (k, m) if a_along_k else (m, k), "b": (k, n) if b_along_k else (n, k)}
        return {name: (batch, *shape) for name, shape in (matrices | {"c": (m, n)}).items()}

    def dtype(self, name: str) -> np.dtype[Any]:
        element = element_of(self.problem)
        return element.output if name == "c" else element.dtype

    @property
    def terms(self) -> int:
        return self.problem.sizes["k"]

    def results(self, arrays: Arrays) -> Arrays:
        (a_along_k, b_along_k), a, b = along_k(self.problem), arrays["a"], arrays["b"]
        # As Bᵀ Aᵀ, which comes out column-major.
        left, right = b.swapaxes(1, 2) if b_along_k else b, a if a_along_k else a.swapaxes(1, 2)
        product = (left @ right).swapaxes(1, 2)
        product *= self.alpha
        if self.beta:
            product += self.beta * arrays["c"]
        return {"c": product}


class LoneTermCase(GemmCase):
    """Each result is one product, so a kernel that drops its operands' last digits is caught."""

    @property
    def terms(self) -> int:
        return 1

    def adjust(self, arrays: Arrays) -> None:
        (b,) = arrays["b"] if along_k(self.problem)[1] else arrays["b"].swapaxes(1, 2)
        steps, columns = np.indices(b.shape)
        b[steps != columns * 7 % len(b)] = 0
