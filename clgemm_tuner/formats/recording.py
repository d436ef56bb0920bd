"""Recorded times of a space's configurations, from a CSV or a T4 file."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from clgemm_tuner.formats import t4
from clgemm_tuner.formats.delimited import Table, plain_name, read_table
from clgemm_tuner.formats.files import read_text
from clgemm_tuner.formats.trial_table import OWN_COLUMNS
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.listing import Listing, grid_strides
from clgemm_tuner.model.trial import Candidate, Status, Trial, Value

_ONLY_VARIANT = "kernel"
_NO_TIME = {"", "-", "nan", "na", "n/a", "#n/a", "null", "none", "inf", "failed"}
_ROW_NUMBERS = ("", "unnamed_0")  # as pandas writes them
_Column = Sequence[Value | None]


class Recording:
    """`listings` has the configurations alone, so a search sees a time only by asking for it."""

    def __init__(
        self,
        variants: Sequence[str],
        parameters: Mapping[str, _Column],
        outcomes: Sequence[float | Status],
    ) -> None:
        self.listings: dict[str, Listing] = {}
        self._outcomes: dict[str, list[float | Status]] = {}
        times = np.array([math.inf if isinstance(x, Status) else x for x in outcomes])
        self.optimum_ms = float(times.min())
        # In a fixed order, so that the order of rows and columns changes no search.
        for variant in sorted(set(variants)):
            rows = [row for row, name in enumerate(variants) if name == variant]
            rows = [rows[place] for place in np.argsort(times[rows], kind="stable")]
            own = {
                name: [parameters[name][row] for row in rows]
                for name in sorted(parameters, key=str.casefold)
            }
            self.listings[variant], firsts = _listing(own, len(rows))
            self._outcomes[variant] = [outcomes[rows[first]] for first in firsts]

    def trial(self, candidate: Candidate) -> Trial:
        index = self.listings[candidate.variant].index(candidate.parameters)
        assert index is not None
        outcome = self._outcomes[candidate.variant][index]
        if isinstance(outcome, Status):
            return Trial(candidate, outcome)
        return Trial(candidate, Status.OK, (outcome,))


def read(path: Path) -> Recording:
    text = read_text(path)
    if text.lstrip().startswith("{"):
        recording = _from_trials(t4.parse(text, path, _ONLY_VARIANT))
    else:
        recording = _from_table(read_table(text, path, "time_ms"))
    if recording.optimum_ms == math.inf:
        raise UsageError(f"no configuration in {path} has a time; give a file in which some ran")
    return recording


def _listing(columns: Mapping[str, _Column], length: int) -> tuple[Listing, list[int]]:
    """Also the row of each configuration: its first, and so its fastest, if it is repeated."""
    parameters: dict[str, list[Any]] = {}
    for name, column in columns.items():
        if values := set(column) - {None}:
            ordered = sorted(
                values, key=lambda x: (1, x.casefold(), x) if isinstance(x, str) else (0, x)
            )
            parameters[name] = [*ordered, None] if None in column else ordered
    if math.prod(map(len, parameters.values())) >= 1 << 62:
        raise UsageError(
            "the file's parameters have over 2**62 combinations; remove the columns that are "
            "measurements rather than parameters"
        )
    cells = np.zeros(length, np.int64)
    for (name, ordered), stride in zip(parameters.items(), grid_strides(parameters), strict=True):
        rank_of = {value: rank for rank, value in enumerate(ordered)}
        cells += np.fromiter(map(rank_of.__getitem__, columns[name]), np.int64) * stride
    distinct, firsts = np.unique(cells, return_index=True)
    return Listing(parameters, distinct), firsts.tolist()


def _from_trials(trials: Sequence[Trial]) -> Recording:
    configs = [trial.candidate.parameters for trial in trials]
    names = {name for config in configs for name in config}
    return Recording(
        [trial.candidate.variant for trial in trials],
        {name: [config.get(name) for config in configs] for name in names},
        [trial.time_ms if trial.ok else trial.status for trial in trials],
    )


def _from_table(table: Table) -> Recording:
    own: dict[str, Sequence[str]] = {}
    parameters: dict[str, _Column] = {}
    repeated = [name for name, count in Counter(table.names).items() if name and count > 1]
    for name, column in zip(table.names, table.columns, strict=True):
        if plain_name(name) in own or name in repeated:
            raise UsageError(f"{table.path} has two columns named {name}; remove one")
        if plain_name(name) in OWN_COLUMNS:
            own[plain_name(name)] = column
        elif plain_name(name) not in _ROW_NUMBERS:
            values = {cell: _value(cell, table.separator) for cell in set(column)}
            parameters[name] = [values[cell] for cell in column]
    if not parameters:
        raise UsageError(f"{table.path} has no parameters; give a column for each")
    variants = [cell.strip() for cell in own.get("variant", [_ONLY_VARIANT] * len(table.lines))]
    for name, values_of in parameters.items():
        having = {v for v, value in zip(variants, values_of, strict=True) if value is not None}
        if None in values_of:
            for row, value in enumerate(values_of):
                if value is None and variants[row] in having:
                    raise table.error(row, f"{name} is empty; fill it in, or remove the row")
    statuses = own.get("status", [""] * len(variants))
    if {"variant", "status"} <= own.keys() and "" in statuses:  # a total would pass for a variant
        raise table.error(statuses.index(""), "status is empty; fill it in, or remove the row")
    cells = enumerate(zip(own["time_ms"], statuses, strict=True))
    return Recording(variants, parameters, [_outcome(table, row, *pair) for row, pair in cells])


def _outcome(table: Table, row: int, time: str, status: str) -> float | Status:
    if status and (plain := plain_name(status)) != Status.OK and plain in list(Status):
        return Status(plain)
    if time.strip().casefold() in _NO_TIME:
        return Status.LAUNCH_ERROR
    value = _value(time, table.separator)
    if not isinstance(value, int | float) or value <= 0:
        raise table.error(
            row, f"time_ms is {time!r}; give a number above 0, or nothing for a failure"
        )
    return float(value)


def _value(cell: str, separator: str) -> Value | None:
    text = cell.strip().removeprefix("'")
    try:
        # Where commas do not part the cells, they are decimal points.
        number = float(text if separator == "," else text.replace(",", "."))
    except ValueError:
        return text or None
    if not math.isfinite(number):
        return text
    return int(number) if number.is_integer() else number
