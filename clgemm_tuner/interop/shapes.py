"""The code that all workload readers share: limits, building a problem, and merging shapes."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from clgemm_tuner import catalog
from clgemm_tuner.interop.files import warn
from clgemm_tuner.interop.values import BENCH_NAMES, PART_TYPES, is_unsupported_type
from clgemm_tuner.model.element import ELEMENTS, TYPE_OPTIONS
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.number_type import FLOAT8
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.model.workload import WORKLOAD_STEPS, Shape, Unrunnable, Workload

MAX_SHAPES = 10_000  # distinct shapes, including those that cannot be run
MAX_COUNT = 10**18  # calls of one shape
MAX_ITERATIONS = 1_000_000
MAX_ROTATING_MIB = 65_536
GEMM = "xgemm"
TYPES = ("a_type", "b_type", "c_type", "d_type", "compute_type")
Note = Callable[[str], None]  # receives a warning about a part of a call that is ignored
_PRECISIONS = {element.a_type: code for code, element in ELEMENTS.items()}


class Unsupported(UsageError):
    """A call is well-formed, but this package cannot run it."""

    def __init__(self, reason: str, description: str = "") -> None:
        super().__init__(reason)
        self.description = description


def problem_of(name: str, given: Mapping[str, Any], objections: Iterable[str] = ()) -> Problem:
    """Return the problem of the routine `name`. Raise `Unsupported` if it cannot be run.

    `given` holds well-formed values of the routine's flags, and may also hold `d_type`.
    `objections` are any reasons that the caller has already found for not running it.
    """
    routine = catalog.routine(name)
    given = {flag: value for flag, value in given.items() if value is not None}
    try:
        if objection := next(iter(objections), None):
            raise UsageError(objection)
        flags = given | _types(given)
        if flags.get("activation") == "swish":  # hipBLASLt's name
            flags["activation"] = "silu"
        if "a_type" in flags and all(flag.name != "a_type" for flag in routine.problem_flags):
            flags["precision"] = _precision(routine, flags["a_type"])
        return routine.read_problem(flags)
    except UsageError as error:
        raise Unsupported(str(error), _describe_unsupported(name, given)) from None


def _types(given: Mapping[str, Any]) -> dict[str, str]:
    for name in TYPES:
        if is_unsupported_type(given.get(name)):
            known = ", ".join(BENCH_NAMES.values())
            raise UsageError(f"{name} {given[name]} is not supported; give one of {known}")
    types = {name: given[name] for name in TYPE_OPTIONS if name in given}
    for name, partner in (("a_type", "b_type"), ("c_type", "d_type")):
        pair = {types.setdefault(name, given[partner]), given[partner]} if partner in given else ()
        if len(pair) > 1 and (name, pair) != ("a_type", set(FLOAT8)):
            raise UsageError(
                f"{name} {given[name]} with {partner} {given[partner]} is not supported; "
                "make them equal"
            )
    output = types.get("c_type", types.get("a_type", ""))
    if output in PART_TYPES and types.get("compute_type") == PART_TYPES[output]:
        types["compute_type"] = output
    return types


def _precision(routine: LibraryRoutine, a_type: str) -> int | str:
    """Return the value of `precision` for a type, in a routine that has no other flag for it."""
    if a_type not in (*_PRECISIONS, *routine.types):
        raise UsageError(
            f"{routine.name} does not support {a_type}; give one of {', '.join(routine.types)}"
        )
    return _PRECISIONS.get(a_type, a_type)


def _describe_unsupported(name: str, given: Mapping[str, Any]) -> str:
    """Describe a call that is not a valid problem, in the style of `Routine.describe`."""
    sizes = "x".join(str(given[size]) for size in "mnk" if size in given)
    letters = "".join(given.get(f"trans_{x}", "N") for x in "ab") if name == GEMM else ""
    parts = [f"{name} {sizes} {letters or given.get('trans_a', '')}".strip()]
    parts.append("/".join(dict.fromkeys(given[x] for x in TYPES if x in given)))
    parts += [
        flag if given[flag] is True else f"{flag} {given[flag]}"
        for flag in ("lx", "elements", "precision", "side", "uplo", "batch", "bias", "activation")
        if flag in given and given[flag] not in ((1,) if flag == "batch" else (False, "none"))
    ]
    return ", ".join(filter(None, parts))


class ShapeCollector:
    """Collects the shapes of one file, and merges those that are the same problem."""

    def __init__(self, path: Path, adds_counts: bool = True) -> None:
        self._path, self._adds_counts = path, adds_counts
        self._shapes: dict[Problem, Shape] = {}
        self._unrunnable: dict[tuple[str, str], Unrunnable] = {}
        self._notes: dict[str, int] = {}  # each warning, and the first line that caused it
        self._line = 0

    @contextlib.contextmanager
    def line(self, number: int) -> Iterator[None]:
        """Wrap the reading of one line.

        If the block raises `Unsupported`, the shape is listed as one that cannot be run. Any other
        UsageError is raised again with the file and the line number.
        """
        self._line = number
        try:
            yield
        except Unsupported as error:
            found = Unrunnable(error.description, number, str(error))
            self._unrunnable.setdefault((found.description, found.reason), found)
        except UsageError as error:
            raise UsageError(f"{self._path}, line {number}: {error}") from None
        self.require_within_limit(len(self._shapes) + len(self._unrunnable), number)

    def require_within_limit(self, distinct_shapes: int, line: int) -> None:
        if distinct_shapes > MAX_SHAPES:
            raise UsageError(
                f"{self._path}, line {line}: this is over the limit of {MAX_SHAPES:,} distinct "
                "shapes; split the file, or keep the shapes that matter most"
            )

    def note(self, message: str) -> None:
        """Record a warning about the current line. `workload` issues each distinct warning once."""
        self._notes.setdefault(message, self._line)

    def add(self, shape: Shape) -> None:
        first = self._shapes.setdefault(shape.problem, shape)
        if first is shape:
            return
        if first.places != shape.places or bool(first.beta) != bool(shape.beta):
            self.note(
                "a shape is repeated with other leading dimensions, strides or beta; "
                "it gets one entry, and is timed with the values that come first"
            )
        if self._adds_counts:
            count = first.count + shape.count
            self._shapes[shape.problem] = dataclasses.replace(first, count=count)

    def workload(self, steps: tuple[str, ...] = WORKLOAD_STEPS) -> Workload:
        for message, line in self._notes.items():
            warn(self._path, f"{message} (first on line {line})")
        shapes = sorted(self._shapes.values(), key=lambda shape: shape.line)
        return Workload(tuple(shapes), tuple(self._unrunnable.values()), steps)
