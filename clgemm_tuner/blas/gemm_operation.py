"""Turns a product of matrices in any order into one column-major problem."""

from collections.abc import Mapping
from typing import Any

import numpy as np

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
from clgemm_tuner.model.element import ELEMENTS, GEMM_ELEMENTS, Element, choose_element
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import Flag
from clgemm_tuner.model.number_type import name_of, type_name
from clgemm_tuner.model.view import View


class _Gemm(Operation):
    operands: tuple[str, ...] = ("a", "b", "c")
    factors = ("alpha", "beta")
    options = ("trans_a", "trans_b", "c_type", "compute_type", "activation")

    def element(self, dtypes: Mapping[str, np.dtype[Any]], *options: Any) -> Element:
        types = {name: name_of(dtype) for name, dtype in dtypes.items()}
        given = ", ".join(f"{name} is {dtype}" for name, dtype in dtypes.items())
        a_type = types["a"]
        takers = [one for one in GEMM_ELEMENTS if one.a_type == a_type == types["b"]]
        if a_type is None or not takers:
            plain = (str(one.dtype) for one in ELEMENTS.values())
            known = ", ".join([*plain, "bfloat16", "int8", "blas.complex_int8"])
            raise TypeError(f"{given}; give a and b the same type, one of {known}")
        outputs = dict.fromkeys(one.c_type for one in takers)
        if "c" in types and types["c"] not in outputs:
            mend = "all the same type" if [*outputs] == [a_type] else f"c {' or '.join(outputs)}"
            raise TypeError(f"{given}; give {mend}")
        c_type, compute_type = (
            Flag(name, None, type_name, "").read(value)
            for name, value in zip(self.options[2:4], options[2:4], strict=True)
        )
        if c_type and types.get("c", c_type) != c_type:
            raise TypeError(f"c is {dtypes['c']}, but c_type is {c_type}; leave c_type out")
        try:
            return choose_element(a_type, types.get("c", c_type), compute_type)
        except UsageError as error:
            raise TypeError(str(error)) from None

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
        letters = dict(zip("ab", options[:2], strict=True))
        views = {name: op(view, letters.get(name, "N")) for name, view in views.items()}
        by_columns, by_rows = (
            {name: op(views[name], letter).inc == 1 for name in "abc"} for letter in "NT"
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
        flags["activation"] = options[4] or "none"
        for name, letter in letters.items():
            if views[name].inc != 1:
                views[name] = views[name].transposed
                flags[f"trans_{renamed.get(name, name)}"] = "C" if conjugates(letter) else "T"
        conjugated = "".join(name for name, letter in letters.items() if conjugates(letter))
        return Layout("xgemm", flags, views, sizes, renamed, conjugated)


class _GemmWithBias(_Gemm):
    operands = ("a", "b", "bias", "c")
    broadcast = ("bias",)

    def element(self, dtypes: Mapping[str, np.dtype[Any]], *options: Any) -> Element:
        element = super().element({x: one for x, one in dtypes.items() if x != "bias"}, *options)
        if dtypes["bias"] not in (known := (element.output, element.computed)):
            wanted = " or ".join(dict.fromkeys(map(str, known)))
            raise TypeError(f"bias is {dtypes['bias']}; give it as {wanted}")
        return element

    def type_flags(self, dtypes: Mapping[str, np.dtype[Any]]) -> dict[str, Any]:
        return {"bias": name_of(dtypes["bias"])}

    def output_shape(self, shapes: Mapping[str, Shape], *options: Any) -> Shape:
        shape, bias = super().output_shape(shapes, *options), shapes["bias"]
        pairs = zip(reversed(bias), reversed(shape), strict=False)
        if len(bias) > len(shape) or any(own not in (1, size) for own, size in pairs):
            m, n = shape[-2:]
            raise ValueError(
                f"bias has the shape {bias}, which does not broadcast to the result's, {shape}; "
                f"give ({n},) for each column or ({m}, 1) for each row"
            )
        return shape

    def can_address(self, view: View) -> bool:
        return len(view.shape) < 2 or super().can_address(view)

    def lay_out(self, views: Views, vanishes: bool, *options: Any) -> Layout:
        return super().lay_out(
            {**views, "bias": views["bias"].broadcast(views["c"].shape)}, vanishes, *options
        )


GEMM, GEMM_WITH_BIAS = _Gemm("gemm"), _GemmWithBias("gemm")
