"""The calls that a program makes, and how they are to be timed."""

from dataclasses import dataclass

from clgemm_tuner.model.problem import Problem

MOST_SPLIT_K = 256
WORKLOAD_STEPS = ("bench", "logic")  # tuning, and making a table of its winners


@dataclass(frozen=True)
class Timing:
    """The defaults are hipblaslt-bench's."""

    cold: int = 2  # calls before those that are timed
    timed: int = 10
    rotating_mib: int = 0  # of copies of the operands to take in turn, so that caches stay cold


@dataclass(frozen=True)
class PoolChoice:
    """Which of the pool to run."""

    method: str = "all"  # or "heuristic", the `count` likeliest, or "index"
    count: int = 1
    index: int = 0
    splits: tuple[int, ...] = (0,)  # values of split_k to try; 0 keeps a candidate's own


@dataclass(frozen=True)
class Shape:
    """One problem, as a program calls it."""

    problem: Problem
    alpha: complex = 1
    beta: complex = 0
    # A matrix's name, leading dimension and stride. One that is left out is tightly packed.
    places: tuple[tuple[str, int, int], ...] = ()
    count: int = 1  # of calls
    line: int = 0  # of the file, where it first stands
    spelt_with_batch: bool = False  # as four numbers, which then name its results' file
    timing: Timing = Timing()
    selection: PoolChoice = PoolChoice()


@dataclass(frozen=True)
class Unrunnable:
    """A well-formed shape that cannot be run."""

    description: str
    line: int
    reason: str
    log: str = ""  # a compiler's or driver's own words


@dataclass(frozen=True)
class Workload:
    shapes: tuple[Shape, ...]  # each problem once
    unrunnable: tuple[Unrunnable, ...] = ()
    steps: tuple[str, ...] = WORKLOAD_STEPS
