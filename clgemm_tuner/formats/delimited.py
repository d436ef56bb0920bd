"""Reads a table as people save one: any usual separator, a title above it, empty rows."""

import csv
import io
import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from clgemm_tuner.model.errors import UsageError

_SEPARATORS = ",;\t|"
_MOST_TITLE_LINES = 50
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]$|N/A$)")  # but not a spreadsheet's #REF!


@dataclass(frozen=True)
class Table:
    path: Path
    names: list[str]
    columns: list[tuple[str, ...]]
    lines: list[int]  # where each row stands in the file
    separator: str

    def error(self, row: int, fault: str) -> UsageError:
        return UsageError(f"{self.path}, line {self.lines[row]}: {fault}")


def plain_name(heading: str) -> str:
    """`Time (ms)` and `TIME_MS` are both `time_ms`."""
    return "_".join(re.findall(r"[^\W_]+", heading.casefold()))


def read_table(text: str, path: Path, key_column: str) -> Table:
    """The header is the first line that names `key_column` among others."""
    table = find_table(text, path, lambda names: key_column in map(plain_name, names))
    if table is None:
        raise UsageError(f"{path} has no header with a column {key_column} beside others; add one")
    return table


def find_table(text: str, path: Path, is_header: Callable[[list[str]], bool]) -> Table | None:
    """None if no line near the top is a header."""
    stream = io.StringIO(text, newline=None)
    try:
        if not (header := _find_header(stream, is_header)):
            return None
        header_line, separator, names = header
        reader = csv.reader(stream, delimiter=separator, skipinitialspace=True)
        rows, lines = [], []
        for row in reader:
            if not "".join(row).strip() or _COMMENT.match(row[0]):
                continue
            lines.append(header_line + reader.line_num)
            if len(row) != len(names):
                if "".join(row[len(names) :]).strip():
                    raise UsageError(
                        f"{path}, line {lines[-1]}: {len(row)} cells under {len(names)} headings; "
                        f"quote any cell that holds {separator!r}"
                    )
                row = (row + [""] * len(names))[: len(names)]
            rows.append(row)
    except csv.Error as error:
        raise UsageError(f"{path} is not a CSV file ({error}); check its quotes") from error
    if not rows:
        raise UsageError(f"{path} has no rows under its header; give a file that has")
    return Table(path, names, list(zip(*rows, strict=True)), lines, separator)


def _find_header(
    stream: io.StringIO, is_header: Callable[[list[str]], bool]
) -> tuple[int, str, list[str]] | None:
    """Leaves the stream after it."""
    lines = list(itertools.islice(stream, _MOST_TITLE_LINES))
    for separators in (_SEPARATORS, " "):  # spaces last, since they also part the words of a title
        for (number, line), separator in itertools.product(enumerate(lines, start=1), separators):
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            names = [cell.strip() for cell in cells]
            is_title = separator == " " and not all(name.isidentifier() for name in names if name)
            if sum(map(bool, names)) > 1 and is_header(names) and not is_title:
                stream.seek(sum(map(len, lines[:number])))
                return number, separator, names
    return None
