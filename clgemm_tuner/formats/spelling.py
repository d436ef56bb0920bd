"""Reads single values as people and other tools spell them. These are parsers for a `Flag`."""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from clgemm_tuner.model.flag import truth_of, whole_number

_DECIMAL = re.compile(r"\+?(\d{1,30}(\.\d{0,30})?(e[+-]?\d{1,2})?)", re.IGNORECASE)
_GROUPED = re.compile(r"([1-9]\d{0,2}([,.'\u2019_\s])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,]0*)?")
_AMBIGUOUS = re.compile(r"[1-9]\d{0,2}[.,]000")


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


def spelt_number(
    least: int, most: int | None = None, point_is_decimal: bool = True
) -> Callable[[Any], int]:
    """A whole number, which may also be 1024.0, 1,024 or 1 024.

    Unless `point_is_decimal`, it is not known which of point and comma groups the digits.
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
