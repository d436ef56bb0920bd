"""Reads a CSV file with a shape in each row, such as DeepBench's or a record of `blas` calls."""

import functools
import re
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from clgemm_tuner import catalog
from clgemm_tuner.formats.bench_flags import REFUSED
from clgemm_tuner.formats.delimited import Table, find_table, plain_name
from clgemm_tuner.formats.shape_cells import read_cells, special_flags
from clgemm_tuner.formats.shapes import GEMM, TYPES, Tally, problem_of
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import truth_of
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.model.workload import Shape, Workload

_OTHER_HEADINGS = {
    "trans_a": ("a_t", "ta", "transpose_a", "a_transpose", "a_trans", "op_a", "trans"),
    "trans_b": ("b_t", "tb", "transpose_b", "b_transpose", "b_trans", "op_b"),
    "batch": ("batch_count", "batch_size", "batches"),
    "precision": ("data_type",),
    "bias": ("bias_vector", "use_bias"),
    "activation": ("activation_type",),
    "count": ("calls", "call_count"),
}
_OF_ANY_ROUTINE = ("routine", "count", "alpha", "beta", "a_type")
_EMPTY = ("", "-", "na", "n/a", "null")
_TOTALS = ("total", "totals", "subtotal", "grand total")  # whose sums would pass for sizes
# In a table of several routines, these say as little as an empty cell.
_IDLE = {"trans_a": "N", "trans_b": "N", "batch": 1, "bias": False, "activation": "none"}


def read(text: str, path: Path) -> Workload | None:
    """None if the text has no header of such a table."""
    if (table := find_table(text, path, _is_header)) is None:
        return None
    columns = _columns(table)
    labelled = zip(table.lines, table.columns[0], zip(*columns.values(), strict=True), strict=True)
    rows = {line: row for line, label, row in labelled if label.strip().casefold() not in _TOTALS}
    first_lines = {row: line for line, row in reversed(rows.items())}
    tally = Tally(path)
    for row, repeats in Counter(rows.values()).items():
        if list(map(_column, row)) == list(columns):  # as where two files were joined
            continue
        with tally.line(line := first_lines[row]):
            cells = {x: y.strip().removeprefix("'") for x, y in zip(columns, row, strict=True)}
            filled = {name: cell for name, cell in cells.items() if cell.casefold() not in _EMPTY}
            tally.add(_shape(filled, table.separator, repeats, line))
    return tally.workload()


def _is_header(headings: list[str]) -> bool:
    names = set(map(_column, headings))
    sizes = {x.name for one in catalog.routines().values() for x in one.problem_flags if x.most}
    return names >= {"m", "n", "k"} or ("routine" in names and bool(names & sizes))


def _column(heading: str) -> str | None:
    """`transA`, `Trans A` and `a_t` are all `trans_a`, and `M (rows)` is `m`."""
    name = plain_name(re.sub(r"\s\([^(]*\)$|^\[\d+\]:", "", heading))
    # Only its underscore tells `d_type` from NumPy's word.
    return "precision" if name == "dtype" else _spellings().get(name.replace("_", ""))


@functools.cache
def _spellings() -> dict[str, str]:
    flags = [flag.name for one in catalog.routines().values() for flag in one.problem_flags]
    return {
        heading.replace("_", "").casefold(): name
        for name in (*flags, *_OF_ANY_ROUTINE, *TYPES, "bias_type", *REFUSED)
        for heading in (name, *_OTHER_HEADINGS.get(name, ()))
    }


def _columns(table: Table) -> dict[str, tuple[str, ...]]:
    """Those that say something of a shape."""
    columns = {}
    for heading, cells in zip(table.names, table.columns, strict=True):
        if (name := _column(heading)) in columns:
            raise UsageError(f"{table.path} has two columns for {name}; remove or rename one")
        if name:
            columns[name] = cells
    return columns


def _shape(cells: Mapping[str, str], separator: str, repeats: int, line: int) -> Shape:
    routine = _routine(cells.get("routine", GEMM))
    own = [flag.name for flag in routine.problem_flags]
    if missing := [x.name for x in routine.problem_flags if x.is_essential and x.name not in cells]:
        raise UsageError(f"{routine.name} has no {missing[0]} here; fill it in, or remove the row")
    # In a table of GEMMs, a column such as `elements` is its author's own.
    foreign = special_flags().keys() - own
    values = read_cells({x: cell for x, cell in cells.items() if x not in foreign}, separator)
    if routine.name != GEMM:
        _require_unused_empty(routine, values)
    refusals = [
        f"{name} {cells[name]} is not supported; leave it out"
        for name in REFUSED
        if name in cells and truth_of(cells[name]) is not False
    ]
    problem = problem_of(routine.name, values, refusals)
    count = values.get("count", 1) * repeats
    return Shape(problem, values.get("alpha", 1), values.get("beta", 0), count=count, line=line)


def _routine(cell: str) -> LibraryRoutine:
    name = cell.casefold()
    return catalog.routine(f"x{name}" if f"x{name}" in catalog.routines() else name)


def _require_unused_empty(routine: LibraryRoutine, values: Mapping[str, Any]) -> None:
    used = {*_OF_ANY_ROUTINE, *REFUSED, *(flag.name for flag in routine.problem_flags)}
    for name, value in values.items():
        if name not in used and value != (_IDLE | {"layout": "col"}).get(name):
            raise UsageError(f"{routine.name} takes no {name}; leave that cell empty")
