"""The routines on vectors alone, which run the winners of `xaxpy` and `xdot`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from clgemm_tuner.blas.operation import Layout, Operation, Shape, Views, require_dimensions
from clgemm_tuner.model.element import Element


def _common_shape(shapes: Mapping[str, Shape]) -> Shape:
    require_dimensions(shapes, "".join(shapes), 1)
    if shapes.get("y", shapes["x"]) != shapes["x"]:
        lengths = f"x has {shapes['x'][0]} elements and y has {shapes['y'][0]}"
        raise ValueError(f"{lengths}; they do not match")
    return shapes["x"]


class _Elementwise(Operation):
    can_make_output = False
    takes_one_vector_twice = True

    def __init__(self, name: str, operands: str, *factors: str, outputs: int = 1) -> None:
        super().__init__(name)
        self.operands, self.factors, self.outputs = tuple(operands), factors, outputs
        self.reads_output = name != "copy"

    def output_shape(self, shapes: Mapping[str, Shape], *options: Any) -> Shape:
        return _common_shape(shapes)

    def lay_out(self, views: Views, vanishes: bool, *options: Any) -> Layout:
        sizes, form = {"n": views["x"].size}, {"operation": self.name}
        idle = vanishes and self.name == "axpy"  # whereas scal multiplies, and so keeps NaN
        return Layout("xaxpy", sizes, views, sizes, form=form, changes_nothing=idle)


class _Reduction(Operation):
    reads_output = False

    def __init__(self, name: str, inputs: str, kernel: str = "", conjugated: str = "") -> None:
        super().__init__(name)
        self.operands, self._kernel, self._conjugated = (
            (*inputs, "result"),
            kernel or name,
            conjugated,
        )

    def output_shape(self, shapes: Mapping[str, Shape], *options: Any) -> Shape:
        _common_shape(shapes)
        return ()

    def output_dtype(self, element: Element) -> np.dtype[Any]:
        dtypes = {"dot": element.dtype, "iamax": np.dtype(np.int64)}
        return dtypes.get(self._kernel, element.part_dtype)

    def lay_out(self, views: Views, vanishes: bool, *options: Any) -> Layout:
        sizes, form = {"n": views["x"].size}, {"operation": self._kernel}
        return Layout("xdot", sizes, views, sizes, conjugated=self._conjugated, form=form)


AXPY = _Elementwise("axpy", "xy", "alpha")
SCAL = _Elementwise("scal", "x", "alpha")
COPY = _Elementwise("copy", "xy")
SWAP = _Elementwise("swap", "xy", outputs=2)
DOT = _Reduction("dot", "xy")
DOTC = _Reduction("dotc", "xy", kernel="dot", conjugated="x")
NRM2, ASUM, IAMAX = (_Reduction(name, "x") for name in ("nrm2", "asum", "iamax"))
