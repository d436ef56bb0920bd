"""What the operands of the Helmholtz operator must be, and how they become a problem."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from clgemm_tuner.blas.operation import Layout, Operation, Shape, Views
from clgemm_tuner.model.element import ELEMENTS, Element
from clgemm_tuner.model.view import View

GEOMETRY = ("g11", "g22", "g33", "g12", "g13", "g23")
_MATRICES = ("dx", "dy", "dz")


class Helmholtz(Operation):
    reads_output = False

    def __init__(self, is_vector: bool, is_compressed: bool, has_mass: bool) -> None:
        super().__init__("helmholtz")
        self._form = {"vector": is_vector, "compressed": is_compressed, "mass": has_mass}
        suffixes = "012" if is_vector else [""]
        fields, outputs = ([name + suffix for suffix in suffixes] for name in ("u", "out"))
        extras = ("h2", "mass") * has_mass + ("ind",) * is_compressed
        self.operands = (*fields, *_MATRICES, "h1", *GEOMETRY, *extras, *outputs)
        self.outputs = len(outputs)

    def element(self, dtypes: Mapping[str, np.dtype[Any]], *options: Any) -> Element:
        field = self.operands[0]
        known = (ELEMENTS[32], ELEMENTS[64])
        element = next((one for one in known if one.dtype == dtypes[field]), None)
        if element is None:
            raise TypeError(f"{field} is {dtypes[field]}; give float32 or float64")
        for name, dtype in dtypes.items():
            if name == "ind" and dtype != np.int32:
                raise TypeError(f"ind is {dtype}; give int32")
            if name != "ind" and dtype != element.dtype:
                raise TypeError(f"{name} is {dtype} and {field} is {element.dtype}; give one type")
        return element

    def output_shape(self, shapes: Mapping[str, Shape], *options: Any) -> Shape:
        field = self.operands[0]
        shape = shapes[field]
        if len(shape) != 4 or len(set(shape[1:])) != 1:
            hint = ", or a tuple of three such fields" * (len(shape) == 5)
            raise ValueError(f"{field} has the shape {shape}; give (elements, lx, lx, lx){hint}")
        elements, lx = shape[:2]
        wanted: dict[str, Shape] = {"ind": (elements,), **dict.fromkeys(_MATRICES, (lx, lx))}
        if self._form["compressed"]:
            copies = shapes[GEOMETRY[0]][:1] or (1,)
            wanted |= dict.fromkeys(GEOMETRY, (*copies, lx, lx, lx))
            if elements and copies == (0,):
                raise ValueError("g holds no copy of the geometry; give at least one")
        for name, given in shapes.items():
            if given != (right := wanted.get(name, shape)):
                is_short = name in GEOMETRY and "ind" not in shapes and given[1:] == right[1:]
                hint = ", or say in ind which copy each element reads" * is_short
                raise ValueError(
                    f"{name} has the shape {given} and {field} has {shape}; give it {right}{hint}"
                )
        return shape

    def wrong_value(self, operands: Mapping[str, Any]) -> str | None:
        ind, copies = operands.get("ind"), operands[GEOMETRY[0]].shape[0]
        if isinstance(ind, np.ndarray) and (bad := np.flatnonzero((ind < 1) | (ind > copies))).size:
            return (
                f"ind[{bad[0]}] is {ind[bad[0]]}, which lies outside the geometry; "
                f"ind counts from 1, so give 1 to {copies}"
            )
        return None

    def can_address(self, view: View) -> bool:
        steps = zip(view.shape, view.strides, View.dense(view.shape, "C").strides, strict=True)
        return len(view.shape) < 4 or all(size <= 1 or its == dense for size, its, dense in steps)

    def lay_out(self, views: Views, vanishes: bool, *options: Any) -> Layout:
        elements, lx = views[self.operands[0]].shape[:2]
        flags = {"elements": elements, "lx": lx, **self._form}
        sizes = {"elements": elements, "g_copies": views[GEOMETRY[0]].shape[0]}
        return Layout("helmholtz", flags, views, sizes, renamed={"u": "u0", "out": "out0"})
