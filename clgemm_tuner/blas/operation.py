"""What a public routine must say of itself: its shapes, and how it becomes a tuned problem."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from clgemm_tuner.blas.operands import common_element
from clgemm_tuner.model.element import Element
from clgemm_tuner.model.view import View

Shape = tuple[int, ...]
Views = Mapping[str, View]
_KINDS = {1: "a vector", 2: "a matrix", 3: "a batch of matrices"}


@dataclass(frozen=True)
class Layout:
    """A call in the terms of a tuned routine's kernels."""

    routine: str
    flags: Mapping[str, Any]  # of the problem, but for the precision
    views: Views  # as the kernels take them, under the caller's names
    sizes: Mapping[str, int]  # the kernels' arguments
    renamed: Mapping[str, str] = field(default_factory=dict)  # where the kernels' names differ
    conjugated: str = ""  # the names of such inputs
    form: Mapping[str, str] = field(default_factory=dict)  # options that choose no other entry
    changes_nothing: bool = False


class Operation(ABC):
    """Names are those of the routine's signature."""

    operands: tuple[str, ...]  # the outputs last
    factors: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    broadcast: tuple[str, ...] = ()  # inputs that have no say in a new output's order
    outputs = 1
    reads_output = True  # where there is no beta to say so
    can_make_output = True
    takes_one_vector_twice = False

    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def output_names(self) -> tuple[str, ...]:
        return self.operands[-self.outputs :]

    @abstractmethod
    def output_shape(self, shapes: Mapping[str, Shape], *options: Any) -> Shape:
        """Raises ValueError unless the inputs fit each other."""

    @abstractmethod
    def lay_out(self, views: Views, vanishes: bool, *options: Any) -> Layout:
        """With `vanishes`, alpha is 0."""

    def element(self, dtypes: Mapping[str, np.dtype[Any]], *options: Any) -> Element:
        """Raises TypeError unless the operands' types fit each other."""
        return common_element(dtypes)

    def type_flags(self, dtypes: Mapping[str, np.dtype[Any]]) -> dict[str, Any]:
        """What the problem says of types that its element lacks."""
        return {}

    def output_dtype(self, element: Element) -> np.dtype[Any]:
        return element.output

    def wrong_value(self, operands: Mapping[str, Any]) -> str | None:
        """What is wrong within a NumPy operand, if anything. The shapes are right."""
        return None

    def can_address(self, view: View) -> bool:
        """Any other view is copied first."""
        return True


def require_dimensions(shapes: Mapping[str, Shape], names: str, *counts: int) -> None:
    for name in names:
        if len(shapes[name]) not in counts:
            wanted = " or ".join(_KINDS[count] for count in counts)
            raise ValueError(f"{name} has the shape {shapes[name]}; give {wanted}")


def operated(shape: Shape, option: str, letter: Any) -> Shape:
    """The shape of op(matrix)."""
    if not isinstance(letter, str) or letter.upper() not in ("N", "T", "C"):
        raise ValueError(f"{option} cannot be {letter!r}: give 'N', 'T' or 'C'")
    return op(View(shape, shape), letter).shape


def op(view: View, letter: str) -> View:
    return view if letter in "Nn" else view.transposed


def conjugates(letter: str) -> bool:
    return letter in "Cc"
