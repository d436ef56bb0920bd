"""One shape of a workload as a subject, whose plans are shared with the shapes of its type."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

from clgemm_tuner import catalog
from clgemm_tuner.model.case import Case
from clgemm_tuner.model.digest import digest
from clgemm_tuner.model.expression import evaluate
from clgemm_tuner.model.plan import Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.model.workload import Shape
from clgemm_tuner.runtime.devices import Attached
from clgemm_tuner.store.fallback import Question
from clgemm_tuner.store.journal import Setting
from clgemm_tuner.tuning.request import Request, kernels_of
from clgemm_tuner.tuning.runners.timekeeper import Staging
from clgemm_tuner.tuning.subject import Subject

LARGE_BYTES = 4 << 20  # of operands, beyond which the device makes and compares them


class ShapeSubject(Subject):
    """Making one raises UsageError if the device cannot run the shape."""

    routine: LibraryRoutine

    def __init__(self, attached: Attached, shape: Shape) -> None:
        routine = catalog.routine(shape.problem.routine)
        routine.require(attached.device, shape.problem)
        super().__init__(routine, attached, shape.problem, routine.cases_of(shape))
        self.shape, self.values = shape, self.cases[0].values
        self.question = Question(routine, self.device, self.problem, self.values)
        self.fits = functools.cache(self._fits)
        self.rough_cost = functools.cache(self._rough_cost)
        self._is_checked_on_the_device = False

    @classmethod
    def for_tuning(cls, attached: Attached, shape: Shape) -> Self:
        """Of the factors, only whether beta is 0 bears on speed. Others could hide a fault."""
        subject = cls(attached, replace(shape, alpha=1, beta=int(shape.beta != 0)))
        subject._repeat_if_large(exact=True)
        return subject

    @classmethod
    def for_timing(cls, attached: Attached, shape: Shape, verify: bool) -> Self:
        subject = cls(attached, shape)
        if verify:
            subject.require_memory()
        else:
            subject.cases = subject.cases[:1]
            subject._repeat_if_large(exact=False)
        return subject

    @property
    def setting(self) -> Setting:
        plain = super().setting
        return replace(plain, key=digest(plain.key, "in bursts", self.shape.timing.rotating_mib))

    @property
    def work(self) -> float:
        """Of one call, in thousands of millions of flops, or of bytes."""
        return max(self.rates(1e3).values())

    @functools.cached_property
    def default(self) -> Candidate:
        return self.question.default()

    @functools.cached_property
    def staging(self) -> Staging:
        return Staging(self._cases_to_load(), self.cases, self.shape.timing)

    def _cases_to_load(self) -> Sequence[Case]:
        if not self._is_checked_on_the_device:
            return self.cases
        case = self.routine.repeating_case(self.shape, True, self._reference)
        assert case
        return [case]

    def _fits(self, candidate: Candidate) -> bool:
        return not self.routine.misfit(self.device, self.problem, candidate, self.values)

    def _rough_cost(self, candidate: Candidate) -> float:
        """Infinite if it cannot win."""
        variant = self.routine.variants.get(candidate.variant)
        if variant and variant.suits(self.device, self.problem) and self.fits(candidate):
            return variant.rough_cost(self.device, self.problem, candidate.parameters)
        return math.inf

    def _repeat_if_large(self, exact: bool) -> None:
        is_large = sum(self.cases[0].buffer_bytes) > LARGE_BYTES
        if is_large and (case := self.routine.repeating_case(self.shape, exact, None)):
            self.cases, self._is_checked_on_the_device = [case], exact
        self.require_memory()

    @functools.cached_property
    def _reference(self) -> Plan | None:
        """The default among the variants that are plain OpenCL."""
        for condition, candidate in self.routine.defaults(self.device, self.problem):
            is_plain = not self.routine.variants[candidate.variant].needs
            applies = is_plain and evaluate(condition, self.values) and self.fits(candidate)
            if applies and kernels_of(self.request, candidate):
                return self.request(candidate).plan
        return None

    def _request(self, candidate: Candidate) -> Request:
        request = super()._request(candidate)
        return (
            request if self.cases[1:] else replace(request, plan=request.plan.for_call(self.values))
        )

    def _plan(self, problem: Problem, candidate: Candidate) -> Plan:
        return catalog.shared_plan(self.device, problem.sizeless, candidate)
