"""What a bring-up is asked for, and what comes of it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from clgemm_tuner.checking.findings import Finding
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.errors import DeviceError, TunerError
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.model.survey import Survey
from clgemm_tuner.model.workload import Shape
from clgemm_tuner.store.selection import Selection


@dataclass(frozen=True)
class Orders:
    routines: Sequence[LibraryRoutine]
    precisions: Sequence[int]  # none: all that the device can run
    workload: Sequence[Shape]
    budget_s: float
    ends_at: float  # of the work, on the monotonic clock
    fresh: bool
    seed: int

    def covers(self, problem: Problem) -> bool:
        """At any size."""
        names = [one.name for one in self.routines]
        is_chosen = Selection(routines=names, precisions=self.precisions).holds(problem)
        return is_chosen or any(one.problem == problem for one in self.workload)


@dataclass
class Outcome:
    survey: Survey
    tuned: list[Problem] = field(default_factory=list)
    failed: dict[Problem, TunerError] = field(default_factory=dict)
    unreached: list[Problem] = field(default_factory=list)
    stopped: dict[Problem, TunerError] = field(default_factory=dict)  # of the tuned
    checked: list[Entry] = field(default_factory=list)
    unchecked: list[Entry] = field(default_factory=list)  # again, once they were stored
    withdrawn: list[Entry] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)  # of the audit
    trials: int = 0
    interrupted: bool = False
    lost_device: DeviceError | None = None
