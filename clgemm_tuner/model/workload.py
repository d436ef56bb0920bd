"""The calls that a program makes, and how they are to be timed."""

from dataclasses import dataclass

from clgemm_tuner.model.problem import Problem

MOST_SPLIT_K = 256
WORKLOAD_STEPS = ("bench", "logic")  # tuning, and making a table of its winners


@dataclass(frozen=True)
class Timing:
    """How many calls are timed, and on which buffers. The defaults are hipblaslt-bench's."""

    cold: int = 2  # calls before those that are timed
    timed: int = 10
    rotating_mib: int = 0  # calls cycle through this much in copies, to keep the caches cold


@dataclass(frozen=True)
class SolutionChoice:
    """Which of a shape's known candidates to run, in hipBLASLt's terms."""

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
    line: int = 0  # the first line of the file that has it
    is_written_with_batch: bool = False  # if so, its log's file name has the batch too
    timing: Timing = Timing()
    selection: SolutionChoice = SolutionChoice()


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
