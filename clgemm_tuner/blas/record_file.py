"""Reads and writes the CSV file of recorded calls. It has a row for each problem.

The `workload` command accepts the same file.
"""

import csv
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from clgemm_tuner.model.problem import Problem
from clgemm_tuner.store.replacement import replacing
from clgemm_tuner.store.sharing import locked

Cells = frozenset[tuple[str, str]]  # a problem's (column, value) pairs, without the empty ones
CallKind = tuple[Cells, str]  # a problem, and the text of its beta column
FIRST_COLUMNS = ("routine", "m", "n", "k", "batch", "trans_a", "trans_b", "precision")
_LAST_COLUMNS = ("beta", "count")
_LOCK_TIMEOUT_S = 30


def kind_of(problem: Problem, has_beta: bool | None) -> CallKind:
    """Return the key under which a call is counted. `has_beta` is None for a routine without beta.

    Beta is recorded as 0 or 1, because a kernel's speed depends only on whether it is zero.
    """
    cells = frozenset((name, str(value)) for name, value in problem.to_json().items())
    return cells, "" if has_beta is None else str(int(has_beta))


def add_calls(path: Path, calls: Mapping[CallKind, int]) -> None:
    """Add the counts to the file. Raise OSError or ValueError if that fails.

    The file is then unchanged.
    """
    if not path.parent.is_dir():
        raise ValueError("its folder does not exist")
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise ValueError("it is not a file that can be written")
    with locked(path.with_name(f"{path.name}.lock"), _LOCK_TIMEOUT_S):
        rows: dict[Cells, tuple[str, int]] = {}
        for (cells, beta), count in (*_read(path), *calls.items()):
            earlier_beta, earlier_count = rows.get(cells, ("", 0))
            rows[cells] = max(beta, earlier_beta), count + earlier_count
        _replace(path, rows)


def _read(path: Path) -> list[tuple[CallKind, int]]:
    if not path.exists() or not path.stat().st_size:
        return []
    calls = []
    try:
        with path.open(encoding="utf-8-sig", newline="") as stream:
            names, *rows = filter(None, csv.reader(stream))
        if (*names[: len(FIRST_COLUMNS)], *names[-2:]) != (*FIRST_COLUMNS, *_LAST_COLUMNS):
            raise ValueError(names)
        for *cells, beta, count in rows:
            filled = frozenset(pair for pair in zip(names[:-2], cells, strict=True) if pair[1])
            calls.append(((filled, beta), int(count)))
    except (ValueError, csv.Error):
        raise ValueError("it holds something other than a record of calls") from None
    return calls


def _replace(path: Path, rows: Mapping[Cells, tuple[str, int]]) -> None:
    """Write the file atomically, so that a program that is killed leaves a complete file."""
    others = {name for cells in rows for name, _ in cells}.difference(FIRST_COLUMNS)
    with replacing(path, is_locked=True) as draft:
        with draft.open("w", encoding="utf-8", newline="") as stream:
            columns = (*FIRST_COLUMNS, *sorted(others), *_LAST_COLUMNS)
            writer = csv.DictWriter(stream, columns, lineterminator="\n")
            writer.writeheader()
            for cells, (beta, count) in rows.items():
                writer.writerow(dict(cells, beta=beta, count=str(count)))
        if path.exists():
            shutil.copymode(path, draft)
