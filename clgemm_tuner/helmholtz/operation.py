"""Checks the operands of the Helmholtz operator, and expresses a call as a problem."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from clgemm_tuner.blas.operation import Dtypes, Layout, Operation, Views
from clgemm_tuner.model.element import Element
from clgemm_tuner.model.interface import ArrayShape, Interface
from clgemm_tuner.model.number_type import dtype_of

GEOMETRY = ("g11", "g22", "g33", "g12", "g13", "g23")


class HelmholtzOperation(Operation):
    def __init__(self, is_vector: bool, is_compressed: bool, has_mass: bool) -> None:
        form = {"vector": is_vector, "compressed": is_compressed, "mass": has_mass}
        fixed = {name: int(x) for name, x in form.items()}
        names = {} if is_vector else {"u0": "u", "out0": "out"}
        super().__init__("helmholtz", "helmholtz", fixed, caller_names=names)
        specs = list(self.declared.operands.values())
        # This is the order of `apply`: the fields first, and ind as the last input.
        specs.sort(key=lambda x: (x.is_output, x.name == "ind", not x.name.startswith("u")))
        self.declared = Interface(*specs)
        self.operands = tuple(self.declared.operands)

    def interface(self, *options: Any) -> Interface:
        return self.declared

    def element(self, dtypes: Dtypes, *options: Any) -> Element:
        field, known = self.operands[0], [dtype_of(name) for name in self.routine.types]
        if dtypes[field] not in known:
            raise TypeError(f"{field} is {dtypes[field]}; give {' or '.join(map(str, known))}")
        for name, dtype in dtypes.items():  # a list of all twenty would hide the wrong one
            if name != "ind" and dtype != dtypes[field]:
                raise TypeError(f"{name} is {dtype} and {field} is {dtypes[field]}; give one type")
        return super().element(dtypes, *options)

    def match(
        self, shapes: Mapping[str, ArrayShape], *options: Any
    ) -> tuple[dict[str, int], ArrayShape]:
        """Add advice for the two most likely mistakes, and refuse an empty geometry."""
        field, geometry = shapes[self.operands[0]], shapes[GEOMETRY[0]]
        try:
            sizes, result = super().match(shapes, *options)
        except ValueError as error:
            if len(field) == 5:
                raise ValueError(f"{error}, or a tuple of three such fields") from None
            if (
                str(error).startswith(GEOMETRY)
                and "ind" not in shapes
                and geometry[1:] == field[1:]
            ):
                raise ValueError(f"{error}, or say in ind which copy each element reads") from None
            raise
        if sizes["elements"] and not geometry[0]:
            raise ValueError("g holds no copy of the geometry; give at least one")
        return sizes, result

    def wrong_value(self, operands: Mapping[str, Any]) -> str | None:
        ind, copies = operands.get("ind"), operands[GEOMETRY[0]].shape[0]
        if isinstance(ind, np.ndarray) and (bad := np.flatnonzero((ind < 1) | (ind > copies))).size:
            return (
                f"ind[{bad[0]}] is {ind[bad[0]]}, which lies outside the geometry; "
                f"ind counts from 1, so give 1 to {copies}"
            )
        return None

    def lay_out(self, views: Views, sizes: Mapping[str, int], *options: Any) -> Layout:
        layout = super().lay_out(views, {"elements": sizes["elements"]})
        return replace(
            layout,
            options={**layout.options, "lx": sizes["lx"]},
            extra_sizes={"g_copies": views[GEOMETRY[0]].shape[0]},
        )
