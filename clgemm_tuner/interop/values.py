"""Parses single values as people and other tools write them, mostly for use in a `Flag`."""

import functools
import math
import re
from collections.abc import Callable, Collection
from decimal import Decimal
from typing import Any

from clgemm_tuner.model.flag import truth_of, whole_number
from clgemm_tuner.model.number_type import NUMBER_TYPES, type_name
from clgemm_tuner.model.trial import Value

_DECIMAL = re.compile(r"\+?(\d{1,30}(\.\d{0,30})?(e[+-]?\d{1,2})?)", re.IGNORECASE)
_GROUPED = re.compile(r"([1-9]\d{0,2}([,.'\u2019_\s])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,]0*)?")
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]000")
_GROUPS_OR_DECIMALS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
# The pattern of a real number, for each decimal mark. It has an exponent or grouping, never both.
_REAL = {
    mark: re.compile(
        rf"\d*(\{mark}\d*)?(e[+-]?\d+)?|[1-9]\d{{0,2}}([{other}'\u2019_\s]\d{{3}})+(\{mark}\d*)?"
    )
    for mark, other in (".,", ",.")
}
# `casefold` turns the micro sign into the Greek letter. Kernel Tuner writes "miliseconds".
_PREFIXES = {"n|nano": 1e-6, "u|\N{GREEK SMALL LETTER MU}|micro": 1e-3, "m|mill?i": 1.0, "": 1e3}
BENCH_NAMES = {name: one.bench_name for name, one in NUMBER_TYPES.items()}
LETTERS = {name: one.letter for name, one in NUMBER_TYPES.items()}
# hipBLASLt gives the compute type of a complex GEMM as the type of its real part.
PART_TYPES = {name: one.part for name, one in NUMBER_TYPES.items() if one.part and one.precision}
_NAMES = {letter.casefold(): name for name, letter in LETTERS.items()}
_ANY_TYPE_NAME = re.compile(
    r"(mx|nv)?(b|f|bf|fp|float|bfloat|complex|i|u|int|uint)(4|6|8|16|32|64|128)([_a-z]\w*)?|e\dm\d\w*"
)


def yes_or_no(given: Any) -> bool:
    if (found := truth_of(given)) is None:
        raise ValueError("true or false, or 1 or 0")
    return found


def transpose_letter(given: Any) -> str:
    if (letter := str(given).strip().upper()) in ("N", "T", "C"):
        return letter
    if (found := truth_of(given)) is None:
        raise ValueError("N, T or C; or true or false")
    return "T" if found else "N"


def parameter_value(text: str, comma_is_decimal: bool = False) -> Value:
    """Return a number if the text is one, and otherwise the text."""
    try:
        number = float(text.replace(",", ".") if comma_is_decimal else text)
    except ValueError:
        return text
    if not math.isfinite(number):
        return text
    return int(number) if number.is_integer() else number


def real_numbers(texts: Collection[str], comma_may_be_decimal: bool) -> dict[str, float]:
    """Return the value of each number in a column, such as 1,500.25 or 1.500,25.

    The column's other numbers decide whether the comma in 1,500 is a decimal mark. If they do not
    settle it, that text is left out of the result.
    """
    readings = {text: _readings(text) for text in set(texts)}
    marks = {mark for found in readings.values() if len(found) == 1 for mark in found}
    has_whole_numbers = any(text.isdigit() for text in readings)
    values = {}
    for text, found in readings.items():
        if not found:
            continue
        if not _GROUPS_OR_DECIMALS.fullmatch(text):
            values[text] = found[min(found)]
        elif text[-4] == "." and not comma_may_be_decimal:
            values[text] = found["."]
        elif len(marks) == 1:
            values[text] = found[min(marks)]
        # A program that writes 820 for 820.000 would not write the last 0 of 1.500.
        elif comma_may_be_decimal and not (has_whole_numbers and text.endswith("0")):
            values[text] = found[text[-4]]
    return values


def _readings(text: str) -> dict[str, float]:
    """Return the text's value under each decimal mark with which it is a valid number."""
    plain = text.casefold().removeprefix("+")
    return {
        mark: float(re.sub(rf"[^\de+\{mark}-]", "", plain).replace(",", "."))
        for mark, pattern in _REAL.items()
        if pattern.fullmatch(plain) and re.match(r"[.,]?\d", plain)
    }


def formatted_integer(
    least: int, most: int | None = None, point_is_decimal: bool = True
) -> Callable[[Any], int]:
    """Return a parser for whole numbers, which may also be written 1024.0, 1,024 or 1 024.

    Unless `point_is_decimal`, either a point or a comma may group the digits, so 1.000 is refused
    as ambiguous.
    """
    in_range = whole_number(least, most)

    def parse(given: Any) -> int:
        text = str(given).strip()
        if not point_is_decimal and _AMBIGUOUS.fullmatch(text):
            raise ValueError(f"{text[:-4]} or {text[:-4]}000, whichever is meant")
        grouped = _GROUPED.fullmatch(text)
        if grouped and not (point_is_decimal and grouped[2] == "."):
            text = grouped[1].replace(grouped[2], "")
        elif not point_is_decimal:
            text = text.replace(",", ".")
        if decimal := _DECIMAL.fullmatch(text):
            number = Decimal(decimal[1])
            return in_range(int(number) if number == int(number) else text)
        return in_range(None)

    return parse


@functools.lru_cache(maxsize=256)
def ms_per(unit: str) -> float | None:
    """Return the milliseconds in one `unit`, or None if it is not a unit of time."""
    word = unit.strip().casefold()
    for prefix, ms in _PREFIXES.items():
        if re.fullmatch(f"({prefix})(s|secs?|seconds?)", word):
            return ms
    return None


def to_ms(time: float, ms_per_unit: float) -> float:
    """Convert a time. Dividing by a whole number keeps 1500 us exactly 1.5 ms."""
    return time * ms_per_unit if ms_per_unit >= 1 else time / round(1 / ms_per_unit)


def parse_type(given: Any) -> str:
    """Return this package's name for a type. An unsupported one, such as f4_r, keeps its name."""
    word = str(given).strip().casefold().rpartition(".")[2].removeprefix("c_")  # as in torch.half
    try:
        return _NAMES.get(word) or type_name(word)
    except ValueError:
        if _ANY_TYPE_NAME.fullmatch(word):
            return word
        raise ValueError(f"a type, such as {', '.join(BENCH_NAMES.values())}") from None


def is_unsupported_type(name: str | None) -> bool:
    """Return whether a name from `parse_type` is that of an unsupported type."""
    return name is not None and name not in NUMBER_TYPES
