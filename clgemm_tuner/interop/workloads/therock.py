"""Reads the JSON file of shapes that the nightly benchmark of AMD's TheRock runs."""

import json
import re
import reprlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from clgemm_tuner.interop.csv_table import plain_name
from clgemm_tuner.interop.shapes import GEMM, MAX_SHAPES, ShapeCollector, problem_of
from clgemm_tuner.interop.values import formatted_integer
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import Flag, read_flags
from clgemm_tuner.model.workload import Shape, Workload

_TRANS_B = {"input_shapes": "N", "ntinput_shapes": "T"}
_SIZES = {name: Flag(name, 1, formatted_integer(0), "") for name in ("m", "n", "k", "batch")}
MAX_VALUES = 500_000  # JSON is parsed as a whole, so a longer file is refused before that
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


class _LineFinder:
    """Finds the line numbers of a document's strings, which `json` does not keep.

    Values must be looked up in the order in which they occur in the file.
    """

    def __init__(self, text: str) -> None:
        self._line = 1
        self._strings = self._numbered_strings(text)

    @staticmethod
    def _numbered_strings(text: str) -> Iterator[tuple[int, str]]:
        line, position = 1, 0
        for string in _STRING.finditer(text):
            line += text.count("\n", position, string.start())
            position = string.start()
            yield line, json.loads(string[0])

    def of(self, value: Any) -> int:
        """Return the line of a string. Any other value gets the line of the string before it."""
        if isinstance(value, str):
            self._line = next((at for at, x in self._strings if x == value), self._line)
        return self._line


def read(text: str, path: Path) -> Workload:
    collector, lines = ShapeCollector(path), _LineFinder(text)
    for key, entries in _members(text, path):
        with collector.line(lines.of(key)):
            trans_b = _TRANS_B.get(plain_name(key))
            if trans_b is None and isinstance(entries, list):
                raise UsageError(f"there is no list {key!r}; name it {' or '.join(_TRANS_B)}")
            if trans_b is None:
                collector.note(
                    f"the key {key!r} was ignored; all shapes are read as half precision"
                )
            if trans_b and not isinstance(entries, list | None):
                raise UsageError(f'{key} is not a list; give one such as ["M N K batch"]')
        for entry in entries if trans_b and entries else ():
            with collector.line(line := lines.of(entry)):
                given = _sizes(entry) | {"trans_b": trans_b, "a_type": "half"}
                collector.add(Shape(problem_of(GEMM, given), line=line, is_written_with_batch=True))
    return collector.workload()


def _members(text: str, path: Path) -> tuple[tuple[str, Any], ...]:
    if text.count(",") > MAX_VALUES:
        raise UsageError(
            f"{path} is over the limit of {MAX_VALUES:,} values, for at most {MAX_SHAPES:,} "
            "distinct shapes; split it"
        )
    try:
        members = json.loads(text, object_pairs_hook=tuple)  # keeps both values of a repeated key
    except json.JSONDecodeError as error:
        raise UsageError(
            f"{path}, line {error.lineno}: this is not JSON ({error.msg}); fix it"
        ) from None
    except (ValueError, RecursionError):
        members = None
    if not isinstance(members, tuple):
        raise UsageError(
            f"{path} is not a list of shapes; give an object with {' or '.join(_TRANS_B)}"
        )
    return members


def _sizes(entry: Any) -> dict[str, Any]:
    if not isinstance(entry, str) or len(entry.split()) != len(_SIZES):
        raise UsageError(f'{reprlib.repr(entry)} is not a shape; give the string "M N K batch"')
    return read_flags([*_SIZES.values()], dict(zip(_SIZES, entry.split(), strict=True)))
