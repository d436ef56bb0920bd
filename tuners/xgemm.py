"""The ABC routine: C = alpha op(A) op(B) + beta C, for each of a batch."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from clgemm_tuner.model.case import Case
from clgemm_tuner.model.problem import Problem

from .blas_case import Arrays, BlasCase
from .blas_routine import (
    ALPHA,
    BETA,
    LAYOUT,
    PRECISION,
    TRANS_A,
    TRANS_B,
    BlasRoutine,
    size_flag,
    transposition,
)
from .gemm_call import along_k
from .gemm_direct import Direct
from .gemm_packed import Packed
from .gemm_tiled import Tiled


class GemmCase(BlasCase):
    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        m, n, k, batch = (self.problem.sizes[size] for size in ("m", "n", "k", "batch"))
        a_along_k, b_along_k = along_k(self.problem)
        matrices = {"a": (k, m) if a_along_k else (m, k), "b": (k, n) if b_along_k else (n, k)}
        return {name: (batch, *shape) for name, shape in (matrices | {"c": (m, n)}).items()}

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


class Gemm(BlasRoutine):
    name = "xgemm"
    summary = "matrix times matrix"
    default_fraction = 2048
    problem_flags = (
        PRECISION,
        size_flag("m", 1024, "rows of C"),
        size_flag("n", 1024, "columns of C"),
        size_flag("k", 1024, "terms in each element"),
        LAYOUT,
        TRANS_A,
        TRANS_B,
        size_flag("batch", 1, "products in one call"),
    )
    scalar_flags = (ALPHA, BETA)
    case_type = GemmCase

    def problem(self, **flags: Any) -> Problem:
        stored = super().problem(**flags)
        names = ("trans_a", "trans_b")
        letters = [transposition(flags["precision"], flags[name]) for name in names]
        if flags["layout"] == "row":  # the same memory holds Cᵀ = Bᵀ Aᵀ by columns
            letters.reverse()
        sizes = stored.sizes | {"k": flags["k"], "batch": flags["batch"]}
        return Problem.of(self.name, sizes, stored.options | dict(zip(names, letters, strict=True)))

    def work(self, problem: Problem) -> tuple[int, int]:
        return 0, math.prod(problem.sizes.values())

    def spot_checks(self, problem: Problem) -> Sequence[Case]:
        return [
            self.spot_check(
                problem,
                (m, n, k, batch),
                {"trans_a": trans_a, "trans_b": trans_b},
                beta=beta,
                offset=offset,
                gap=gap,
                conjugated=conjugated,
            )
            for trans_a, trans_b in itertools.product("NT", repeat=2)
            for m, n, k, batch, beta, offset, gap, conjugated in (
                (397, 263, 531, 1, 0, 3, 2, "a"),  # ragged, and larger than any tile
                (260, 132, 76, 3, 3, 4, 8, "b"),  # ragged, but in whole vectors
                (7, 2063, 5, 1, -1, 1, 0, ""),
                (1, 1, 1, 5, 0, 0, 0, ""),
                (5, 3, 0, 1, 3, 0, 1, ""),
            )
        ]


ROUTINES = (Gemm(Packed(), Tiled(), Direct()),)
