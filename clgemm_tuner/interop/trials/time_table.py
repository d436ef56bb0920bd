"""Reads a table with a column for each parameter and a column of times."""

import contextlib
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from clgemm_tuner.interop.csv_table import NO_VALUE, CsvTable, data_rows, find_table, plain_name
from clgemm_tuner.interop.files import warn
from clgemm_tuner.interop.trials.t4 import STATUS_OF_INVALIDITY
from clgemm_tuner.interop.trials.trial_table import OWN_COLUMNS
from clgemm_tuner.interop.values import (
    formatted_integer,
    ms_per,
    parameter_value,
    real_numbers,
    to_ms,
)
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.trial import Status, Value

_NO_TIME = NO_VALUE | {"nan", "#n/a", "none", "inf", "failed"}
_ROW_NUMBERS = ("", "unnamed_0")  # as pandas writes them
_UNIT_HEADINGS = ("unit", "units", "time_unit", "timeunit")
_TIME_HEADING = re.compile(
    r"((kernel|run|exec|execution|elapsed|gpu|mean|avg|median)_?)?(time|duration|latency|elapsed)"
    r"(_in)?(_(?P<unit>[^_]+))?"
)
_MEASUREMENT = re.compile(r"[gt]flops?(_s)?|gbps|gb_s|(.+_)?time_(ns|us|ms|s)")
_WITH_UNIT = re.compile(r"(.*[\d.])\s*([^\W\d_]+)")
_STATUSES = {
    **dict.fromkeys(("", "pass", "passed", "success", "valid"), Status.OK),
    **dict.fromkeys(("fail", "failed", "failure", "error", "invalid"), Status.LAUNCH_ERROR),
    "incorrect": Status.WRONG,
    **STATUS_OF_INVALIDITY,
    **{status.value: status for status in Status},
}


class TimeTable(NamedTuple):
    """The contents of a table of times. Each sequence has one item for each row."""

    variants: Sequence[str]
    parameters: dict[str, Sequence[Value | None]]
    outcomes: Sequence[float | Status]  # a time in milliseconds, or how the trial failed


def read(chunks: Sequence[str], path: Path, default_variant: str) -> TimeTable:
    table = find_table(chunks, path, lambda names: _time_position(names) is not None)
    if table is None:
        raise UsageError(
            f"{path} has no header with a column time_ms beside others; add one. "
            "time_s, time_us and time_ns are read too"
        )
    own, positions = _column_positions(table)
    required = [own["status"]] if {"variant", "status"} <= own.keys() else [*positions.values()]
    rows: dict[tuple[str, ...], int] = {}  # the line of each distinct row
    for line, cells in data_rows(table, required, measured=[own["time_ms"]]):
        rows.setdefault(tuple(cells), line)
    lines = list(rows.values())

    def column(position: int | None, default: str = "") -> list[str]:
        return [default if position is None else row[position].strip() for row in rows]

    variants, statuses = column(own.get("variant"), default_variant), column(own.get("status"))
    parameters = {name: _values(column(position), table) for name, position in positions.items()}
    for name, values in parameters.items():
        having = {v for v, value in zip(variants, values, strict=True) if value is not None}
        for line, variant, value in zip(lines, variants, values, strict=True):
            if value is None and variant in having:
                raise table.error(line, f"{name} is empty; fill it in, or remove the row")
    if {"variant", "status"} <= own.keys() and "" in statuses:
        line = lines[statuses.index("")]
        raise table.error(line, "status is empty; fill it in, or remove the row")
    if unknown := sorted(x for x in set(statuses) if plain_name(x) not in _STATUSES):
        warn(path, f"the status {unknown[0]!r} is not known; its rows count if they have a time")
    table.warn_about_ignored(set(range(len(table.names))) - {*own.values(), *positions.values()})
    known = {status: _STATUSES.get(plain_name(status), Status.OK) for status in set(statuses)}
    cells_and_units = list(zip(column(own["time_ms"]), column(own.get("unit")), strict=True))
    times = _TimeColumn(table, own["time_ms"], [cell for cell, _ in cells_and_units])
    outcomes = [
        times.outcome(line, cell, unit) if known[status] is Status.OK else known[status]
        for line, (cell, unit), status in zip(lines, cells_and_units, statuses, strict=True)
    ]
    return TimeTable(variants, parameters, outcomes)


