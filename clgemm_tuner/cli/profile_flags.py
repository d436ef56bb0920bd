"""The flags of `profile`, which are cuGemmProf's, and the choices that they make."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from clgemm_tuner.model.element import GEMM_ELEMENTS
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import Flag, real_number, whole_number
from clgemm_tuner.tuning.options import DATABASE_FLAG, DEVICE_FLAGS
from clgemm_tuner.tuning.solutions import KINDS, Algorithm


def type_text(number: int) -> str:
    element = GEMM_ELEMENTS[number]
    inputs = " and ".join(dict.fromkeys(element.inputs))
    return f"{number} ({inputs} to {element.c_type}, in {element.compute_type})"


def _words(given: Sequence[str]) -> list[str]:
    return list(dict.fromkeys(" ".join(given).replace(",", " ").split())) or [""]


def _types(given: Sequence[str]) -> list[int]:
    numbers = range(len(GEMM_ELEMENTS))
    if not set(_words(given)) <= set(map(str, numbers)):
        raise ValueError(f"some of {', '.join(map(type_text, numbers))}")
    return [int(word) for word in _words(given)]


_SIZE = whole_number(1, 1 << 30)
_NOT_NEGATIVE = real_number("a number from 0 upwards", lambda number: number >= 0)
PROBLEM_FLAGS = (
    Flag("m", 32, _SIZE, "rows of C"),
    Flag("n", 32, _SIZE, "columns of C"),
    Flag("k", 32, _SIZE, "columns of op(A), and rows of op(B)"),
    Flag("ta", False, bool, "transpose A"),
    Flag("tb", False, bool, "transpose B"),
    Flag("type", None, _types, "combinations of types, such as 5,6; listed below [5]"),
)
ALGORITHM_FLAGS = (
    Flag(
        "algo",
        None,
        _words,
        "algorithms without tensor cores, such as 3,5 (default: what blas.gemm runs)",
    ),
    Flag("tensor_algo", None, _words, "algorithms on tensor cores, such as 0,1"),
    Flag("all_algo", False, bool, "run every algorithm"),
    Flag("list_algo", False, bool, "list the algorithms, and run none"),
    Flag(
        "workspace", None, _NOT_NEGATIVE, "the limit on scratch memory, in MiB (default: no limit)"
    ),
)
RUN_FLAGS = (
    Flag(
        "loop", 1, whole_number(1, 1_000_000), "the number of timed calls, whose median is reported"
    ),
    Flag(
        "rank",
        None,
        whole_number(1),
        "print only this many of the fastest (3 if no number is given)",
        alone="3",
    ),
    Flag("threshold", 0.01, _NOT_NEGATIVE, "the largest relative error that is accepted"),
    Flag("debug", False, bool, "save the matrices of a wrong result in the current folder"),
    *DEVICE_FLAGS,
    DATABASE_FLAG,
)
SHORT_SPELLINGS = {"workspace": "-w", "loop": "-l", "rank": "-r", "threshold": "-t"}
SHORT_SPELLINGS |= {"debug": "-g", "device": "-d"}


def refuse_unknown_algorithms(
    by_type: Mapping[int, Sequence[Algorithm]], flags: Mapping[str, Any]
) -> None:
    """Raise UsageError for a number that none of the types has."""
    for kind in KINDS:
        known = {
            number: {
                str(one.number): one.candidate.variant for one in algorithms if one.kind == kind
            }
            for number, algorithms in by_type.items()
        }
        for word in flags[kind] or ():
            if not any(word in its for its in known.values()):
                listed = "; ".join(
                    f"type {number} has {_ranges(its) or 'none'}" for number, its in known.items()
                )
                raise UsageError(f"there is no {kind} {word!r}: {listed}; see --list_algo")


def _ranges(variants: Mapping[str, str]) -> str:
    """Return a text such as "0-4 packed, 5 direct"."""
    ranges = []
    for variant, run in itertools.groupby(variants, key=variants.__getitem__):
        first, *rest = run
        ranges.append(f"{'-'.join([first, *rest[-1:]])} {variant}")
    return ", ".join(ranges)


def chosen(algorithms: Sequence[Algorithm], flags: Mapping[str, Any]) -> list[Algorithm]:
    return [
        one for one in algorithms if flags["all_algo"] or str(one.number) in (flags[one.kind] or ())
    ]
