"""Reads a CSV file with a shape in each row, such as DeepBench's or a record of `blas` calls."""

import dataclasses
import functools
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from clgemm_tuner import catalog
from clgemm_tuner.interop.csv_table import (
    NO_VALUE,
    CsvTable,
    data_rows,
    find_table,
    is_number,
    plain_name,
)
from clgemm_tuner.interop.hipblaslt.bench_flags import REFUSED
from clgemm_tuner.interop.shapes import GEMM, MAX_COUNT, TYPES, ShapeCollector, problem_of
from clgemm_tuner.interop.values import formatted_integer, parse_type, transpose_letter, yes_or_no
from clgemm_tuner.model.element import ELEMENTS
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import Flag, any_number, one_of, truth_of
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.model.workload import Shape, Workload

_OTHER_HEADINGS = {
    "trans_a": ("a_t", "ta", "transpose_a", "a_transpose", "a_trans", "op_a", "trans"),
    "trans_b": ("b_t", "tb", "transpose_b", "b_transpose", "b_trans", "op_b"),
    "uplo": ("fill", "fill_mode"),
    "batch": ("batch_count", "batch_size", "batches"),
    "precision": ("data_type",),
    "bias": ("bias_vector", "use_bias"),
    "activation": ("activation_type",),
    "count": ("calls", "call_count"),
}
# These headings can also mean something else. One is used only if no column has a heading from the
# list above for the same thing, and if the value in its first row is valid.
_LIKELY_HEADINGS = {
    "batch": (
        *("b", "bs", "bsz", "batch_sz", "batch_dim", "batch_num", "batch_cnt", "n_batch"),
        *("n_batches", "num_batch", "num_batches", "number_of_batches"),
    ),
    "count": ("n_calls", "num_calls", "number_of_calls", "occurrences", "invocations"),
    "precision": ("type", "prec", "in_type", "in_dtype", "input_type", "input_dtype", "a_dtype"),
    "b_type": ("b_dtype",),
    "c_type": ("out_type", "out_dtype", "output_type", "output_dtype", "c_dtype"),
    "trans_a": ("transposed_a", "a_transposed"),
    "trans_b": ("transposed_b", "b_transposed"),
    "activation": ("act",),
    "bias": ("has_bias",),
    "layout": ("order",),
}
_LIKELY = {x.replace("_", ""): name for name, some in _LIKELY_HEADINGS.items() for x in some}
_PLAIN_SIZE = re.compile(r"\s*[0-9]{1,18}\s*")
_COMMON_FIELDS = ("routine", "count", "alpha", "beta", "a_type")
# In a table of several routines, these values mean the same as an empty cell.
_NEUTRAL_VALUES = {"trans_a": "N", "trans_b": "N", "batch": 1, "bias": False, "activation": "none"}
_NEUTRAL_VALUES |= {"scale_a": "none", "scale_b": "none"}
# A table may spell out the letters of side, uplo and diag.
_LETTERS = {"left": "L", "right": "R", "lower": "L", "upper": "U", "unit": "U", "nonunit": "N"}
_TYPES_BY_CODE = {str(code): element.a_type for code, element in ELEMENTS.items()}
_TYPES_BY_CODE |= {"8": "e4m3", "128": "f128"}


def find(chunks: Sequence[str], path: Path) -> CsvTable | None:
    """Return the table of shapes in the text, or None if it has no such header."""
    return find_table(chunks, path, _is_header)


def read(table: CsvTable) -> Workload:
    positions, collector = _column_positions(table), ShapeCollector(table.path)
    used: set[str] = set()
    for row, (line, repeats) in _distinct_rows(table, positions, collector).items():
        texts = zip(positions, (cell.strip().removeprefix("'") for cell in row), strict=True)
        cells = {name: text for name, text in texts if text.casefold() not in NO_VALUE}
        with collector.line(line):
            routine = catalog.routine(cells.get("routine", GEMM))
            used.add(routine.name)
            shape = _shape(routine, cells, table.separator, line)
            collector.add(dataclasses.replace(shape, count=shape.count * repeats))
    unused = set(_non_gemm_flags()).difference(
        flag.name for name in used for flag in catalog.routine(name).problem_flags
    )
    read_positions = {position for name, position in positions.items() if name not in unused}
    table.warn_about_ignored(set(range(len(table.names))) - read_positions)
    return collector.workload()


