"""Turns a product of matrices in any order into one column-major problem."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from clgemm_tuner import catalog
from clgemm_tuner.blas.view import View
from clgemm_tuner.model.flag import read_flags
from clgemm_tuner.model.problem import Problem


@dataclass(frozen=True)
class GemmLayout:
    problem: Problem
    values: Mapping[str, int]
    swapped: bool  # the kernel computes Cᵀ = Bᵀ Aᵀ


def result_shape(operands: Mapping[str, Any], trans_a: str, trans_b: str) -> tuple[int, int]:
    """Checks the shapes of `a`, `b` and, if given, `c`."""
    for name, operand in operands.items():
        if operand.ndim != 2:
            raise ValueError(f"{name} has the shape {operand.shape}; give a matrix")
    m, k = operands["a"].shape[:: -1 if is_transposed("trans_a", trans_a) else 1]
    rows_of_b, n = operands["b"].shape[:: -1 if is_transposed("trans_b", trans_b) else 1]
    if k != rows_of_b:
        raise ValueError(f"op(a) is {m} by {k} and op(b) is {rows_of_b} by {n}; they do not match")
    if "c" in operands and operands["c"].shape != (m, n):
        raise ValueError(f"c has the shape {operands['c'].shape}, but the product has {(m, n)}")
    return m, n


def is_transposed(name: str, letter: Any) -> bool:
    if letter not in ("N", "T", "C", "n", "t", "c"):
        raise ValueError(f"{name} cannot be {letter!r}: give 'N', 'T' or 'C'")
    return letter not in ("N", "n")


def lay_out(precision: int, a: View, b: View, c: View, with_product: bool) -> GemmLayout:
    """`a` and `b` are op(A) and op(B). Without the product, the call only scales C."""
    swapped = c.transposed.is_column_major
    if swapped and c.is_column_major:  # a vector: take the reading that transposes less
        swapped = sum(x.transposed.is_column_major - x.is_column_major for x in (a, b)) >= 0
    if swapped:
        a, b, c = b.transposed, a.transposed, c.transposed
    flags: dict[str, Any] = {"precision": precision, "m": c.rows, "n": c.columns}
    values = {"m": c.rows, "n": c.columns, "k": a.columns if with_product else 0}
    flags["k"] = max(values["k"], 1)
    for name, view in (("a", a), ("b", b), ("c", c)):
        if not view.is_column_major:
            flags[f"trans_{name}"], view = "T", view.transposed
        values |= {f"{name}_offset": view.offset, f"{name}_ld": view.ld}
    routine = catalog.routine("xgemm")
    return GemmLayout(routine.problem(**read_flags(routine.problem_flags, flags)), values, swapped)
