"""The routines that pass over a matrix once. One that lies by rows is taken as its transpose."""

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


class _Gemv(Operation):
    operands = ("a", "x", "y")
    factors = ("alpha", "beta")
    options = ("trans",)

    def output_shape(self, shapes: Mapping[str, Shape], *options: Any) -> Shape:
        require_dimensions(shapes, "a", 2)
        require_dimensions(shapes, "x", 1)
        (rows, terms), (length,) = operated(shapes["a"], "trans", *options), shapes["x"]
        if terms != length:
            raise ValueError(
                f"op(a) is {rows} by {terms} and x has {length} elements; they do not match"
            )
        return (rows,)

    def lay_out(self, views: Views, vanishes: bool, *options: Any) -> Layout:
        a, conjugate = op(views["a"], *options), conjugates(*options)
        flags: dict[str, Any] = {"m": a.rows, "n": a.columns}
        if a.is_by_rows:
            flags = {"m": a.columns, "n": a.rows, "trans_a": "C" if conjugate else "T"}
        sizes = {"rows": a.rows, "terms": 0 if vanishes else a.columns}
        return Layout("xgemv", flags, {**views, "a": a}, sizes, conjugated="a" * conjugate)


class _Ger(Operation):
    operands = ("x", "y", "a")
    factors = ("alpha",)
    can_make_output = False

    def __init__(self, name: str, conjugated: str = "") -> None:
        super().__init__(name)
        self._conjugated = conjugated

    def output_shape(self, shapes: Mapping[str, Shape], *options: Any) -> Shape:
        require_dimensions(shapes, "xy", 1)
        return shapes["x"] + shapes["y"]

    def lay_out(self, views: Views, vanishes: bool, *options: Any) -> Layout:
        a, renamed = views["a"], {}
        if a.is_by_rows:
            a, renamed = a.transposed, {"x": "y", "y": "x"}
        sizes, views = {"m": a.rows, "n": a.columns}, {**views, "a": a}
        conjugated = self._conjugated
        return Layout("xger", sizes, views, sizes, renamed, conjugated, changes_nothing=vanishes)


class _Omatcopy(Operation):
    operands = ("a", "b")
    factors = ("alpha",)
    options = ("trans",)
    reads_output = False

    def output_shape(self, shapes: Mapping[str, Shape], *options: Any) -> Shape:
        require_dimensions(shapes, "a", 2, 3)
        return operated(shapes["a"], "trans", *options)

    def lay_out(self, views: Views, vanishes: bool, *options: Any) -> Layout:
        routine, a, b = "copy", op(views["a"], *options), views["b"]
        if b.is_by_rows:
            a, b = a.transposed, b.transposed
        if a.is_by_rows:
            routine, a = "transpose", a.transposed
        sizes = {"m": b.rows, "n": b.columns, "batch": b.batch}
        sizes |= {"inside_m": 0 if vanishes else b.rows, "inside_n": b.columns}
        flags, conjugated = {"m": a.rows, "n": a.columns}, "a" * conjugates(*options)
        return Layout(routine, flags, {"a": a, "b": b}, sizes, conjugated=conjugated)


GEMV, GER, GERC, OMATCOPY = _Gemv("gemv"), _Ger("ger"), _Ger("gerc", "y"), _Omatcopy("omatcopy")
