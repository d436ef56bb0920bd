"""What a check must run: the kernels that the runtime would launch, and on which calls."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from clgemm_tuner import catalog
from clgemm_tuner.model.case import Case
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.store.fallback import Question
from clgemm_tuner.store.kinship import Sources
from clgemm_tuner.tuning.request import Request
from clgemm_tuner.tuning.workload.shape_subject import ShapeSubject


class WarySubject(ShapeSubject):
    """On a driver that is not yet trusted, so that special values are checked too."""

    @functools.cached_property
    def other_calls(self) -> Sequence[Case]:
        return awkward_calls(self.routine, self.problem)

    def _cases_to_load(self) -> Sequence[Case]:
        """Beside a CPU, NumPy is as quick as a reference kernel, and cannot hang."""
        return self.cases if self.device.is_cpu else super()._cases_to_load()


@dataclass(frozen=True)
class Duty:
    problem: Problem  # on whose behalf the calls are made
    request: Request


def awkward_calls(routine: LibraryRoutine, problem: Problem) -> list[Case]:
    return [*routine.spot_checks(problem), *routine.special_checks(problem)]


def answers_to_awkward_calls(device: Device, problem: Problem, sources: Sources) -> Iterator[Duty]:
    """Each call goes through the fallback, as it would from `blas`."""
    routine, calls = catalog.routine(problem.routine), dict[tuple[Candidate, Problem], list[Case]]()
    for case in awkward_calls(routine, problem):
        options = case.problem.options
        form = {name: options.pop(name) for name in routine.implied_options if name in options}
        sizes = {name: max(size, 1) for name, size in case.problem.size_items}
        asked = Problem.of(routine.name, sizes, options)
        answer = Question(routine, device, asked, case.values, form=form).answer(sources)
        calls.setdefault((answer.candidate, case.problem.sizeless), []).append(case)
    for (candidate, sizeless), cases in calls.items():
        plan = catalog.shared_plan(device, sizeless, candidate)
        yield Duty(problem, Request(candidate, plan, cases))


def duties_of(subject: WarySubject, candidate: Candidate) -> list[Duty]:
    """A winner serves other sizes too, so it must pass every awkward call that it takes."""
    return [Duty(subject.problem, one) for one in subject.spot_requests(candidate)]


def without_repeats(duties: Iterable[Duty]) -> Iterator[Duty]:
    seen: set[tuple[Candidate, str]] = set()
    for duty in duties:
        request = duty.request
        if new := [one for one in request.cases if (request.candidate, one.key) not in seen]:
            seen |= {(request.candidate, one.key) for one in new}
            yield replace(duty, request=replace(request, cases=new))
