"""The operations that pass over a matrix once. They run a row-major matrix as its transpose."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from clgemm_tuner.blas.operation import Layout, Operation, Views, conjugates, op, read_letter
from clgemm_tuner.model.interface import BATCH, Interface
from clgemm_tuner.model.view import View


class GemvOperation(Operation):
    def lay_out(self, views: Views, sizes: Mapping[str, int], *options: Any) -> Layout:
        given = super().lay_out(views, sizes, *options)
        a, letter = given.views["a"], "C" if conjugates(*options) else "T"
        by_columns = replace(given, sizes={"m": a.rows, "n": a.columns}, options={})
        by_rows = replace(given, sizes={"m": a.columns, "n": a.rows}, options={"trans_a": letter})
        return _along_memory(a, by_columns, by_rows)


class GerOperation(Operation):
    def lay_out(self, views: Views, sizes: Mapping[str, int], *options: Any) -> Layout:
        by_columns = super().lay_out(views, sizes, *options)
        by_rows = replace(  # Aᵀ += alpha y xᵀ
            by_columns,
            sizes={"m": sizes["n"], "n": sizes["m"]},
            views={**views, "a": views["a"].transposed},
            renamed={"x": "y", "y": "x"},
        )
        return _along_memory(views["a"], by_columns, by_rows)


class TriangleOperation(Operation):
    """Takes one triangle of the matrix `a`, which is dense, banded or packed."""

    def lay_out(self, views: Views, sizes: Mapping[str, int], *options: Any) -> Layout:
        given, spec = super().lay_out(views, sizes, *options), self.declared.operands["a"]
        if spec.storage.form != "dense" or not views["a"].is_by_rows:
            return given
        flipped = {**given.options, "uplo": "U" if given.options["uplo"] == "L" else "L"}
        if "trans_a" in flipped:  # a conjugation stays, as a kernel argument
            flipped["trans_a"] = "T" if flipped["trans_a"] == "N" else "N"
        by_rows = replace(given, options=flipped, views={**views, "a": views["a"].transposed})
        if spec.storage.structure != "hermitian":
            return by_rows
        if not spec.is_output:  # Aᵀ is conj(A)
            return replace(by_rows, conjugated="a")
        # Aᵀ += alpha conj(y) conj(x)ᴴ + conj(alpha) conj(x) conj(y)ᴴ
        renamed = {"x": "y", "y": "x"} if "y" in views else {}
        return replace(by_rows, conjugated="xy", renamed=renamed)


class _Omatcopy(Operation):
    """Runs the routine `copy` or `transpose`, whichever the memory orders call for."""

    def __init__(self) -> None:
        super().__init__("omatcopy", "copy")
        self.options = ("trans",)

    def interface(self, *options: Any) -> Interface:
        """Return the operands of `copy` with a transpose and a batch, which no problem records."""
        a, b = (replace(x, shape=(BATCH, *x.shape)) for x in self.declared.operands.values())
        return Interface(replace(a, trans=read_letter("trans", *options)), b)

    def lay_out(self, views: Views, sizes: Mapping[str, int], *options: Any) -> Layout:
        def layout(a: View, b: View) -> Layout:
            routine = "copy"
            if a.is_by_rows and 1 not in a.shape[-2:]:
                routine, a = "transpose", a.transposed
            problem = Layout(routine, {"m": a.rows, "n": a.columns}, {}, {"a": a, "b": b})
            conjugated = "a" * conjugates(*options)
            return replace(problem, conjugated=conjugated, extra_sizes={"batch": b.batch})

        a, b = op(views["a"], *options), views["b"]
        return _along_memory(b, layout(a, b), layout(a.transposed, b.transposed))


def _along_memory(matrix: View, by_columns: Layout, by_rows: Layout) -> Layout:
    """Return the layout that follows the matrix's memory. A single row or column has both."""
    best, other = (by_rows, by_columns) if matrix.is_by_rows else (by_columns, by_rows)
    return replace(best, equivalents=(other,)) if 1 in matrix.shape[-2:] else best


OMATCOPY = _Omatcopy()
