"""Checks for the CLBlast routines that run with GEMM's parameters.

An override of `Xgemm`, `XgemmDirect` or `GemmRoutine` also changes the routines below. Each pads
its operands and compiles the kernels by itself, so a right GEMM does not prove them right.
CLBlast's convolution has parameters of its own, and is not affected.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clgemm_tuner.model.case import Case
from clgemm_tuner.model.clblast_call import BATCHED, RANK_UPDATES
from clgemm_tuner.model.interface import Intent, Interface, OperandSpec
from clgemm_tuner.model.problem import Problem

from ..abc.cases import GemmCase
from ..common.arguments import K, M, N, element_of
from ..common.case import Arrays, BlasCase

# Each is odd, so that it needs padding. The first two are larger than any tile.
_M, _N, _K = 133, 141, 75
_TRIANGULAR = ("trmm", "trsm")
_HERMITIAN = ("hemm", "herk", "her2k")


@dataclass(frozen=True)
class Level3Case(BlasCase):
    """A call of a symmetric, Hermitian or triangular routine, named by the option `call`.

    Unlike those of GEMM, its options are passed to CLBlast as they are, also for the row layout.
    Where the routine has a side, A is on the left.
    """

    @staticmethod
    def declare(problem: Problem) -> Interface:
        options, call = problem.options, str(problem.options["call"])
        if call in RANK_UPDATES:
            tall = (N, K) if options["trans_a"] == "N" else (K, N)
            shapes = dict.fromkeys("ab" if "2" in call else "a", tall) | {"c": (N, N)}
        else:
            shapes = {"a": (M, M)} | dict.fromkeys("b" if call in _TRIANGULAR else "bc", (M, N))
        order = -1 if options["layout"] == "row" else 1
        *inputs, output = shapes
        return Interface(
            *(OperandSpec(name, shapes[name][::order]) for name in inputs),
            OperandSpec(output, shapes[output][::order], Intent.INOUT),
            scalars=("alpha",) if call in _TRIANGULAR else ("alpha", "beta"),
        )

    def adjust(self, arrays: Arrays) -> None:
        if self._call in _HERMITIAN:
            hermitian = arrays["a" if self._call == "hemm" else "c"]
            np.fill_diagonal(hermitian, hermitian.diagonal().real)
        if self._call == "trsm":
            # A = I + N with N² = 0 has the inverse I - N, so the solution is exact too.
            rows, columns = np.indices(arrays["a"].shape)
            arrays["a"][(rows % 2 == 0) | (columns % 2 == 1)] = 0
            np.fill_diagonal(arrays["a"], 1)

    def results(self, arrays: Arrays) -> Arrays:
        matrices = {name: x.T if self._is_by_rows else x for name, x in arrays.items()}
        is_update = self._call in RANK_UPDATES
        result = self._rank_update(matrices) if is_update else self._product(matrices)
        return {list(arrays)[-1]: result.T if self._is_by_rows else result}

    def _rank_update(self, matrices: Arrays) -> NDArray[Any]:
        a, c = self._op(matrices["a"]), matrices["c"]
        b = self._op(matrices["b"]) if "b" in matrices else a
        update = self.alpha * a @ self._mirrored(b)
        if "b" in matrices:
            update += self._mirrored(update)
        return np.where(self._triangle(np.ones(c.shape, bool)), update + self.beta * c, c)

    def _product(self, matrices: Arrays) -> NDArray[Any]:
        a, b = self._triangle(matrices["a"]), matrices["b"]
        if self._call in _TRIANGULAR:
            a = self._op(a)
        else:
            a = a + self._mirrored(a) - np.diag(a.diagonal())
        if self._call == "trsm":
            a = 2 * np.eye(len(a)) - a
        return np.asarray(self.alpha * a @ b + self.beta * matrices.get("c", 0))

    def _op(self, matrix: NDArray[Any]) -> NDArray[Any]:
        return matrix if self.problem.options["trans_a"] == "N" else self._mirrored(matrix)

    def _mirrored(self, matrix: NDArray[Any]) -> NDArray[Any]:
        return matrix.conj().T if self._call in _HERMITIAN else matrix.T

    def _triangle(self, matrix: NDArray[Any]) -> NDArray[Any]:
        return np.tril(matrix) if self.problem.options["triangle"] == "lower" else np.triu(matrix)

    @property
    def _call(self) -> str:
        return str(self.problem.options["call"])

    @property
    def _is_by_rows(self) -> bool:
        return self.problem.options["layout"] == "row"


def level3_checks(problem: Problem) -> Iterator[Case]:
    """Yield an exact call in each layout for every such routine in the problem's precision."""
    element = element_of(problem)

    def variation(sizes: dict[str, int], **options: str) -> Problem:
        plain = {**problem.options, "trans_a": "N", "trans_b": "N"}
        return Problem.of(problem.routine, sizes, plain | options)

    # HgemmBatched is wrong under any parameters: its kernel reads the half scalars as floats.
    for call in BATCHED[1:] if element.precision == 16 else BATCHED:
        for layout, trans in (("col", "N"), ("row", "T")):
            sizes = {"m": _M, "n": _N, "k": _K, "batch": 2}
            batched = variation(sizes, call=call, layout=layout, trans_a=trans)
            yield GemmCase(batched, -2, 3, exact=True, offset=3, gap=2)

    calls = ["syrk", "syr2k", "symm", "trmm"]
    calls += [] if element.precision == 16 else ["trsm"]  # CLBlast has none for half
    calls += _HERMITIAN if element.is_complex else []
    for call in calls:
        sizes = {"n": _N, "k": _K} if call in RANK_UPDATES else {"m": _M, "n": _N}
        transposed = "C" if call in _HERMITIAN else "T"
        # CLBlast turns the left side by rows into the right side by columns, so both are run.
        for layout, triangle, trans in (("col", "lower", "N"), ("row", "upper", transposed)):
            options = {"layout": layout, "triangle": triangle, "trans_a": trans}
            other = variation(sizes, call=call, **options)
            yield Level3Case(other, -2, 3, exact=True, offset=3, gap=2)
