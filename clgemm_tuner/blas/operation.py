"""Connects a public function, such as `blas.nrm2`, to the tuned routine whose kernels it runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any

import numpy as np

from clgemm_tuner import catalog
from clgemm_tuner.blas.operands import common_element
from clgemm_tuner.model.element import Element
from clgemm_tuner.model.interface import ArrayShape, Interface
from clgemm_tuner.model.problem import Options
from clgemm_tuner.model.view import View

Views = Mapping[str, View]
Dtypes = Mapping[str, np.dtype[Any]]


@dataclass(frozen=True)
class Layout:
    """A call, expressed as a column-major problem of a tuned routine."""

    routine: str
    sizes: Mapping[str, int]  # unlike those of a problem, they may be 0
    options: Options  # those of the problem, other than its types
    views: Views  # as the kernels take them, under the caller's names
    renamed: Mapping[str, str] = field(default_factory=dict)  # where the kernels' names differ
    conjugated: str = ""  # the names of the inputs that are conjugated
    extra_sizes: Mapping[str, int] = field(default_factory=dict)  # kernel arguments only
    # With a dimension of 1 the call is also other problems, whose exact entries can run it.
    equivalents: tuple["Layout", ...] = ()


class Operation:
    """Takes its operands, scalars and argument checks from the routine's `Interface`.

    `fixed` sets options of the routine, as in `{"operation": "nrm2"}`. The caller's own options are
    the transposes: `trans` if the routine has one, or else `trans_a` and so on. `conjugated` names
    the inputs that are always conjugated.

    This passes every operand to the kernels with the strides that it has. A subclass may instead
    choose the problem that follows the operands' memory order.
    """

    def __init__(
        self,
        name: str,
        routine: str,
        fixed: Options = MappingProxyType({}),
        *,
        conjugated: str = "",
        can_make_output: bool = True,
    ) -> None:
        self.name, self.routine = name, catalog.built_in(routine)
        self._conjugated, self._fixed = conjugated, dict(fixed)
        self.implied_options = {
            x: str(fixed[x]) for x in self.routine.implied_options if x in fixed
        }
        self.declared = declared = self.routine.interface(fixed)
        self.operands = tuple(declared.operands)  # the outputs are last
        self.outputs = tuple(one.name for one in declared.outputs)
        self.scalars = declared.scalars
        self.can_make_output = can_make_output and not declared.reads_output(beta=0)
        transposes = [one.trans_option for one in declared.operands.values() if one.trans]
        # The routine's name for each of the caller's transposes.
        self._transposes = {"trans" if len(transposes) == 1 else x: x for x in transposes}
        self.options = tuple(self._transposes)

    def element(self, dtypes: Dtypes, *options: Any) -> Element:
        """Return the types of a call, or raise TypeError if the operands' types do not match."""
        return common_element(dtypes, self.declared.operands, self.routine.types)

    def type_options(self, dtypes: Dtypes) -> Options:
        """Return the problem's options for any type that is not part of its `Element`."""
        return {}

    def interface(self, *options: Any) -> Interface:
        """Return the declaration that the caller's arrays must match, given these options."""
        return self.routine.interface(self._routine_options(*options))

    def match(
        self, shapes: Mapping[str, ArrayShape], *options: Any
    ) -> tuple[dict[str, int], ArrayShape]:
        """Return the sizes and the shape of the result, or raise ValueError."""
        return self.interface(*options).match(shapes)

    def lay_out(self, views: Views, sizes: Mapping[str, int], *options: Any) -> Layout:
        """Return the call as a problem. `sizes` are those that `match` found."""
        passed, conjugated = dict(views), self._conjugated
        for name, spec in self.interface(*options).operands.items():
            conjugated += name if spec.trans == "C" else ""
            if spec.broadcast:
                passed[name] = views[name].broadcast(views[self.outputs[-1]].shape)
            elif spec.passed_as_op and spec.is_transposed:
                passed[name] = views[name].transposed
        chosen = self._routine_options(*options)
        stored = {name: x for name, x in chosen.items() if name not in self.implied_options}
        return Layout(self.routine.name, sizes, stored, passed, conjugated=conjugated)

    def wrong_value(self, operands: Mapping[str, Any]) -> str | None:
        """Return what is wrong with the contents of a NumPy operand, or None."""
        return None

    def can_address(self, name: str, view: View) -> bool:
        """Return whether the kernels can use an operand's strides. If not, it is copied first."""
        if not self.declared.operands[name].contiguous:
            return True
        steps = zip(view.shape, view.strides, View.dense(view.shape, "C").strides, strict=True)
        return all(size <= 1 or stride == dense for size, stride, dense in steps)

    def _routine_options(self, *options: Any) -> Options:
        letters = zip(self._transposes.items(), options, strict=False)
        return self._fixed | {own: read_transpose(name, x) for (name, own), x in letters}


def read_transpose(option: str, given: Any) -> str:
    """Return N, T or C, or raise ValueError."""
    if not isinstance(given, str) or given.upper() not in ("N", "T", "C"):
        raise ValueError(f"{option} cannot be {given!r}: give 'N', 'T' or 'C'")
    return given.upper()


def op(view: View, letter: str) -> View:
    """Return the view of op(A). Conjugation is a separate kernel argument."""
    return view if letter in "Nn" else view.transposed


def conjugates(letter: str) -> bool:
    return letter in "Cc"
