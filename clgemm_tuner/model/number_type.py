"""The types in which numbers are stored and multiplied, and what people call them."""

import functools
from typing import Any

import numpy as np

COMPLEX_INT8 = np.dtype([("real", np.int8), ("imag", np.int8)])

# The first spelling is NumPy's. Those with `_r` and `_c` are hipBLASLt's.
_SPELLINGS = {
    "half": ("float16", "f16", "fp16", "f16_r"),
    "bfloat16": ("bfloat16", "bf16", "bf16_r"),
    "float": ("float32", "single", "f32", "fp32", "f32_r"),
    "double": ("float64", "f64", "fp64", "f64_r"),
    "int8": ("int8", "i8", "i8_r"),
    "int32": ("int32", "i32", "i32_r"),
    "complex_int8": (),
    "complex_float": ("complex64", "complex_single", "f32_c"),
    "complex_double": ("complex128", "f64_c"),
    # Ways to multiply floats, in which nothing is stored.
    "tf32": ("xf32", "xf32_r"),
    "split": ("bf16x3",),
}
_NAMES = {other: name for name, others in _SPELLINGS.items() for other in (name, *others)}


@functools.cache
def dtype_of(name: str) -> np.dtype[Any]:
    if name == "bfloat16":
        import ml_dtypes  # late, since few programs need it

        stored: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
        return stored
    return COMPLEX_INT8 if name == "complex_int8" else np.dtype(_SPELLINGS[name][0])


def name_of(dtype: np.dtype[Any]) -> str | None:
    """Any structure of two int8, such as OpenCL's char2, is a complex int8."""
    if dtype.names and dtype.itemsize == 2 and [dtype[x] for x in dtype.names] == [np.int8] * 2:
        return "complex_int8"
    return _NAMES.get(dtype.name) if dtype.isnative else None


def type_name(given: Any) -> str:
    """From any spelling, or from a NumPy type."""
    if isinstance(given, str):
        name = _NAMES.get("_".join(given.casefold().replace("-", " ").split()))
    else:
        name = name_of(np.dtype(given)) if isinstance(given, type | np.dtype) else None
    if name is None:
        raise ValueError(f"one of {', '.join(_SPELLINGS)}")
    return name


def limits(dtype: np.dtype[Any]) -> Any:
    """As `numpy.finfo`, which does not know bfloat16."""
    import ml_dtypes

    return ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call, unused-ignore]
