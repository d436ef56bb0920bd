"""hipBLASLt's names and letters for the types. Those of types that it lacks are in its style."""

import re
from typing import Any

from clgemm_tuner.model.number_type import type_name

_SPELLINGS = {
    "half": ("f16_r", "H"),
    "bfloat16": ("bf16_r", "B"),
    "float": ("f32_r", "S"),
    "double": ("f64_r", "D"),
    "int8": ("i8_r", "I8"),
    "int32": ("i32_r", "I"),
    "complex_int8": ("i8_c", "CI8"),
    "complex_float": ("f32_c", "C"),
    "complex_double": ("f64_c", "Z"),
    "tf32": ("xf32_r", "X"),
    "split": ("bf16x3", "B3"),
}
BENCH_NAMES = {name: bench_name for name, (bench_name, _) in _SPELLINGS.items()}
LETTERS = {name: letter for name, (_, letter) in _SPELLINGS.items()}
# hipBLASLt names the arithmetic of complex numbers by that of their parts.
PART_TYPES = {"complex_float": "float", "complex_double": "double"}
_NAMES = {other.casefold(): name for name, others in _SPELLINGS.items() for other in others}
_SOME_TYPE = re.compile(
    r"(mx|nv)?(b|f|bf|fp|float|bfloat|complex|i|u|int|uint)(4|6|8|16|32|64|128)([_a-z]\w*)?|e\dm\d\w*"
)


def spelt_type(given: Any) -> str:
    """Our name for it. A type that only others have, such as f8_r, keeps its spelling."""
    word = str(given).strip().casefold().rpartition(".")[2].removeprefix("c_")  # as in torch.half
    try:
        return _NAMES.get(word) or type_name(word)
    except ValueError:
        if _SOME_TYPE.fullmatch(word):
            return word
        raise ValueError(f"a type, such as {', '.join(BENCH_NAMES.values())}") from None


def is_lacking(spelt: str | None) -> bool:
    return spelt is not None and spelt not in _SPELLINGS
