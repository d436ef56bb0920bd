"""The AXY routines that multiply a symmetric, triangular, banded or packed matrix by a vector."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clgemm_tuner.model.expression import Expression, Integer, evaluator
from clgemm_tuner.model.interface import Intent, Interface, OperandSpec
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.storage import Storage

from ..common.arguments import M, N, element_of, trans_of
from ..common.case import Arrays, BlasCase
from ..common.matrix import matrix_sizes
from .gemv import TERMS
from .product_variants import BandProduct, PanelsProduct, TilesProduct
from .stored_routine import ORDER, SpotChecks, StoredRoutine, band_size, triangle_of

KL, KU = Expression("kl"), Expression("ku")
_ONE_SIDED_SIZES = (ORDER, band_size("k", "diagonals on one side of the main one"))
_ONE_SIDED_CHECKS: SpotChecks = (
    ((77, 21), {"offset": 3, "gap": 2, "step": -2}),
    ((35, 40), {"offset": 1, "inc": -2, "step": 3}),  # wider than the matrix
    ((301, 140), {"offset": 5, "gap": 1}),
    ((530, 2), {}),
    ((9, 0), {}),
)
_LARGE_ONE_SIDED_CHECK = (9001, 130)


def _scaled_product(
    storage: Storage, rows: Integer, terms: Integer, trans: str | None
) -> Interface:
    return Interface(
        OperandSpec("a", (rows, terms), storage=storage, trans=trans, conjugable=True),
        OperandSpec("x", (terms,)),
        OperandSpec("y", (rows,), Intent.INOUT),
        scalars=("alpha", "beta"),
        kernel_sizes={TERMS.name: terms},
        zeroed_without_alpha=TERMS.name,
    )


def _product_in_place(problem: Problem, operation: str) -> Interface:
    storage, trans = triangle_of(problem, operation), trans_of(problem, "a")
    return Interface(
        OperandSpec("a", (N, N), storage=storage, trans=trans, conjugable=True),
        OperandSpec("x", (N,), Intent.INOUT),
    )


class _ProductCase(BlasCase):
    @property
    def terms(self) -> int:
        return self.shapes["x"][0]

    def product(self, a: NDArray[Any], x: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(x @ a if self.interface.operands["a"].is_transposed else a @ x)

    def results(self, arrays: Arrays) -> Arrays:
        product = self.product(arrays["a"], arrays["x"])
        if "y" not in arrays:
            return {"x": product}
        product = self.alpha * product
        return {"y": product + self.beta * arrays["y"] if self.beta else product}


class _BandCase(_ProductCase):
    """It multiplies diagonal by diagonal, since a band's whole matrix may not fit in memory."""

    @property
    def terms(self) -> int:
        return min(super().terms, 2 * self.shapes["a"][0])

    def _as_read(self, name: str, array: NDArray[Any]) -> NDArray[Any]:
        widened = array.astype(element_of(self.problem).computed, copy=False)
        return widened.conj() if name in self.conjugated else widened

    def product(self, a: NDArray[Any], x: NDArray[Any]) -> NDArray[Any]:
        spec, value = self.interface.operands["a"], evaluator(self.problem.sizes)
        (m, n), (below, above) = map(value, spec.stored_shape), map(value, spec.storage.bands)
        structure, product = spec.storage.structure, np.zeros(value(spec.shape[0]), a.dtype)
        for lower in range(-min(above, n - 1), min(below, m - 1) + 1):
            columns = slice(max(-lower, 0), min(n, m - lower))
            rows = slice(columns.start + lower, columns.stop + lower)
            diagonal = a[above + lower, columns]
            if not lower:
                diagonal = diagonal.real if structure == "hermitian" else diagonal
                diagonal = np.ones(1, a.dtype) if spec.storage.diag == "U" else diagonal
            if not spec.is_transposed:
                product[rows] += diagonal * x[columns]
            if spec.is_transposed or (lower and structure in ("symmetric", "hermitian")):
                mirrored = diagonal.conj() if structure == "hermitian" else diagonal
                product[columns] += mirrored * x[rows]
        return product


class SymvCase(_ProductCase):
    @staticmethod
    def declare(problem: Problem) -> Interface:
        return _scaled_product(triangle_of(problem, "symv"), N, N, None)


class SbmvCase(_BandCase):
    @staticmethod
    def declare(problem: Problem) -> Interface:
        return _scaled_product(triangle_of(problem, "sbmv"), N, N, None)


class GbmvCase(_BandCase):
    @staticmethod
    def declare(problem: Problem) -> Interface:
        trans = trans_of(problem, "a")
        rows, terms = (M, N) if trans == "N" else (N, M)
        return _scaled_product(Storage(form="banded", bands=(KL, KU)), rows, terms, trans)


class TrmvCase(_ProductCase):
    is_repeatable = False

    @staticmethod
    def declare(problem: Problem) -> Interface:
        return _product_in_place(problem, "trmv")


class TbmvCase(_BandCase):
    is_repeatable = False

    @staticmethod
    def declare(problem: Problem) -> Interface:
        return _product_in_place(problem, "tbmv")


class Symv(StoredRoutine):
    name = "xsymv"
    summary = "symmetric matrix times vector"
    sizes = (ORDER,)
    case_type = SymvCase
    operations = ("symv", "hemv", "spmv", "hpmv")


class Trmv(StoredRoutine):
    name = "xtrmv"
    summary = "triangular matrix times vector"
    sizes = (ORDER,)
    case_type = TrmvCase
    operations = ("trmv", "tpmv")


class Sbmv(StoredRoutine):
    name = "xsbmv"
    summary = "symmetric band times vector"
    sizes = _ONE_SIDED_SIZES
    case_type = SbmvCase
    operations = ("sbmv", "hbmv")
    checks, large_check = _ONE_SIDED_CHECKS, _LARGE_ONE_SIDED_CHECK


class Tbmv(StoredRoutine):
    name = "xtbmv"
    summary = "triangular band times vector"
    sizes = _ONE_SIDED_SIZES
    case_type = TbmvCase
    checks, large_check = _ONE_SIDED_CHECKS, _LARGE_ONE_SIDED_CHECK


class Gbmv(StoredRoutine):
    name = "xgbmv"
    summary = "general band times vector"
    sizes = (
        *matrix_sizes(2048),
        band_size("kl", "diagonals below the main one"),
        band_size("ku", "diagonals above the main one"),
    )
    case_type = GbmvCase
    checks = (
        ((77, 59, 21, 5), {"offset": 3, "gap": 2, "step": -2}),
        ((19, 45, 30, 7), {"offset": 1, "inc": -2, "step": 3}),  # some columns are empty
        ((301, 330, 0, 140), {"offset": 5, "gap": 1}),
        ((530, 100, 1, 1), {}),  # most rows are empty
        ((9, 9, 0, 0), {}),
    )
    large_check = (9001, 8800, 40, 99)

    def to_column_major(self, sizes: dict[str, int], options: dict[str, Any]) -> None:
        super().to_column_major(sizes, options)
        sizes["kl"], sizes["ku"] = sizes["ku"], sizes["kl"]


ROUTINES = (
    Gbmv(PanelsProduct(GbmvCase.declare), BandProduct(GbmvCase.declare)),
    Symv(PanelsProduct(SymvCase.declare), TilesProduct(SymvCase.declare)),
    Sbmv(PanelsProduct(SbmvCase.declare), BandProduct(SbmvCase.declare)),
    Trmv(PanelsProduct(TrmvCase.declare), TilesProduct(TrmvCase.declare)),
    Tbmv(PanelsProduct(TbmvCase.declare), BandProduct(TbmvCase.declare)),
)
