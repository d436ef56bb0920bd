"""Reads the cells of one row of a table of shapes."""

import functools
import re
from collections.abc import Mapping
from typing import Any

from clgemm_tuner import catalog
from clgemm_tuner.formats.shapes import GEMM, TYPES
from clgemm_tuner.formats.spelling import spelt_number, transpose_letter, yes_or_no
from clgemm_tuner.formats.type_names import spelt_type
from clgemm_tuner.model.element import ELEMENTS
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import Flag, any_number, one_of, truth_of

MOST_COUNT = 10**18
_TYPES_BY_CODE = {str(code): element.a_type for code, element in ELEMENTS.items()}
_TYPES_BY_CODE |= {"8": "f8", "128": "f128"}


def read_cells(cells: Mapping[str, str], separator: str) -> dict[str, Any]:
    """The values of cells that are not empty. A precision becomes `a_type`."""
    flags = _flags(point_is_decimal=separator == ",")
    values = {name: flags[name].read(x) if name in flags else x for name, x in cells.items()}
    precision = values.pop("precision", None)
    if precision and values.setdefault("a_type", precision) != precision:
        raise UsageError(
            f"precision {cells['precision']} is not a_type {cells['a_type']}; leave one empty"
        )
    bias_type = values.pop("bias_type", None)
    if bias_type and values.get("bias", True) is True:
        values["bias"] = Flag("bias_type", None, _bias, "").read(bias_type)
    return values


@functools.cache
def special_flags() -> dict[str, Flag]:
    """Of the routines' problems, those that GEMM lacks. Each is a count or a switch."""
    usual = {flag.name for flag in catalog.routine(GEMM).problem_flags}
    flags = (flag for routine in catalog.routines().values() for flag in routine.problem_flags)
    return {flag.name: flag for flag in flags if flag.name not in usual}


@functools.cache
def _flags(point_is_decimal: bool) -> dict[str, Flag]:
    def factor(cell: str) -> complex:
        return any_number(cell if point_is_decimal else cell.replace(",", "."))

    size = spelt_number(0, None, point_is_decimal)
    parsers: dict[str, Any] = {
        **{name: yes_or_no if flag.alone else size for name, flag in special_flags().items()},
        **dict.fromkeys(("m", "n", "k", "batch"), size),
        **dict.fromkeys(("trans_a", "trans_b"), transpose_letter),
        **dict.fromkeys(("alpha", "beta"), factor),
        **dict.fromkeys(TYPES, spelt_type),
        "count": spelt_number(1, MOST_COUNT, point_is_decimal),
        "precision": _precision,
        "layout": one_of("col", "row"),
        "bias": _bias,
        "activation": _activation,
    }
    return {name: Flag(name, None, parse, "") for name, parse in parsers.items()}


def _precision(cell: str) -> str:
    try:
        return _TYPES_BY_CODE.get(re.sub(r"[.,]0{1,2}$|[,.\s]", "", cell)) or spelt_type(cell)
    except ValueError:
        raise ValueError(f"one of {', '.join(map(str, ELEMENTS))}, or a type's name") from None


def _bias(cell: str) -> bool | str:
    try:
        return spelt_type(cell) if (found := truth_of(cell)) is None else found
    except ValueError:
        raise ValueError("true, false, or the type of the bias") from None


def _activation(cell: str) -> str:
    """Any word may be one that others have."""
    if truth_of(cell) is False:
        return "none"
    if not cell.isidentifier():
        raise ValueError("none, relu or gelu")
    return cell.casefold()
