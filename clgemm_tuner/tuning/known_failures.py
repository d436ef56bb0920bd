"""Remembers the failures of a run, so that one problem does not repeat another's hang."""

import contextlib
import math
from collections import Counter

from clgemm_tuner.model.digest import digest
from clgemm_tuner.model.element import element_from
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.expression import evaluator
from clgemm_tuner.model.plan import Kernel
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Candidate, CandidateFailure, Status, Trial
from clgemm_tuner.model.workload import Shape
from clgemm_tuner.runtime.devices import AttachedDevice
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.history import history_of
from clgemm_tuner.tuning.shape_target import ShapeTarget

_HANGS_BEFORE_AVOIDING = 2
_MUCH_LESS_WORK = 1000  # a kernel that timed out may only be slow, and work on so small a problem


class KnownFailures:
    def __init__(self, most_work_items: float = math.inf) -> None:
        """`most_work_items` is the real limit of a work-group, if the driver overstates it."""
        self._most_work_items = most_work_items
        self._wrong: set[object] = set()
        self._fatal_from: dict[frozenset[Kernel], float] = {}  # the least work that it applies to
        self._counts = Counter[tuple[str, str, Status]]()  # by routine and variant

    def recall(self, attached: AttachedDevice, database: DatabaseFolder) -> None:
        """Add the wrong results of earlier runs, unless their kernels have changed since."""
        history = history_of(database.folder, attached.device)
        for problem, trial in history.failures:
            plan_key = history.plans.get((problem, trial.candidate))
            if trial.status is Status.WRONG and plan_key:
                with contextlib.suppress(UsageError):
                    if plan_key in _plan_keys(attached, database, problem, trial.candidate):
                        self._wrong.add(_type_key(problem, trial.candidate))

    def note(self, target: ShapeTarget, trial: Trial) -> None:
        self._counts[target.routine.name, trial.candidate.variant, trial.status] += 1
        if trial.status is Status.WRONG:
            self._wrong.add(_type_key(target.problem, trial.candidate))
        elif trial.status in (Status.TIMEOUT, Status.CRASH):
            with contextlib.suppress(CandidateFailure):
                kernels = frozenset(target.request(trial.candidate).kernels)
                is_timeout = trial.status is Status.TIMEOUT
                self._fatal_from[kernels] = target.work / _MUCH_LESS_WORK if is_timeout else 0

    @property
    def kinds(self) -> int:
        """Roughly how many different faults there have been."""
        return sum(status.is_fault for *_, status in self._counts)

    def was_wrong(self, problem: Problem, candidate: Candidate) -> bool:
        """Return whether it gave a wrong result at any size, since a winner serves them all."""
        return _type_key(problem, candidate) in self._wrong

    def hangs_often(self, target: ShapeTarget, variant: str) -> bool:
        """Return whether a variant should be tried only where nothing else works."""
        hangs = self._counts[target.routine.name, variant, Status.TIMEOUT]
        successes = self._counts[target.routine.name, variant, Status.OK]
        return hangs >= max(_HANGS_BEFORE_AVOIDING, successes / 4)

    def failure_rate(self, target: ShapeTarget, variant: str) -> float:
        """Return the share of a variant's trials that failed, starting from a half."""
        counts = {status: self._counts[target.routine.name, variant, status] for status in Status}
        return 1 - (counts[Status.OK] + 1) / (sum(counts.values()) + 2)

    def reason_to_skip(self, target: ShapeTarget, candidate: Candidate) -> str | None:
        if self.was_wrong(target.problem, candidate):
            return "it was wrong on another problem"
        try:
            request = target.request(candidate)
        except CandidateFailure:  # which its trial will report
            return None
        if target.work >= self._fatal_from.get(frozenset(request.kernels), math.inf):
            return "its kernels hung or crashed on another problem"
        value, most = evaluator(target.values), self._most_work_items
        groups = (one.local_size or () for one in request.plan.launches if value(one.when))
        if most < math.inf and any(math.prod(map(value, group)) > most for group in groups):
            return f"its work-groups are over the {most} work-items that the probe could launch"
        return None


def _type_key(problem: Problem, candidate: Candidate) -> object:
    return problem.routine, element_from(problem.options), candidate


def _plan_keys(
    attached: AttachedDevice, database: DatabaseFolder, problem: Problem, candidate: Candidate
) -> set[str]:
    """Return the keys under which a tuning command or a workload would record its plan today."""
    keys = set()
    for beta in (0, 1):
        target = ShapeTarget.for_tuning(attached, Shape(problem, beta=beta), database=database)
        if target.fits(candidate):
            keys.add(target.plan_key(candidate))
            keys.add(digest(target.plan(candidate, target.cases)))
    return keys
