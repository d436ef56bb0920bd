"""Writes trials as a pandas DataFrame, or as a CSV file that `replay` can read."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from clgemm_tuner.interop.files import write_text
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Trial

OWN_COLUMNS = ("variant", "status", "time_ms", "log")  # no parameter may take these names
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def trial_frame(trials: Sequence[Trial]) -> Any:
    import pandas as pd  # slow to import

    rows = [_row(trial) | {"log": trial.log} for trial in trials]
    return pd.DataFrame(rows, columns=[*_columns(trials), "log"]).astype({"time_ms": float})


def write(path: Path, trials: Sequence[Trial]) -> None:
    """Write the trials of one problem, with a column for each parameter."""
    _write(path, _columns(trials), map(_row, trials))


def write_all(path: Path, trials: Mapping[Problem, Sequence[Trial]]) -> None:
    """Write the trials of many problems, with all of a kernel's parameters in one cell."""
    rows = [
        {
            "routine": problem.routine,
            "problem": _assignments(problem.size_items + problem.option_items),
        }
        | _row(trial)
        | {"parameters": _assignments(trial.candidate.items), "log": trial.log}
        for problem, problem_trials in trials.items()
        for trial in problem_trials
    ]
    _write(path, ["routine", "problem", "variant", "parameters", "status", "time_ms", "log"], rows)


def _assignments(items: Iterable[tuple[str, object]]) -> str:
    return " ".join(f"{name}={value}" for name, value in items)


def _write(path: Path, columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> None:
    text = io.StringIO()
    table = csv.DictWriter(text, columns, extrasaction="ignore", lineterminator="\n")
    table.writerow({name: escape_formula(name) for name in columns})
    table.writerows({name: escape_formula(cell) for name, cell in row.items()} for row in rows)
    write_text(path, text.getvalue())


def _columns(trials: Sequence[Trial]) -> list[str]:
    parameters = dict.fromkeys(name for trial in trials for name, _ in trial.candidate.items)
    metrics = dict.fromkeys(name for trial in trials for name, _ in trial.metrics)
    return ["variant", *parameters, "status", "time_ms", *metrics]


def _row(trial: Trial) -> dict[str, Any]:
    outcome = {"status": trial.status.value, "time_ms": trial.time_ms if trial.ok else None}
    kernel = {"variant": trial.candidate.variant, **trial.candidate.parameters}
    return kernel | outcome | dict(trial.metrics)


def escape_formula(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would otherwise run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
