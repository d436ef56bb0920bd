"""Reads a table as people save one: any usual separator, a title above it, empty rows."""

import csv
import io
import itertools
import re
from dataclasses import dataclass
from pathlib import Path

from clgemm_tuner.model.errors import UsageError

_SEPARATORS = ",;\t| "
_MOST_TITLE_LINES = 50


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
    stream = io.StringIO(text, newline=None)
    try:
        header_line, separator, names = _find_header(stream, path, key_column)
        reader = csv.reader(stream, delimiter=separator, skipinitialspace=True)
        rows, lines = [], []
        for row in reader:
            if not "".join(row).strip() or row[0].startswith("#"):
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


def _find_header(stream: io.StringIO, path: Path, key_column: str) -> tuple[int, str, list[str]]:
    for number, line in enumerate(itertools.islice(stream, _MOST_TITLE_LINES), start=1):
        for separator in _SEPARATORS:
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            names = [cell.strip() for cell in cells]
            is_title = separator == " " and not all(name.isidentifier() for name in names if name)
            if sum(map(bool, names)) > 1 and key_column in map(plain_name, names) and not is_title:
                return number, separator, names
    raise UsageError(f"{path} has no header with a column {key_column} beside others; add one")
