"""The operations on vectors, whose arrays may have other types than the entry that they run."""

from collections.abc import Mapping
from typing import Any

from clgemm_tuner.blas.operation import Dtypes, Operation
from clgemm_tuner.model.element import VECTOR_TYPES, Element, tuned_as, vector_element
from clgemm_tuner.model.interface import ArrayShape
from clgemm_tuner.model.number_type import NUMBER_TYPES, name_of
from clgemm_tuner.model.problem import Options

_KNOWN_TYPES = ", ".join(NUMBER_TYPES[name].numpy_name for name in VECTOR_TYPES)


class VectorOperation(Operation):
    """An operation whose vectors all have one type, which may be bfloat16."""

    def element(self, dtypes: Dtypes, *options: Any) -> Element:
        specs = self.declared.operands
        typed = {x: dtype for x, dtype in dtypes.items() if not specs[x].type}
        name = shared_type(typed or dtypes)
        element = vector_element(name, name)
        for operand, dtype in dtypes.items():
            if dtype != (wanted := specs[operand].dtype(element)):
                raise TypeError(f"{operand} is {dtype}; give {wanted}")
        return element

    def implied_for(self, element: Element) -> Options:
        return {**self.implied_options, **implied_types(element)}


class CopyOperation(VectorOperation):
    def __init__(self) -> None:
        super().__init__("copy", "xaxpy", can_make_output=False)

    def element(self, dtypes: Dtypes, *options: Any) -> Element:
        source, target = (shared_type({name: dtypes[name]}) for name in "xy")
        if NUMBER_TYPES[source].part and not NUMBER_TYPES[target].part:
            raise TypeError(
                f"x is {dtypes['x']} and y is {dtypes['y']}, which has no imaginary part; "
                "give a complex y"
            )
        return vector_element(source, target)


class Reduction(VectorOperation):
    """The caller knows its result as `out`. That may be a float if the vectors are narrower."""

    def __init__(self, name: str, operation: str = "", conjugated: str = "") -> None:
        fixed, renamed = {"operation": operation or name}, {"result": "out"}
        super().__init__(name, "xdot", fixed, conjugated=conjugated, caller_names=renamed)

    def element(self, dtypes: Dtypes, *options: Any) -> Element:
        name = shared_type({x: dtype for x, dtype in dtypes.items() if x != "out"})
        narrow = vector_element(name, name)
        by_result = {
            self.declared.operands["out"].dtype(element): element
            for element in (vector_element(name, narrow.compute_type), narrow)
        }
        if "out" in dtypes and dtypes["out"] not in by_result:
            raise TypeError(f"out is {dtypes['out']}; give {' or '.join(map(str, by_result))}")
        return by_result[dtypes["out"]] if "out" in dtypes else narrow


class RotOperation(VectorOperation):
    def __init__(self) -> None:
        super().__init__("rot", "xaxpy")
        self.scalar_keywords = ("c", "s")


class RotationGenerator(VectorOperation):
    """rotg or rotmg. It takes no vector, so n is 0, and a first call has nothing to tune."""

    def match(
        self, shapes: Mapping[str, ArrayShape], *options: Any
    ) -> tuple[dict[str, int], ArrayShape]:
        return self.declared.match(shapes, {"n": 0})


def shared_type(dtypes: Dtypes) -> str:
    """Return the name of the one floating type that the arrays have, or raise TypeError."""
    name, *others = {name_of(dtype) for dtype in dtypes.values()}
    if others or name is None or name not in VECTOR_TYPES:
        given = ", ".join(f"{name} is {dtype}" for name, dtype in dtypes.items())
        raise TypeError(f"{given}; give all the same type, one of {_KNOWN_TYPES}")
    return name


def implied_types(element: Element) -> dict[str, str]:
    """Return the options that name the arrays' types, where those are not the entry's."""
    if element == tuned_as(element):
        return {}
    return {"a_type": element.a_type, "c_type": element.c_type}
