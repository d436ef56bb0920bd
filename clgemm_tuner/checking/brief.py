"""What a check is asked to cover."""

from collections.abc import Sequence
from dataclasses import dataclass

from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.workload import Shape


@dataclass(frozen=True)
class Brief:
    usual: Sequence[Problem]  # one of each routine and type, for its awkward calls
    entries: Sequence[Entry]
    shapes: Sequence[Shape] = ()  # for whichever kernel answers
