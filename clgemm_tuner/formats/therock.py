"""Reads the JSON file of shapes that TheRock's nightly benchmark runs."""

import json
import re
import reprlib
from pathlib import Path
from typing import Any

from clgemm_tuner.formats.delimited import plain_name
from clgemm_tuner.formats.shapes import GEMM, Tally, problem_of
from clgemm_tuner.formats.spelling import spelt_number
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import Flag, read_flags
from clgemm_tuner.model.workload import Shape, Workload

_TRANS_B = {"input_shapes": "N", "ntinput_shapes": "T"}
_SIZES = {name: Flag(name, 1, spelt_number(0), "") for name in ("m", "n", "k", "batch")}
_STRING = re.compile(r'"(?:[^"\\]|\\.)*"')


class _Lines:
    """The lines of a document's strings, which `json` does not keep. Ask in the file's order."""

    def __init__(self, text: str) -> None:
        self._line = 1
        self._strings = (
            (number, json.loads(string))
            for number, line in enumerate(text.split("\n"), start=1)
            for string in _STRING.findall(line)
        )

    def of(self, value: Any) -> int:
        """What is no string is said to be on the line of the last that was."""
        if isinstance(value, str):
            self._line = next((at for at, x in self._strings if x == value), self._line)
        return self._line


def read(text: str, path: Path) -> Workload:
    tally, lines = Tally(path), _Lines(text)
    for key, entries in _members(text, path):
        with tally.line(lines.of(key)):
            trans_b = _TRANS_B.get(plain_name(key))
            if trans_b is None and isinstance(entries, list):
                raise UsageError(f"there is no list {key!r}; name it {' or '.join(_TRANS_B)}")
            if trans_b and not isinstance(entries, list | None):
                raise UsageError(f'{key} is not a list; give one such as ["M N K batch"]')
        for entry in entries if trans_b and entries else ():
            with tally.line(line := lines.of(entry)):
                given = _sizes(entry) | {"trans_b": trans_b, "a_type": "half"}
                tally.add(Shape(problem_of(GEMM, given), line=line, spelt_with_batch=True))
    return tally.workload()


def _members(text: str, path: Path) -> tuple[tuple[str, Any], ...]:
    try:
        members = json.loads(text, object_pairs_hook=tuple)  # a key that is repeated loses nothing
    except json.JSONDecodeError as error:
        raise UsageError(
            f"{path}, line {error.lineno}: this is not JSON ({error.msg}); mend it"
        ) from None
    except (ValueError, RecursionError):
        members = None
    if not isinstance(members, tuple):
        raise UsageError(
            f"{path} is no list of shapes; give an object with {' or '.join(_TRANS_B)}"
        )
    return members


def _sizes(entry: Any) -> dict[str, Any]:
    if not isinstance(entry, str) or len(entry.split()) != len(_SIZES):
        raise UsageError(f'{reprlib.repr(entry)} is not a shape; give the string "M N K batch"')
    return read_flags([*_SIZES.values()], dict(zip(_SIZES, entry.split(), strict=True)))
