"""The types of a call's inputs, output and arithmetic, and CLBlast's precision codes for them."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.number_type import dtype_of

TYPE_OPTIONS = ("a_type", "c_type", "compute_type")
_SUMMED_IN_FLOAT = ("half", "tf32", "split")


@dataclass(frozen=True)
class Element:
    """The compute type is the least that a kernel must give. It may be more exact."""

    a_type: str
    c_type: str
    compute_type: str

    @property
    def precision(self) -> int | None:
        return next((code for code, element in ELEMENTS.items() if element == self), None)

    @property
    def options(self) -> dict[str, int | str]:
        """What a problem says of its types."""
        return {"precision": self.precision} if self.precision else dict(vars(self))

    @property
    def dtype(self) -> np.dtype[Any]:
        """Of the inputs."""
        return dtype_of(self.a_type)

    @property
    def output(self) -> np.dtype[Any]:
        return dtype_of(self.c_type)

    @property
    def computed(self) -> np.dtype[Any]:
        """Of the sums, and of alpha and beta."""
        return dtype_of("float" if self.compute_type in _SUMMED_IN_FLOAT else self.compute_type)

    @property
    def size(self) -> int:
        """Known without bfloat16's package, which can take a look-up most of a second to load."""
        return 2 if self.a_type == "bfloat16" else self.dtype.itemsize

    @property
    def computed_size(self) -> int:
        return self.computed.itemsize

    @property
    def is_narrowed(self) -> bool:
        """Whether storing a result rounds it."""
        return self.c_type == "bfloat16" or self.output != self.computed

    @property
    def is_complex(self) -> bool:
        return self.computed.kind == "c"

    @property
    def is_integer(self) -> bool:
        return self.compute_type == "int32"

    @property
    def parts(self) -> int:
        """The real numbers in an element."""
        return 2 if self.is_complex else 1

    @property
    def part_dtype(self) -> np.dtype[Any]:
        """One of them, as it is stored."""
        return np.finfo(self.dtype).dtype

    @property
    def c_name(self) -> str:
        """One of them, as it is computed. Unsigned sums wrap, where signed ones are undefined."""
        if self.is_integer:
            return "uint"
        return "double" if self.computed_size == 8 * self.parts else "float"

    @property
    def extension(self) -> str | None:
        """What a device must list to compute in this type."""
        return "cl_khr_fp64" if self.c_name == "double" else None

    @property
    def roundoff(self) -> float:
        """The largest relative error of one rounding in a computation."""
        return 0.0 if self.is_integer else float(np.finfo(self.computed).eps) / 2

    def __str__(self) -> str:
        if self.precision:
            return f"precision {self.precision}"
        return f"{self.a_type} to {self.c_type}, computed in {self.compute_type}"


# In cuGemmProf's order, which has the first ten.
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
    )
)
ELEMENTS = {
    precision: GEMM_ELEMENTS[index]
    for precision, index in ((16, 2), (32, 5), (64, 6), (3232, 8), (6464, 9))
}


def element_from(options: Mapping[str, Any]) -> Element:
    """The inverse of `Element.options`."""
    if "precision" in options:
        return ELEMENTS[options["precision"]]
    return Element(*(options[name] for name in TYPE_OPTIONS))


def choose_element(a_type: str, c_type: str | None, compute_type: str | None) -> Element:
    """Unless told otherwise, C has A's type if it can, and sums are in float, or for int8 int32."""
    takers = [one for one in GEMM_ELEMENTS if one.a_type == a_type]
    if not takers:
        known = ", ".join(dict.fromkeys(one.a_type for one in GEMM_ELEMENTS))
        raise UsageError(f"no GEMM takes {a_type}; give one of {known}")
    given = {"c_type": c_type, "compute_type": compute_type}
    given = {name: value for name, value in given.items() if value}
    fitting = [one for one in takers if given.items() <= vars(one).items()]
    if not fitting:
        wanted = " and ".join(f"{name} {value}" for name, value in given.items())
        known = "; ".join(f"{one.c_type} and {one.compute_type}" for one in takers)
        raise UsageError(
            f"no GEMM of {a_type} has {wanted}; give as c_type and compute_type: {known}"
        )
    usual = {"c_type": a_type, "compute_type": "int32" if a_type == "int8" else "float"}
    return max(fitting, key=lambda one: len(usual.items() & vars(one).items()))
