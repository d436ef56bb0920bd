"""Expresses a product of matrices in any memory order as one column-major GEMM."""

import functools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from clgemm_tuner.blas.operation import Dtypes, Layout, Operation, Views, conjugates, op
from clgemm_tuner.model.element import (
    ELEMENTS,
    GEMM_ELEMENTS,
    GEMM_INPUT_TYPES,
    Element,
    choose_element,
)
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.interface import ArrayShape
from clgemm_tuner.model.number_type import NUMBER_TYPES, name_of, type_name
from clgemm_tuner.model.problem import Options
from clgemm_tuner.model.view import View

_SCALE_SHAPES = {"scale_a": (-1, "(m, 1)"), "scale_b": (-2, "(n,)")}  # with the axis of length 1
_SWAPPED = {"a": "b", "b": "a", "scale_a": "scale_b", "scale_b": "scale_a"}


class _Gemm(Operation):
    def __init__(self, name: str, fixed: Options, output: str = "c") -> None:
        super().__init__(name, "xgemm", fixed, caller_names={"c": output})
        self.options += ("c_type", "compute_type", "activation")

    def element(self, dtypes: Dtypes, *options: Any) -> Element:
        specs = self.declared.operands
        matrices = {name: dtype for name, dtype in dtypes.items() if not specs[name].broadcast}
        element = _element_of(matrices, self.outputs[-1], *options[2:4])
        if "bias" in dtypes and dtypes["bias"] not in (known := (element.output, element.computed)):
            wanted = " or ".join(dict.fromkeys(map(str, known)))
            raise TypeError(f"bias is {dtypes['bias']}; give it as {wanted}")
        for name in dtypes.keys() & _SCALE_SHAPES:
            if element.accumulator_type.name != "float":
                raise TypeError(f"only sums in float can be scaled; multiply {name} into alpha")
            if dtypes[name] != element.computed:
                raise TypeError(f"{name} is {dtypes[name]}; give it as {element.computed}")
        return element

    def match(
        self, shapes: Mapping[str, ArrayShape], *options: Any
    ) -> tuple[dict[str, int], ArrayShape]:
        for name in shapes.keys() & _SCALE_SHAPES:
            if (1, 1, *shapes[name])[_SCALE_SHAPES[name][0]] != 1:
                right = _SCALE_SHAPES[name][1]
                raise ValueError(f"{name} has the shape {shapes[name]}; give a scalar or {right}")
        return super().match(shapes, *options)

    def type_options(self, dtypes: Dtypes) -> Options:
        return {"bias": name_of(dtypes["bias"]) or ""} if "bias" in dtypes else {}

    def can_address(self, name: str, view: View) -> bool:
        return len(view.shape) < 2 or view.inc == 1 or view.transposed.inc == 1

    def lay_out(self, views: Views, sizes: Mapping[str, int], *options: Any) -> Layout:
        letters, activation = dict(zip("ab", options[:2], strict=True)), options[4]
        if not isinstance(activation, str | None):
            kind = type(activation).__name__
            raise TypeError(f"activation is a {kind}; give 'relu', 'gelu' or 'silu'")
        passed = super().lay_out(views, sizes, *options).views
        views = {
            self.routine_names.get(name, name): op(view, letters.get(name, "N"))
            for name, view in passed.items()
        }
        layouts = (
            _column_major(views, letters, swapped, transposed, activation or "")
            for swapped in (True, False)
            for transposed in ("", "a", "b", "ab")
        )
        best, *others = sorted(filter(None, layouts), key=_rows_and_transposes)
        return replace(best, equivalents=tuple(others))


class _Matmul(_Gemm):
    """As in NumPy, a vector is a row of a or a column of b, and the result lacks that dimension."""

    def match(
        self, shapes: Mapping[str, ArrayShape], *options: Any
    ) -> tuple[dict[str, int], ArrayShape]:
        a, b = shapes["a"], shapes["b"]
        if not (a and b):
            raise ValueError(f"{'b' if a else 'a'} has no dimensions; give a vector or a matrix")
        if a[-1] != (depth := b[-2:][0]):
            raise ValueError(
                f"a has the shape {a} and b has {b}, which do not match; "
                f"give a rows of {depth} elements, or b columns of {a[-1]}"
            )
        matrices = {"a": a if a[1:] else (1, *a), "b": b if b[1:] else (*b, 1)}
        sizes, result = super().match(matrices, *options)
        return sizes, (*result[:-2], *a[-2:-1], *b[1:][-1:])

    def as_declared(self, views: Views) -> Views:
        a, b, out = views["a"], views["b"], views["out"]
        if len(b.shape) == 1:
            b, out = b.with_axis(0), out.with_axis(0)
        if len(a.shape) == 1:
            a, out = a.with_axis(1), out.with_axis(1)
        return {"a": a, "b": b, "out": out}


