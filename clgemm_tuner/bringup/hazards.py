"""What one shape's failures teach the others, so that no hang is paid for twice."""

import contextlib
import math
from collections import Counter
from collections.abc import Iterator

from clgemm_tuner.checking.duties import WarySubject
from clgemm_tuner.model.digest import digest
from clgemm_tuner.model.element import element_from
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.expression import evaluator
from clgemm_tuner.model.plan import Kernel
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.survey import Survey
from clgemm_tuner.model.trial import Candidate, CandidateFailure, Status, Trial
from clgemm_tuner.model.workload import Shape
from clgemm_tuner.runtime.devices import Attached
from clgemm_tuner.store.history import History
from clgemm_tuner.tuning.request import Request, kernels_of
from clgemm_tuner.tuning.subject import Subject
from clgemm_tuner.tuning.workload.shape_subject import ShapeSubject

_HANGS_OF_A_SHUNNED_VARIANT = 2


class Hazards:
    def __init__(self, survey: Survey) -> None:
        group = survey.limits.get("group")
        self._most_items = group.worked if group and group.worked and not group.holds else math.inf
        self._deadly: set[frozenset[Kernel]] = set()
        self._wrong: set[object] = set()
        self._outcomes = Counter[tuple[str, str, Status]]()

    def recall(self, attached: Attached, history: History) -> None:
        """What was wrong in earlier runs, unless its kernels have changed since."""
        for problem, trial in history.failures:
            if trial.status is Status.WRONG and (
                plan := history.plans.get((problem, trial.candidate))
            ):
                with contextlib.suppress(UsageError):
                    if plan in _plan_keys(attached, problem, trial.candidate):
                        self._wrong.add(_kind(problem, trial.candidate))

    def note(self, subject: Subject, trial: Trial) -> None:
        self._outcomes[subject.routine.name, trial.candidate.variant, trial.status] += 1
        if trial.status is Status.WRONG:
            self._wrong.add(_kind(subject.problem, trial.candidate))
        elif trial.status in (Status.TIMEOUT, Status.CRASH):
            self._deadly.add(frozenset(kernels_of(subject.request, trial.candidate)))

    @property
    def kinds(self) -> int:
        """Of fault so far, roughly."""
        return sum(status.is_fault for *_, status in self._outcomes)

    def was_wrong(self, problem: Problem, candidate: Candidate) -> bool:
        """At any size, since a winner serves its neighbours."""
        return _kind(problem, candidate) in self._wrong

    def is_shunned(self, subject: Subject, variant: str) -> bool:
        """Whether it hangs so often that it is tried only where nothing else works."""
        hangs, sound = (
            self._outcomes[subject.routine.name, variant, x] for x in (Status.TIMEOUT, Status.OK)
        )
        return hangs >= max(_HANGS_OF_A_SHUNNED_VARIANT, sound / 4)

    def blame(self, subject: Subject, variant: str) -> float:
        """The share of its trials that failed, taken with caution."""
        counts = {x: self._outcomes[subject.routine.name, variant, x] for x in Status}
        return 1 - (counts[Status.OK] + 1) / (sum(counts.values()) + 2)

    def objection(self, subject: Subject, request: Request) -> str | None:
        if self.was_wrong(subject.problem, request.candidate):
            return "it was wrong on another problem"
        if frozenset(request.kernels) in self._deadly:
            return "its kernels hung or crashed on another problem"
        value, launches = evaluator(request.cases[0].values), request.plan.launches
        groups = (one.local_size or () for one in launches if value(one.when))
        if any(math.prod(map(value, group)) > self._most_items for group in groups):
            return f"its groups are over the {self._most_items} items that the probe could launch"
        return None


class ShieldedSubject(WarySubject):
    """Rejects what is known to fail, unless it has tried it itself."""

    hazards: Hazards

    def _request(self, candidate: Candidate) -> Request:
        try:
            request = super()._request(candidate)
        except UsageError as error:  # a plugin's mistake must not cost the routine its entry
            raise CandidateFailure(Status.BUILD_ERROR, str(error)) from None
        if objection := self.hazards.objection(self, request):
            raise CandidateFailure(Status.REJECTED, objection)
        return request


def _kind(problem: Problem, candidate: Candidate) -> object:
    return problem.routine, element_from(problem.options), candidate


def _plan_keys(attached: Attached, problem: Problem, candidate: Candidate) -> Iterator[str]:
    """Under which a tuning command or a workload would record it today."""
    for beta in (0, 1):
        subject = ShapeSubject.for_tuning(attached, Shape(problem, beta=beta))
        if subject.fits(candidate):
            yield subject.plan_key(candidate)
            yield digest(subject.routine.plan(subject.device, problem, candidate))