def _distinct_rows(
    table: CsvTable, positions: Mapping[str, int], collector: ShapeCollector
) -> dict[tuple[str, ...], tuple[int, int]]:
    """Return the first line and the number of repeats of each row, reduced to `positions`.

    Building a problem from a row is slow, so a table with too many distinct sizes is refused here.
    """
    required = [
        position for name, position in positions.items() if name in _size_names() - {"batch"}
    ]
    required = required or [positions["routine"]]
    counted = [positions[name] for name in ("m", "n", "k", "batch") if name in positions]
    rows: dict[tuple[str, ...], tuple[int, int]] = {}
    sizes: set[tuple[int, ...]] = set()

    def names_a_routine(cells: list[str]) -> bool:  # as `sum` does, but not a summary's `Sum`
        return "routine" in positions and cells[positions["routine"]].strip() in catalog.spellings()

    for line, cells in data_rows(table, required, required, names_a_routine):
        row = tuple(map(cells.__getitem__, positions.values()))
        first_line, repeats = rows.get(row, (line, 0))
        rows[row] = first_line, repeats + 1
        if not repeats and all(_PLAIN_SIZE.fullmatch(cells[position]) for position in counted):
            numbers = [int(cells[position]) for position in counted]
            # Row-major swaps m and n.
            sizes.add(tuple(sorted(numbers) if "layout" in positions else numbers))
            collector.require_within_limit(len(sizes), line)
    return rows


@functools.cache
def _size_names() -> set[str]:
    return {x.name for one in catalog.routines().values() for x in one.problem_flags if x.most}


def _is_header(headings: list[str]) -> bool:
    names = set(map(_column, headings))
    return names >= {"m", "n", "k"} or ("routine" in names and bool(names & _size_names()))


def _bare(heading: str) -> str:
    """Return the normalised heading, without a remark in brackets or a prefix such as `[0]:`."""
    return plain_name(re.sub(r"\s\([^(]*\)$|^\[\d+\]:", "", heading))


def _column(heading: str) -> str | None:
    """Return the field that a heading names: `transA`, `Trans A` and `a_t` are all `trans_a`."""
    name = _bare(heading)
    # Only the underscore distinguishes `d_type` from NumPy's `dtype`.
    return "precision" if name == "dtype" else _spellings().get(name.replace("_", ""))


@functools.cache
def _spellings() -> dict[str, str]:
    flags = [flag.name for one in catalog.routines().values() for flag in one.problem_flags]
    return {
        heading.replace("_", "").casefold(): name
        for name in (*flags, *_COMMON_FIELDS, *TYPES, "bias_type", *REFUSED)
        for heading in (name, *_OTHER_HEADINGS.get(name, ()))
    }


def _column_positions(table: CsvTable) -> dict[str, int]:
    """Return the position of each column that describes a shape."""
    names = [_column(heading) for heading in table.names]
    if "routine" not in names:  # every row is a GEMM
        names = [None if name in _non_gemm_flags() else name for name in names]
    taken = {*names, "precision"} if "a_type" in names else set(names)
    taken |= {"c_type"} if "d_type" in names else set()
    headings = [_bare(heading).replace("_", "") for heading in table.names]
    for position, (heading, cell) in enumerate(zip(headings, table.first_row(), strict=True)):
        name = _LIKELY.get(heading)
        is_matrix = heading == "b" and "a" in headings  # or the scalars a and b
        if name and name not in taken and not is_matrix and _fits(name, cell, table.separator):
            names[position] = name
    for name, count in Counter(filter(None, names)).items():
        if count > 1:
            raise UsageError(f"{table.path} has two columns for {name}; remove or rename one")
    return {name: position for position, name in enumerate(names) if name}


def _fits(name: str, cell: str, separator: str) -> bool:
    """Return whether the cell is empty or holds a valid value for the field `name`."""
    text = cell.strip().removeprefix("'")
    if text.casefold() in NO_VALUE or (name in ("batch", "count") and is_number(text)):
        return True
    try:
        read_cells({name: text}, separator)
    except UsageError:
        return False
    return True


