"""Loads the recorded times of a search space from a CSV or a T4 file, for `replay` or a prior."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from clgemm_tuner.interop.files import read_all_chunks
from clgemm_tuner.interop.trials import t4, time_table
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.listing import Floats, Listing, grid_strides
from clgemm_tuner.model.trial import Candidate, Status, Trial, Value

DEFAULT_VARIANT = "kernel"  # for a file that names none
_Column = Sequence[Value | None]


class Recording:
    """The recorded outcome of each configuration.

    `listings` holds only the configurations, so a search learns a time only by calling `trial`.
    `times_ms` is for a recording that serves as a prior. It is in the order of the listings, with
    infinity for a failure.
    """

    def __init__(
        self,
        variants: Sequence[str],
        parameters: Mapping[str, _Column],
        outcomes: Sequence[float | Status],
    ) -> None:
        self.listings: dict[str, Listing] = {}
        self.times_ms: dict[str, Floats] = {}
        self._outcomes: dict[str, list[float | Status]] = {}
        times = np.array([math.inf if isinstance(x, Status) else x for x in outcomes], float)
        self.optimum_ms = float(times.min(initial=math.inf))
        # Sort everything, so that the order of rows and columns in the file does not affect a
        # search.
        for variant in sorted(set(variants)):
            rows = [row for row, name in enumerate(variants) if name == variant]
            rows = [rows[position] for position in np.argsort(times[rows], kind="stable")]
            own = {
                name: [parameters[name][row] for row in rows]
                for name in sorted(parameters, key=str.casefold)
            }
            self.listings[variant], firsts = _listing(own, len(rows))
            self._outcomes[variant] = [outcomes[rows[first]] for first in firsts]
            self.times_ms[variant] = times[rows][firsts]

    def trial(self, candidate: Candidate) -> Trial:
        index = self.listings[candidate.variant].index(candidate.parameters)
        assert index is not None
        outcome = self._outcomes[candidate.variant][index]
        if isinstance(outcome, Status):
            return Trial(candidate, outcome)
        return Trial(candidate, Status.OK, (outcome,))


def read(path: Path) -> Recording:
    """Read a T4 file if it starts with a brace, and otherwise a CSV file."""
    chunks = read_all_chunks(path)
    if "".join(chunks[:1]).lstrip().startswith("{"):
        recording = from_trials(t4.parse("".join(chunks), path, DEFAULT_VARIANT))
    else:
        recording = Recording(*time_table.read(chunks, path, DEFAULT_VARIANT))
    if recording.optimum_ms == math.inf:
        raise UsageError(f"no configuration in {path} has a time; give a file in which some ran")
    return recording


def _listing(columns: Mapping[str, _Column], length: int) -> tuple[Listing, list[int]]:
    """Return the listing of the distinct configurations, and the row of each.

    The rows are sorted by time, so a configuration that is repeated gets its fastest row.
    """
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


def from_trials(trials: Sequence[Trial]) -> Recording:
    configs = [trial.candidate.parameters for trial in trials]
    names = {name for config in configs for name in config}
    return Recording(
        [trial.candidate.variant for trial in trials],
        {name: [config.get(name) for config in configs] for name in names},
        [trial.time_ms if trial.ok else trial.status for trial in trials],
    )
