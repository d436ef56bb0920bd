"""What the readers of workloads share: their limits, making a problem, and merging shapes."""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from clgemm_tuner import catalog
from clgemm_tuner.formats.type_names import BENCH_NAMES, PART_TYPES, is_lacking
from clgemm_tuner.model.element import ELEMENTS, TYPE_OPTIONS
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.workload import WORKLOAD_STEPS, Shape, Unrunnable, Workload

MOST_SHAPES = 10_000  # distinct ones, whether they can be run or not
MOST_ITERATIONS = 1_000_000
MOST_ROTATING_MIB = 65_536
GEMM = "xgemm"
TYPES = ("a_type", "b_type", "c_type", "d_type", "compute_type")
_PRECISIONS = {element.a_type: code for code, element in ELEMENTS.items()}


class Unsupported(UsageError):
    """A well-formed call that cannot be run."""

    def __init__(self, reason: str, description: str = "") -> None:
        super().__init__(reason)
        self.description = description


def problem_of(name: str, given: Mapping[str, Any], objections: Iterable[str] = ()) -> Problem:
    """`given` has well-formed values of a routine's flags, and perhaps `b_type` and `d_type`.

    So all that can be wrong is that they cannot be run, and `objections` are more such reasons.
    """
    routine = catalog.routine(name)
    given = {flag: value for flag, value in given.items() if value is not None}
    try:
        if objection := next(iter(objections), None):
            raise UsageError(objection)
        flags = given | _types(given)
        if "a_type" in flags and all(flag.name != "a_type" for flag in routine.problem_flags):
            flags["precision"] = _precision(name, flags)
        return routine.read_problem(flags)
    except UsageError as error:
        raise Unsupported(str(error), _sketch(name, given)) from None


def _types(given: Mapping[str, Any]) -> dict[str, str]:
    for name in TYPES:
        if is_lacking(given.get(name)):
            known = ", ".join(BENCH_NAMES.values())
            raise UsageError(f"{name} {given[name]} is not supported; give one of {known}")
    types = {name: given[name] for name in TYPE_OPTIONS if name in given}
    for name, twin in (("a_type", "b_type"), ("c_type", "d_type")):
        if twin in given and types.setdefault(name, given[twin]) != given[twin]:
            raise UsageError(
                f"{name} {given[name]} with {twin} {given[twin]} is not supported; make them alike"
            )
    output = types.get("c_type", types.get("a_type", ""))
    if output in PART_TYPES and types.get("compute_type") == PART_TYPES[output]:
        types["compute_type"] = output
    return types


def _precision(name: str, flags: Mapping[str, Any]) -> int:
    """For a routine that has no other flag for its types."""
    code = _PRECISIONS.get(flags["a_type"])
    if code is None:
        raise UsageError(f"{name} has no {flags['a_type']}; give one of {', '.join(_PRECISIONS)}")
    return code


def _sketch(name: str, given: Mapping[str, Any]) -> str:
    """As a routine describes a problem, for what is none."""
    sizes = "x".join(str(given[size]) for size in "mnk" if size in given)
    letters = "".join(given.get(f"trans_{x}", "N") for x in "ab") if name == GEMM else ""
    parts = [f"{name} {sizes} {letters or given.get('trans_a', '')}".strip()]
    parts.append("/".join(dict.fromkeys(given[x] for x in TYPES if x in given)))
    parts += [
        flag if given[flag] is True else f"{flag} {given[flag]}"
        for flag in ("lx", "elements", "precision", "batch", "bias", "activation")
        if flag in given and given[flag] not in ((1,) if flag == "batch" else (False, "none"))
    ]
    return ", ".join(filter(None, parts))


class Tally:
    """Gathers the shapes of one file."""

    def __init__(self, path: Path, adds_counts: bool = True) -> None:
        self._path, self._adds_counts = path, adds_counts
        self._shapes: dict[Problem, Shape] = {}
        self._unrunnable: dict[tuple[str, str], Unrunnable] = {}

    @contextlib.contextmanager
    def line(self, number: int) -> Iterator[None]:
        """Lists a shape that proves unsupported within it, and names the line in other errors."""
        try:
            yield
        except Unsupported as error:
            found = Unrunnable(error.description, number, str(error))
            self._unrunnable.setdefault((found.description, found.reason), found)
        except UsageError as error:
            raise UsageError(f"{self._path}, line {number}: {error}") from None
        if len(self._shapes) + len(self._unrunnable) > MOST_SHAPES:
            raise UsageError(
                f"{self._path}, line {number}: this is over the limit of {MOST_SHAPES:,} distinct "
                "shapes; split the file, or keep the shapes that matter most"
            )

    def add(self, shape: Shape) -> None:
        first = self._shapes.setdefault(shape.problem, shape)
        if first is not shape and self._adds_counts:
            count = first.count + shape.count
            self._shapes[shape.problem] = dataclasses.replace(first, count=count)

    def workload(self, steps: tuple[str, ...] = WORKLOAD_STEPS) -> Workload:
        return Workload(tuple(self._shapes.values()), tuple(self._unrunnable.values()), steps)
