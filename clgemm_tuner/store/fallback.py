"""Which entry answers: exact, nearest, the architecture's, the vendor's, and else a default."""

import functools
import itertools
from collections.abc import Container, Iterator, Mapping
from typing import Any

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import BORROWING_STEPS, Answer, Attempt, Entry
from clgemm_tuner.model.errors import DeviceError
from clgemm_tuner.model.expression import Condition, evaluator
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.store.kinship import Sources, outgrown
from clgemm_tuner.store.neighbours import near


class Question:
    """A call with these `values`. The variants named in `unbuildable` are passed over.

    `form` holds options that change the plan but not the entry, as when scal runs axpy's winner.
    """

    def __init__(
        self,
        routine: LibraryRoutine,
        device: Device,
        problem: Problem,
        values: Mapping[str, Any],
        unbuildable: Container[str] = (),
        form: Mapping[str, int | str] | None = None,
    ) -> None:
        self.routine, self.device, self.problem = routine, device, problem
        self.values, self._unbuildable = values, unbuildable
        self._planned = problem.with_options(form) if form else problem

    def answer(self, sources: Sources) -> Answer:
        skipped: list[Attempt] = []
        for attempt in self._attempts(sources):
            if not attempt.misfit:
                return Answer(attempt.entry.candidate, attempt.step, attempt.entry, tuple(skipped))
            skipped.append(attempt)
        return Answer(self.default(), "default", None, tuple(skipped))

    def winners(self, sources: Sources, count: int) -> list[Entry]:
        """The first entries of the fallback that fit, each with another kernel."""
        fitting = (one.entry for one in self._attempts(sources) if not one.misfit)
        firsts: dict[Candidate, Entry] = {}
        new = (entry for entry in fitting if firsts.setdefault(entry.candidate, entry) is entry)
        return list(itertools.islice(new, count))

    def exact_entries(self, sources: Sources) -> Iterator[Entry]:
        """The device's own for this very problem, whether or not they fit the call."""
        entries = near(self.routine, self.problem, sources.own)
        return itertools.takewhile(lambda entry: entry.problem == self.problem, entries)

    def default(self) -> Candidate:
        routine, device, value = self.routine, self.device, evaluator(self.values)
        for condition, candidate in _defaults(routine, device, self.problem.sizeless):
            if value(condition) and not self.misfit(device, candidate):
                return candidate
        raise DeviceError(f"no {routine.name} kernel fits the limits of {device.name}; use another")

    def _attempts(self, sources: Sources) -> Iterator[Attempt]:
        device, problem = self.device, self.problem
        for entry in near(self.routine, problem, sources.own):
            step = "exact" if entry.problem == problem else "nearest"
            yield Attempt(entry, self.misfit(device, entry.candidate), step)
        for step in BORROWING_STEPS:
            for entry in near(self.routine, problem, getattr(sources, step)):
                assert entry.device is not None
                judged = device if sources.knows_limits else entry.device
                misfit = self.misfit(judged, entry.candidate)
                yield Attempt(entry, misfit or outgrown(self.routine, judged, entry.device), step)

    def misfit(self, device: Device, candidate: Candidate) -> str | None:
        if candidate.variant in self._unbuildable:
            return f"this driver cannot build {candidate.variant}"
        return self.routine.misfit(device, self._planned, candidate, self.values)


@functools.lru_cache(maxsize=256)
def _defaults(
    routine: LibraryRoutine, device: Device, sizeless: Problem
) -> list[tuple[Condition, Candidate]]:
    return list(routine.defaults(device, sizeless))
