"""The table of number types: their sizes, their arithmetic, and all their names.

To add a type, add a row to `NUMBER_TYPES`, its combinations to `element.GEMM_ELEMENTS`, and its
loads and stores to `kernels/common/storage.mako`.
"""

import functools
import importlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

COMPLEX_INT8 = np.dtype([("real", np.int8), ("imag", np.int8)])


@dataclass(frozen=True)
class NumberType:
    """One row of the table. Only `dtype` may import a package, which a look-up cannot afford."""

    name: str  # in problems, device files and messages
    size: int  # in bytes
    kind: Literal["float", "integer"]  # of the number, or of each part of a complex one
    numpy_name: str  # empty if no array has this type, or if it is a struct
    bench_name: str  # as hipblaslt-bench and rocblas-bench spell it
    letter: str  # in the names of BLAS routines and of hipBLASLt's files
    aliases: tuple[str, ...] = ()  # the most common one first
    precision: int | None = None  # CLBlast's code
    part: str = ""  # for a complex type, the type of its two parts
    accumulator: str = ""  # as a compute type, the type of its sums, if that is another
    package: str = ""  # the package that adds the type to NumPy, if NumPy lacks it
    is_stored: bool = True  # False for a way of multiplying, which accumulates in the inputs' type

    @property
    def short_name(self) -> str:
        """The name that help texts suggest, such as fp16."""
        return (self.numpy_name if self.part else "".join(self.aliases[:1])) or self.name

    @functools.cached_property
    def dtype(self) -> np.dtype[Any]:
        if self.package:
            importlib.import_module(self.package)  # this registers the name with NumPy
        if self.numpy_name:
            return np.dtype(self.numpy_name)
        part = NUMBER_TYPES[self.part].dtype
        return np.dtype([("real", part), ("imag", part)])


# fmt: off
NUMBER_TYPES = {one.name: one for one in (
    NumberType("half", 2, "float", "float16", "f16_r", "H", ("fp16", "f16"),
               precision=16, accumulator="float"),
    NumberType("bfloat16", 2, "float", "bfloat16", "bf16_r", "B", ("bf16",),
               package="ml_dtypes"),
    NumberType("float", 4, "float", "float32", "f32_r", "S", ("fp32", "f32", "single"),
               precision=32),
    NumberType("double", 8, "float", "float64", "f64_r", "D", ("fp64", "f64"),
               precision=64),
    NumberType("int8", 1, "integer", "int8", "i8_r", "I8", ("int8", "i8")),
    NumberType("int32", 4, "integer", "int32", "i32_r", "I", ("i32",)),
    NumberType("complex_int8", 2, "integer", "", "i8_c", "CI8", part="int8"),
    NumberType("complex_float", 8, "float", "complex64", "f32_c", "C", ("complex_single", "cfloat"),
               precision=3232, part="float"),
    NumberType("complex_double", 16, "float", "complex128", "f64_c", "Z", ("cdouble",),
               precision=6464, part="double"),
    NumberType("e4m3", 1, "float", "float8_e4m3fn", "f8_r", "F8", ("e4m3", "fp8", "f8"),
               package="ml_dtypes"),
    NumberType("e5m2", 1, "float", "float8_e5m2", "bf8_r", "B8", ("e5m2", "bf8"),
               package="ml_dtypes"),
    NumberType("tf32", 4, "float", "", "xf32_r", "X", ("tf32", "xf32"), is_stored=False),
    NumberType("split", 4, "float", "", "bf16x3", "B3", is_stored=False),
)}
# fmt: on
FLOAT8 = tuple(x for x, one in NUMBER_TYPES.items() if one.size == 1 and one.kind == "float")
PRECISIONS = {one.precision: one for one in NUMBER_TYPES.values() if one.precision}
_BY_SPELLING = {
    spelling: one
    for one in NUMBER_TYPES.values()
    for spelling in filter(None, (one.name, one.numpy_name, one.bench_name, *one.aliases))
}


def dtype_of(name: str) -> np.dtype[Any]:
    """Return the NumPy type for a name of the table, or for one of NumPy's own, such as int64."""
    return NUMBER_TYPES[name].dtype if name in NUMBER_TYPES else np.dtype(name)


def name_of(dtype: np.dtype[Any]) -> str | None:
    """Return the table's name for a NumPy type. Any struct of two int8 counts as complex."""
    if dtype.names and dtype.itemsize == 2 and [dtype[x] for x in dtype.names] == [np.int8] * 2:
        return "complex_int8"
    found = _BY_SPELLING.get(dtype.name) if dtype.isnative else None
    return found.name if found else None


def is_numpy_extension(dtype: np.dtype[Any]) -> bool:
    """Return whether another package provides the type, so that NumPy alone cannot load it."""
    return bool((found := _BY_SPELLING.get(dtype.name)) and found.package)


def type_name(given: Any) -> str:
    """Return the table's name for any spelling or NumPy type. This is a parser for a `Flag`."""
    if isinstance(given, str):
        found = _BY_SPELLING.get("_".join(given.casefold().replace("-", " ").split()))
        name = found.name if found else None
    else:
        try:
            name = name_of(np.dtype(given)) if isinstance(given, type | np.dtype) else None
        except TypeError:  # an abstract type, such as numpy.floating
            name = None
    if name is None:
        raise ValueError(f"one of {', '.join(NUMBER_TYPES)}")
    return name


def precision_parser(*types: str) -> Callable[[Any], int | str]:
    """Return the parser of a `--precision` flag that accepts these types, or all with a code.

    It takes a code or any name. It returns the code, or the name for a type that has no code.
    """
    accepted = [NUMBER_TYPES[name] for name in types] or list(PRECISIONS.values())
    codes = {str(one.precision): one.name for one in accepted if one.precision}
    names = ", ".join(one.numpy_name or one.name for one in accepted)

    def parse(given: Any) -> int | str:
        try:
            found = NUMBER_TYPES[codes.get(str(given)) or type_name(given)]
        except ValueError:
            found = None
        if found is None or found not in accepted:
            raise ValueError(f"one of {', '.join(codes)}, or a type: {names}")
        return found.precision or found.name

    return parse


def limits(dtype: np.dtype[Any]) -> Any:
    """Return what `numpy.finfo` does, also for the types that NumPy lacks."""
    import ml_dtypes

    return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call, unused-ignore]
