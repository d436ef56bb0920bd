"""Connects a public function, such as `blas.nrm2`, to the tuned routine whose kernels it runs."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import Any

import numpy as np

from clgemm_tuner import catalog
from clgemm_tuner.blas.axes import Views as Views
from clgemm_tuner.blas.operands import common_element
from clgemm_tuner.model.element import Element
from clgemm_tuner.model.interface import ArrayShape, Interface, letters_of
from clgemm_tuner.model.problem import Options
from clgemm_tuner.model.view import View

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

    `fixed` sets options of the routine. If `name` is one of the routine's `operations`, it sets the
    option `operation`. The caller's own `options` are the interface's other letters, in which a
    lone transpose is called `trans`, and then the `sizes` that are given as keywords. `conjugated`
    names the inputs that are always conjugated. `caller_names` renames operands of the routine.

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
        sizes: Sequence[str] = (),
        caller_names: Mapping[str, str] = MappingProxyType({}),
    ) -> None:
        self.name, self.routine = name, catalog.built_in(routine)
        if name in self.routine.operations:
            fixed = {"operation": name, **fixed}
        self._conjugated, self._fixed = conjugated, dict(fixed)
        self.implied_options = {
            x: str(fixed[x]) for x in self.routine.implied_options if x in fixed
        }
        self._caller_names, self._sizes = caller_names, tuple(sizes)
        self.routine_names = {callers: own for own, callers in caller_names.items()}
        self.declared = declared = self.routine.interface(fixed).renamed(caller_names)
        self.operands = tuple(declared.operands)  # the outputs are last
        self.outputs = tuple(one.name for one in declared.outputs)
        self.scalars = declared.scalars
        self.scalar_keywords = self.scalars  # what the caller calls them
        self.can_make_output = can_make_output and not declared.reads_output(beta=0)
        letters = [name for name in declared.letters if name not in fixed]
        is_lone = sum(name.startswith("trans_") for name in letters) == 1
        # The routine's name for each of the caller's letters.
        self._letters = {"trans" if is_lone and x.startswith("trans_") else x: x for x in letters}
        self.options = (*self._letters, *self._sizes)

    def element(self, dtypes: Dtypes, *options: Any) -> Element:
        """Return the types of a call, or raise TypeError if the operands' types do not match."""
        return common_element(dtypes, self.declared.operands, self.routine.types)

    def implied_for(self, element: Element) -> Options:
        """Return the options that change the plan of a call, but not its look-up."""
        return self.implied_options

    def type_options(self, dtypes: Dtypes) -> Options:
        """Return the problem's options for any type that is not part of its `Element`."""
        return {}

    def interface(self, *options: Any) -> Interface:
        """Return the declaration that the caller's arrays must match, given these options."""
        return self.routine.interface(self.routine_options(*options)).renamed(self._caller_names)

    def match(
        self, shapes: Mapping[str, ArrayShape], *options: Any
    ) -> tuple[dict[str, int], ArrayShape]:
        """Return the sizes and the shape of the result, or raise ValueError."""
        given = zip(self._sizes, options[len(self._letters) :], strict=False)
        known = {name: _read_size(name, size) for name, size in given if size is not None}
        return self.interface(*options).match(shapes, known)

    def as_declared(self, views: Views) -> Views:
        """Return the views with any dimensions that `match` allowed the caller to leave out."""
        return views

    def lay_out(self, views: Views, sizes: Mapping[str, int], *options: Any) -> Layout:
        """Return the call as a problem. `sizes` are those that `match` found.

        A batch has at most one dimension here, and a vector has exactly one.
        """
        passed, conjugated = dict(views), self._conjugated
        for name, spec in self.interface(*options).operands.items():
            conjugated += name if spec.trans == "C" else ""
            if spec.broadcast:
                passed[name] = views[name].broadcast(views[self.outputs[-1]].shape)
            elif spec.passed_as_op and spec.is_transposed:
                passed[name] = views[name].transposed
        chosen = self.routine_options(*options)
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

    def routine_options(self, *options: Any) -> Options:
        """Return the fixed options and the caller's letters, under the routine's names."""
        letters = zip(self._letters.items(), options, strict=False)
        return self._fixed | {own: read_letter(name, x) for (name, own), x in letters}


def read_letter(option: str, given: Any) -> str:
    """Return the value of an option such as uplo in upper case, or raise ValueError."""
    *others, last = letters = tuple(letters_of(option))
    if not isinstance(given, str) or given.upper() not in letters:
        known = f"{', '.join(map(repr, others))} or {last!r}"
        raise ValueError(f"{option} cannot be {given!r}: give {known}")
    return given.upper()


def _read_size(name: str, given: Any) -> int:
    if not isinstance(given, numbers.Integral) or isinstance(given, bool):
        raise TypeError(f"{name} is a {type(given).__name__}; give a whole number")
    if int(given) < 0:
        raise ValueError(f"{name} cannot be {given}: give a whole number from 0 upwards")
    return int(given)


def op(view: View, letter: str) -> View:
    """Return the view of op(A). Conjugation is a separate kernel argument."""
    return view if letter in "Nn" else view.transposed


def conjugates(letter: str) -> bool:
    return letter in "Cc"
