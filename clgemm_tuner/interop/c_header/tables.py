"""Builds C arrays without duplicate rows, and formats values as C literals."""

import re
from collections.abc import Iterable
from typing import Any

_MAX_TEXT_LENGTH = 4000  # bytes; C99 guarantees string literals of 4095
# Two question marks could start a trigraph.
_NEEDS_ESCAPE = re.compile(rb'[^ -~]|["\\]|(?<=\?)\?')
_ESCAPES = {b"\n": rb"\n", b'"': rb"\"", b"\\": rb"\\", b"\0": b" "}


class RowTable:
    """Distinct rows, numbered in the order in which they are first added."""

    def __init__(self) -> None:
        self.rows: dict[Any, int] = {}

    def add(self, row: Any) -> int:
        return self.rows.setdefault(row, len(self.rows))


class ListTable:
    """Distinct lists of numbers in one array, each preceded by its length.

    A list is identified by the position of its length in the array.
    """

    def __init__(self) -> None:
        self.rows: dict[tuple[int, ...], int] = {}
        self._length = 0

    def add(self, numbers: Iterable[int]) -> int:
        row = tuple(numbers)
        if row not in self.rows:
            self.rows[row] = self._length
            self._length += 1 + len(row)
        return self.rows[row]

    def in_c(self) -> str:
        return "\n".join(",".join(map(str, (len(row), *row))) + "," for row in self.rows)


def literal(value: Any) -> str:
    """Return the value as a C literal. Any text is escaped safely, and a tuple gets braces."""
    if isinstance(value, tuple):
        return "{" + ",".join(map(literal, value)) + "}"
    if isinstance(value, str):
        value = value.encode(errors="replace")
    if isinstance(value, bytes):
        escaped = _NEEDS_ESCAPE.sub(_escape, value[:_MAX_TEXT_LENGTH])
        return f'"{escaped.decode()}"'
    return repr(value) if isinstance(value, float) else str(int(value or 0))


def _escape(found: re.Match[bytes]) -> bytes:
    return _ESCAPES.get(found[0]) or b"\\%03o" % ord(found[0])