def _element_of(dtypes: Dtypes, c: str, c_type: Any, compute_type: Any) -> Element:
    """Return the types of a call, whose output has the name `c`."""
    types = {name: name_of(dtype) for name, dtype in dtypes.items()}
    a_type, b_type = types["a"], types["b"]
    outputs = [*dict.fromkeys(x.c_type for x in GEMM_ELEMENTS if x.inputs == (a_type, b_type))]
    if a_type is None or not outputs or types.get(c, outputs[0]) not in outputs:
        if outputs:
            advice = "all the same type" if outputs == [a_type] else f"{c} {' or '.join(outputs)}"
        else:
            names = dict.fromkeys([*(x.a_type for x in ELEMENTS.values()), *GEMM_INPUT_TYPES])
            known = ", ".join(NUMBER_TYPES[name].numpy_name or f"blas.{name}" for name in names)
            advice = f"a and b the same type, one of {known}"
        given = ", ".join(f"{name} is {dtype}" for name, dtype in dtypes.items())
        raise TypeError(f"{given}; give {advice}")
    c_type, compute_type = _read_type("c_type", c_type), _read_type("compute_type", compute_type)
    if c_type and types.get(c, c_type) != c_type:
        raise TypeError(f"{c} is {dtypes[c]}, but c_type is {c_type}; leave c_type out")
    try:
        return choose_element(a_type, types.get(c, c_type), compute_type, b_type)
    except UsageError as error:
        raise TypeError(str(error)) from None


def _read_type(option: str, given: Any) -> str | None:
    try:
        return None if given is None else type_name(given)
    except ValueError as error:
        raise UsageError(f"{option} cannot be {given!r}: give {error}") from None


def _column_major(
    views: Views, letters: Mapping[str, str], swapped: bool, transposed: str, activation: str
) -> Layout | None:
    """Return the call as one column-major problem, or None if its strides do not allow that one.

    With `swapped` the kernel computes Cᵀ = Bᵀ Aᵀ. It transposes the operands in `transposed`.
    """
    renamed = _SWAPPED if swapped else {}
    views = {name: view.transposed if swapped else view for name, view in views.items()}
    c, k = views["c"], views["b" if swapped else "a"].columns
    sizes, options = (
        {"m": c.rows, "n": c.columns, "k": k, "batch": c.batch},
        {"activation": activation},
    )
    for name in transposed:
        views[name] = views[name].transposed
        options[f"trans_{renamed.get(name, name)}"] = "C" if conjugates(letters[name]) else "T"
    for name in views.keys() & _SCALE_SHAPES:  # the kernels take each as a column
        if (called := renamed.get(name, name)) == "scale_b":
            views[name] = views[name].transposed
        options[called] = "vector" if views[name].rows > 1 and views[name].inc else "scalar"
    if any(views[name].inc != 1 for name in "abc"):
        return None
    conjugated = "".join(name for name, letter in letters.items() if conjugates(letter))
    return Layout("xgemm", sizes, options, views, renamed, conjugated)


def _rows_and_transposes(layout: Layout) -> tuple[int, int]:
    """Count the operands that are read as a single row, and then the transposes.

    Fewer of each is better. The kernels cannot use vector loads on a single row.
    """
    rows = sum(layout.views[name].rows == 1 < layout.views[name].columns for name in "abc")
    return rows, sum(name.startswith("trans_") for name in layout.options)


@functools.cache
def gemm_with(*operands: str) -> Operation:
    """Return the GEMM that has these of the optional operands. A call decides their kinds."""
    return _Gemm("gemm", {name: "float" if name == "bias" else "vector" for name in operands})


MATMUL = _Matmul("matmul", {}, "out")
