"""Turns a product of matrices in any order into one column-major problem."""

from collections.abc import Mapping
from typing import Any

from clgemm_tuner.blas.operation import (
    Layout,
    Operation,
    Shape,
    Views,
    conjugates,
    op,
    operated,
    require_dimensions,
)
from clgemm_tuner.model.view import View


class _Gemm(Operation):
    operands = ("a", "b", "c")
    factors = ("alpha", "beta")
    options = ("trans_a", "trans_b")

    def output_shape(self, shapes: Mapping[str, Shape], *options: Any) -> Shape:
        require_dimensions(shapes, "ab", 2, 3)
        *of_a, m, k = operated(shapes["a"], "trans_a", options[0])
        *of_b, rows_of_b, n = operated(shapes["b"], "trans_b", options[1])
        if k != rows_of_b:
            raise ValueError(
                f"op(a) is {m} by {k} and op(b) is {rows_of_b} by {n}; they do not match"
            )
        if len({*of_a, *of_b} - {1}) > 1:
            raise ValueError(f"a has {of_a[0]} matrices and b has {of_b[0]}; they do not match")
        return (*({*of_a, *of_b} - {1} or {*of_a, *of_b}), m, n)

    def can_address(self, view: View) -> bool:
        return view.inc == 1 or view.transposed.inc == 1

    def lay_out(self, views: Views, vanishes: bool, *options: Any) -> Layout:
        letters = dict(zip("ab", options, strict=True))
        views = {name: op(view, letters.get(name, "N")) for name, view in views.items()}
        by_columns, by_rows = (
            {name: op(view, letter).inc == 1 for name, view in views.items()} for letter in "NT"
        )
        # A vector can be read either way: take the reading that transposes less.
        swapped = by_rows["c"] and (
            not by_columns["c"] or sum(by_rows.values()) >= sum(by_columns.values())
        )
        renamed = {"a": "b", "b": "a"} if swapped else {}  # the kernel computes Cᵀ = Bᵀ Aᵀ
        views = {name: view.transposed if swapped else view for name, view in views.items()}
        c, k = views["c"], views["b" if swapped else "a"].columns
        flags: dict[str, Any] = {"m": c.rows, "n": c.columns, "k": k, "batch": c.batch}
        sizes = flags | {"k": 0 if vanishes else k}
        for name, letter in letters.items():
            if views[name].inc != 1:
                views[name] = views[name].transposed
                flags[f"trans_{renamed.get(name, name)}"] = "C" if conjugates(letter) else "T"
        conjugated = "".join(name for name, letter in letters.items() if conjugates(letter))
        return Layout("xgemm", flags, views, sizes, renamed, conjugated)


GEMM = _Gemm("gemm")
