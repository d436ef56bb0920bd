"""The CSV file of a program's calls: a row for each problem. It is a workload too."""

import csv
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from clgemm_tuner.model.problem import Problem

Cells = frozenset[tuple[str, str]]  # those of a problem that are not empty, by their columns
Kind = tuple[Cells, str]  # and the cell of beta
_FIRST_COLUMNS = ("routine", "m", "n", "k", "batch", "trans_a", "trans_b", "precision")
_LAST_COLUMNS = ("beta", "count")
_PATIENCE_S = 30


def kind_of(problem: Problem, has_beta: bool | None) -> Kind:
    """Of beta only this matters to a kernel's speed: whether it is 0. None if there is none."""
    cells = frozenset((name, str(value)) for name, value in problem.to_json().items())
    return cells, "" if has_beta is None else str(int(has_beta))


def add_calls(path: Path, calls: Mapping[Kind, int]) -> None:
    """Raises OSError or ValueError, and then has left the file as it was."""
    from filelock import FileLock  # slow to import, and few programs record

    if not path.parent.is_dir():
        raise ValueError("its folder does not exist")
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise ValueError("it is not a file that can be written")
    with FileLock(f"{path}.lock").acquire(_PATIENCE_S, poll_interval=0.002):
        rows: dict[Cells, tuple[str, int]] = {}
        for (cells, beta), count in (*_read(path), *calls.items()):
            earlier_beta, earlier_count = rows.get(cells, ("", 0))
            rows[cells] = max(beta, earlier_beta), count + earlier_count
        _replace(path, rows)


def _read(path: Path) -> list[tuple[Kind, int]]:
    if not path.exists() or not path.stat().st_size:
        return []
    calls = []
    try:
        with path.open(encoding="utf-8-sig", newline="") as stream:
            names, *rows = filter(None, csv.reader(stream))
        if (*names[: len(_FIRST_COLUMNS)], *names[-2:]) != (*_FIRST_COLUMNS, *_LAST_COLUMNS):
            raise ValueError(names)
        for *cells, beta, count in rows:
            filled = frozenset(pair for pair in zip(names[:-2], cells, strict=True) if pair[1])
            calls.append(((filled, beta), int(count)))
    except (ValueError, csv.Error):
        raise ValueError("it holds something other than a record of calls") from None
    return calls


def _replace(path: Path, rows: Mapping[Cells, tuple[str, int]]) -> None:
    """In one step, so that a program that is killed leaves a whole file."""
    others = {name for cells in rows for name, _ in cells}.difference(_FIRST_COLUMNS)
    draft = path.with_name(f"{path.name}.draft")
    try:
        with draft.open("w", encoding="utf-8", newline="") as stream:
            columns = (*_FIRST_COLUMNS, *sorted(others), *_LAST_COLUMNS)
            writer = csv.DictWriter(stream, columns, lineterminator="\n")
            writer.writeheader()
            for cells, (beta, count) in rows.items():
                writer.writerow(dict(cells, beta=beta, count=str(count)))
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