def _shape(routine: LibraryRoutine, cells: Mapping[str, str], separator: str, line: int) -> Shape:
    own = [flag.name for flag in routine.problem_flags]
    if missing := [x.name for x in routine.problem_flags if x.is_essential and x.name not in cells]:
        raise UsageError(f"{routine.name} has no {missing[0]} here; fill it in, or remove the row")
    # A column that belongs to another routine, such as `elements` in a table of GEMMs, is ignored.
    foreign = _non_gemm_flags().keys() - own
    values = read_cells({x: cell for x, cell in cells.items() if x not in foreign}, separator)
    if routine.name != GEMM:
        _require_unused_empty(routine, values)
    refusals = [
        f"{name} {cells[name]} is not supported; leave it out"
        for name in REFUSED
        if name in cells and truth_of(cells[name]) is not False
    ]
    problem = problem_of(routine.name, values, refusals)
    count = values.get("count", 1)
    return Shape(problem, values.get("alpha", 1), values.get("beta", 0), count=count, line=line)


def _require_unused_empty(routine: LibraryRoutine, values: Mapping[str, Any]) -> None:
    used = {*_COMMON_FIELDS, *REFUSED, *(flag.name for flag in routine.problem_flags)}
    for name, value in values.items():
        if name not in used and value != (_NEUTRAL_VALUES | {"layout": "col"}).get(name):
            raise UsageError(f"{routine.name} takes no {name}; leave that cell empty")


def read_cells(cells: Mapping[str, str], separator: str) -> dict[str, Any]:
    """Return the values of cells that are not empty. A precision is returned as `a_type`."""
    flags = _flags(point_is_decimal=separator == ",")
    values = {name: flags[name].read(x) if name in flags else x for name, x in cells.items()}
    precision = values.pop("precision", None)
    if precision and values.setdefault("a_type", precision) != precision:
        raise UsageError(
            f"precision {cells['precision']} contradicts a_type {cells['a_type']}; leave one empty"
        )
    bias_type = values.pop("bias_type", None)
    if bias_type and values.get("bias", True) is True:
        values["bias"] = Flag("bias_type", None, _bias, "").read(bias_type)
    return values


@functools.cache
def _non_gemm_flags() -> dict[str, Flag]:
    """Return the flags that other routines have and GEMM lacks."""
    usual = {flag.name for flag in catalog.routine(GEMM).problem_flags}
    flags = (flag for routine in catalog.routines().values() for flag in routine.problem_flags)
    return {flag.name: flag for flag in flags if flag.name not in usual}


@functools.cache
def _flags(point_is_decimal: bool) -> dict[str, Flag]:
    def scalar(cell: str) -> complex:
        return any_number(cell if point_is_decimal else cell.replace(",", "."))

    def parser_of(flag: Flag) -> Callable[[str], Any]:
        if flag.alone or isinstance(flag.default, int):
            return yes_or_no if flag.alone else size
        return lambda cell: flag.parse(_LETTERS.get(re.sub(r"[\W_]", "", cell).casefold(), cell))

    size = formatted_integer(0, None, point_is_decimal)
    parsers: dict[str, Any] = {
        **{name: parser_of(flag) for name, flag in _non_gemm_flags().items()},
        **dict.fromkeys(("m", "n", "k", "batch"), size),
        **dict.fromkeys(("trans_a", "trans_b"), transpose_letter),
        **dict.fromkeys(("alpha", "beta"), scalar),
        **dict.fromkeys(TYPES, parse_type),
        "count": formatted_integer(1, MAX_COUNT, point_is_decimal),
        "precision": _precision,
        "layout": one_of("col", "row"),
        **dict.fromkeys(("scale_a", "scale_b"), _scale),
        "bias": _bias,
        "activation": _activation,
    }
    return {name: Flag(name, None, parse, "") for name, parse in parsers.items()}


def _precision(cell: str) -> str:
    try:
        return _TYPES_BY_CODE.get(re.sub(r"[.,]0{1,2}$|[,.\s]", "", cell)) or parse_type(cell)
    except ValueError:
        raise ValueError(f"one of {', '.join(map(str, ELEMENTS))}, or a type's name") from None


def _bias(cell: str) -> bool | str:
    try:
        return parse_type(cell) if (found := truth_of(cell)) is None else found
    except ValueError:
        raise ValueError("true, false, or the type of the bias") from None


def _scale(cell: str) -> str:
    """Accept any text, since hipBLASLt has kinds of scales that are not supported."""
    return "none" if truth_of(cell) is False else cell


def _activation(cell: str) -> str:
    """Accept any name. An activation that is not supported is reported later, as such."""
    if truth_of(cell) is False:
        return "none"
    if not cell.isidentifier():
        raise ValueError("none, relu, gelu or silu")
    return cell.casefold()
