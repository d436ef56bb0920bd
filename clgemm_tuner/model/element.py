"""The supported combinations of a call's input type, output type and compute type."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.number_type import FLOAT8, NUMBER_TYPES, PRECISIONS, NumberType, dtype_of

TYPE_OPTIONS = ("a_type", "c_type", "compute_type", "b_type")
# How an input of GEMM is scaled, in the order of hipBLASLt's numbers. A vector has a scale for each
# row of op(A) or column of op(B).
SCALES = ("none", "scalar", "vector")


@dataclass(frozen=True)
class Element:
    """The types of a call, as names in `NUMBER_TYPES`.

    The compute type is the lowest accuracy that is allowed. A kernel may be more accurate.
    """

    a_type: str
    c_type: str
    compute_type: str
    b_type: str = ""  # if it is not that of A, which only the two fp8 types allow

    @property
    def names(self) -> dict[str, str]:
        """The names of the types, by the flags that give them."""
        return {flag: name for flag, name in vars(self).items() if name}

    @property
    def inputs(self) -> tuple[str, str]:
        """The types of A and of B."""
        return self.a_type, self.b_type or self.a_type

    @property
    def swapped(self) -> "Element":
        """The types of the call in which A and B have changed places."""
        return replace(self, a_type=self.b_type, b_type=self.a_type) if self.b_type else self

    @property
    def precision(self) -> int | None:
        """CLBlast's code for this combination, if it has one."""
        return next((code for code, element in ELEMENTS.items() if element == self), None)

    @property
    def options(self) -> dict[str, int | str]:
        """The options by which a problem records these types."""
        return {"precision": self.precision} if self.precision else {**self.names}

    @property
    def input_type(self) -> NumberType:
        return NUMBER_TYPES[self.a_type]

    @property
    def accumulator_type(self) -> NumberType:
        """The type of the accumulators, and of alpha and beta."""
        computed = NUMBER_TYPES[self.compute_type]
        if not computed.is_stored:
            return self.input_type
        return NUMBER_TYPES[computed.accumulator or computed.name]

    @property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy type of the inputs."""
        return dtype_of(self.a_type)

    @property
    def output(self) -> np.dtype[Any]:
        """The NumPy type of the output."""
        return dtype_of(self.c_type)

    @property
    def computed(self) -> np.dtype[Any]:
        """The NumPy type of the accumulators, and of alpha and beta."""
        return self.accumulator_type.dtype

    @property
    def size(self) -> int:
        """The bytes in one element of an input."""
        return self.input_type.size

    @property
    def output_size(self) -> int:
        """The bytes in one element of the output."""
        return NUMBER_TYPES[self.c_type].size

    @property
    def computed_size(self) -> int:
        """The bytes in one accumulator."""
        return self.accumulator_type.size

    @property
    def is_narrowed(self) -> bool:
        """Whether a result is rounded when it is stored."""
        return self.c_type != self.accumulator_type.name

    @property
    def is_complex(self) -> bool:
        return bool(self.accumulator_type.part)

    @property
    def is_integer(self) -> bool:
        """Whether the arithmetic is in integers."""
        return self.accumulator_type.kind == "integer"

    @property
    def parts(self) -> int:
        """The number of real numbers in one element."""
        return 2 if self.is_complex else 1

    @property
    def part_dtype(self) -> np.dtype[Any]:
        """The NumPy type of each real number in the output."""
        return dtype_of(NUMBER_TYPES[self.c_type].part or self.c_type)

    @property
    def c_name(self) -> str:
        """The OpenCL C type in which each part is computed.

        Integers are unsigned, because unsigned sums wrap and signed overflow is undefined.
        """
        return (
            "uint" if self.is_integer else self.accumulator_type.part or self.accumulator_type.name
        )

    @property
    def extension(self) -> str | None:
        """The OpenCL extension that a device needs for this arithmetic, if any."""
        return "cl_khr_fp64" if self.c_name == "double" else None

    @property
    def roundoff(self) -> float:
        """The largest relative error of one rounding in the arithmetic."""
        return 0.0 if self.is_integer else float(np.finfo(self.computed).eps) / 2

    def __str__(self) -> str:
        if self.precision:
            return f"precision {self.precision}"
        inputs = " and ".join(dict.fromkeys(self.inputs))
        return f"{inputs} to {self.c_type}, computed in {self.compute_type}"


# The first ten are those of cuGemmProf, in its order.
GEMM_ELEMENTS = tuple(
    Element(*names)
    for names in (
        ("half", "half", "half"),
        ("int8", "int32", "int32"),
        ("half", "half", "float"),
        ("int8", "float", "float"),
        ("half", "float", "float"),
        ("float", "float", "float"),
        ("double", "double", "double"),
        ("complex_int8", "complex_float", "complex_float"),
        ("complex_float", "complex_float", "complex_float"),
        ("complex_double", "complex_double", "complex_double"),
        ("bfloat16", "bfloat16", "float"),
        ("bfloat16", "float", "float"),
        ("float", "float", "tf32"),
        ("float", "float", "split"),
        ("double", "double", "split"),
        ("complex_float", "complex_float", "split"),
        ("complex_double", "complex_double", "split"),
        *(
            (a_type, c_type, "float", b_type * (b_type != a_type))
            for a_type, b_type in itertools.product(FLOAT8, repeat=2)
            for c_type in ("float", "half", "bfloat16")
        ),
    )
)
GEMM_INPUT_TYPES = tuple(dict.fromkeys(one.a_type for one in GEMM_ELEMENTS))
# What `--precision` accepts for GEMM: also the types, and the compute types, that have no code.
GEMM_PRECISION_TYPES = tuple(
    name for name, one in NUMBER_TYPES.items() if name in GEMM_INPUT_TYPES or not one.is_stored
)
VECTOR_TYPES = tuple(
    name
    for name, one in NUMBER_TYPES.items()
    if one.kind == "float" and one.is_stored and name not in FLOAT8
)
# The combinations that every BLAS routine supports, by their precision codes.
ELEMENTS = {
    code: Element(one.name, one.name, one.accumulator or one.name)
    for code, one in PRECISIONS.items()
}


def element_from(options: Mapping[str, Any]) -> Element:
    """Return the types that a problem's options record. This reverses `Element.options`.

    A call that runs a precision's entry on arrays of other types names those as well.
    """
    if "precision" not in options:
        return Element(**{name: options[name] for name in TYPE_OPTIONS if name in options})
    element = ELEMENTS[options["precision"]]
    arrays = {name: options[name] for name in TYPE_OPTIONS[:2] if options.get(name)}
    return replace(element, **arrays) if arrays else element


def vector_element(a_type: str, c_type: str) -> Element:
    """Return the types of a call on vectors, which is computed in a type that holds both."""
    types = NUMBER_TYPES[a_type], NUMBER_TYPES[c_type]
    part = "double" if any((one.part or one.name) == "double" for one in types) else "float"
    return Element(a_type, c_type, f"complex_{part}" if any(one.part for one in types) else part)


def tuned_as(element: Element) -> Element:
    """Return the one of `ELEMENTS` whose entries run a call on vectors with these types."""
    if element.size == 2 and element.compute_type == "float":
        return ELEMENTS[16]
    return next(one for one in ELEMENTS.values() if one.a_type == element.compute_type)


def choose_element(
    a_type: str, c_type: str | None, compute_type: str | None, b_type: str | None = None
) -> Element:
    """Return the types of a GEMM, or raise UsageError if it does not support the combination.

    By default B has the type of A, and so has C where that is possible. The default compute type is
    int32 for int8, and otherwise float where that is possible.
    """
    supported = [one for one in GEMM_ELEMENTS if one.a_type == a_type]
    if not supported:
        raise UsageError(f"gemm cannot read {a_type}; give one of {', '.join(GEMM_INPUT_TYPES)}")
    known = " or ".join(dict.fromkeys(one.inputs[1] for one in supported))
    if not (supported := [one for one in supported if one.inputs[1] == (b_type or a_type)]):
        raise UsageError(f"gemm cannot multiply a_type {a_type} with b_type {b_type}; give {known}")
    matching = [one for one in supported if c_type in (None, "", one.c_type)]
    if not matching:
        known = " or ".join(dict.fromkeys(one.c_type for one in supported))
        raise UsageError(f"gemm cannot write {c_type} from {a_type} inputs; give c_type {known}")
    known = " or ".join(dict.fromkeys(one.compute_type for one in matching))
    if not (matching := [one for one in matching if compute_type in (None, "", one.compute_type)]):
        types = f"{a_type} inputs" + (f" and {c_type} results" if c_type else "")
        raise UsageError(
            f"gemm cannot compute in {compute_type} with {types}; give compute_type {known}"
        )
    usual = {"c_type": a_type, "compute_type": "int32" if a_type == "int8" else "float"}
    return max(matching, key=lambda one: len(usual.items() & vars(one).items()))