def _unit_of(heading: str) -> str:
    """Return the unit that the heading of a time column states, or "" if it states none."""
    found = _TIME_HEADING.fullmatch(plain_name(heading))
    return (found["unit"] or "") if found else ""


def _time_position(names: Sequence[str]) -> int | None:
    """Return the column of the times: `time_ms`, else the first with a unit, else `time`."""
    plain = [plain_name(name) for name in names]
    if "time_ms" in plain:
        return plain.index("time_ms")
    with_unit = (position for position, name in enumerate(names) if ms_per(_unit_of(name)))
    without = (
        position for position, name in enumerate(plain) if name in ("time", "runtime", "duration")
    )
    return next(with_unit, next(without, None))


def _column_positions(table: CsvTable) -> tuple[dict[str, int], dict[str, int]]:
    """Return the positions of the columns that describe a trial, and those of the parameters."""
    time_position, first = _time_position(table.names), table.first_row()
    own: dict[str, int] = {}
    parameters: dict[str, int] = {}
    counts = Counter(table.names)
    for position, name in enumerate(table.names):
        plain = "time_ms" if position == time_position else plain_name(name)
        if plain in own or (name and counts[name] > 1):
            raise UsageError(f"{table.path} has two columns named {name}; remove one")
        if plain in OWN_COLUMNS:
            own[plain] = position
        elif plain in _UNIT_HEADINGS and (ms_per(first[position]) or not first[position].strip()):
            own["unit"] = position
        elif parameters and _is_the_tuners_layout(own):
            continue  # a metric
        elif not (plain in _ROW_NUMBERS or _MEASUREMENT.fullmatch(plain) or ms_per(_unit_of(name))):
            parameters[name] = position
    if not parameters:
        raise UsageError(f"{table.path} has no parameters; give a column for each")
    return own, parameters


def _is_the_tuners_layout(own: Mapping[str, int]) -> bool:
    """Return whether the columns so far are those of `--csv`, which writes metrics after them."""
    return own.get("variant") == 0 and "status" in own and own.get("time_ms") == own["status"] + 1


class _TimeColumn:
    """Parses the times. A unit in the cell overrides the row's, which overrides the column's."""

    def __init__(self, table: CsvTable, position: int, cells: Sequence[str]) -> None:
        self._table, self._heading = table, table.names[position]
        unit_below = table.units()[position]
        self._unit = unit_below if ms_per(unit_below) else _unit_of(self._heading)
        self._parts = {cell: _number_and_unit(cell) for cell in set(cells)}
        texts = [text for text, _ in self._parts.values()]
        self._numbers = real_numbers(texts, comma_may_be_decimal=table.separator != ",")

    def outcome(self, line: int, cell: str, row_unit: str) -> float | Status:
        if cell.casefold() in _NO_TIME:
            return Status.LAUNCH_ERROR
        text, cell_unit = self._parts[cell]
        value, unit = self._numbers.get(text, 0), cell_unit or row_unit or self._unit
        if text not in self._numbers and re.fullmatch(r"\d+[.,]\d{3}", text):
            cause = f"is {cell!r}, which is ambiguous; write it without grouping the digits"
        elif not 0 < value < math.inf:
            cause = f"is {cell!r}; give a number above 0, or nothing for a failure"
        elif not unit:
            cause = "has no unit; name the column time_s, time_ms, time_us or time_ns"
        elif (ms := ms_per(unit)) is None:
            cause = f"has the unknown unit {unit!r}; give s, ms, us or ns"
        else:
            return to_ms(value, ms)
        raise self._table.error(line, f"{self._heading} {cause}")


def _number_and_unit(cell: str) -> tuple[str, str]:
    text = cell.removeprefix("'")
    parts = text[-1:].isalpha() and _WITH_UNIT.fullmatch(text)
    return (parts[1], parts[2]) if parts else (text, "")


def _values(cells: Sequence[str], table: CsvTable) -> Sequence[Value | None]:
    """Return the values of a parameter's column, with None for an empty cell."""
    # If commas do not separate the cells, they are decimal marks.
    texts = {cell: cell.removeprefix("'") for cell in set(cells)}
    values = {x: parameter_value(text, table.separator != ",") for x, text in texts.items() if text}
    if any(map(str.isdigit, values)):  # so 1,024 beside 512 is a whole number too
        whole = formatted_integer(0, None, point_is_decimal=table.separator == ",")
        with contextlib.suppress(ValueError):
            values = {cell: whole(texts[cell]) for cell in values}
    return [values.get(cell) for cell in cells]
