"""The kernels that may serve a call: its exact entry, the pool, and what a pin leaves of that."""

from collections.abc import Sequence
from functools import cached_property

from clgemm_tuner.first_call.notices import warn
from clgemm_tuner.first_call.pin import Pin
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.pool import likeliest_first, pooled
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.store.device_file import DeviceFile
from clgemm_tuner.store.fallback import Question
from clgemm_tuner.store.kinship import Sources, sources_for
from clgemm_tuner.store.vetting import objection

_NEIGHBOURS = 3  # whose winners go first
_TWINS_DISTANCE = 0.5  # doublings
_REFUSED: set[tuple[Device, Problem, Pin | None]] = set()


class Entrants:
    """`pin` is None and `pinned` empty if there is no pin, or if it cannot be honoured."""

    def __init__(self, question: Question, files: Sequence[DeviceFile]) -> None:
        self._question, self._files = question, files
        self.pin, self.pinned = Pin.from_environment(question.routine), list[Candidate]()
        if (question.device, question.problem, self.pin) in _REFUSED:
            self.pin = None
        try:
            if self.pin:
                self.pinned = self.pin.narrow(question, self.ranked)
        except UsageError as error:
            self.refuse_pin(str(error))

    @cached_property
    def exact(self) -> Candidate | None:
        """An entry that suits only other calls of the problem counts; an outdated one does not."""
        entries, device = self._question.exact_entries(self._sources), self._question.device
        return next((one.candidate for one in entries if not objection(device, one)), None)

    @property
    def has_twin(self) -> bool:
        """Whether the device has a winner at almost this size, as of another part of one mesh."""
        question = self._question
        nearest = question.winners(Sources(self._sources.own), 1)
        distances = (question.routine.distance(question.problem, one.problem) for one in nearest)
        return any(distance is not None and distance < _TWINS_DISTANCE for distance in distances)

    @property
    def field(self) -> list[Candidate]:
        """What would race, the likeliest winner first."""
        if self.pin:
            return self.pinned[:1] if self.pin.is_whole else self.pinned
        routine, device, problem = (
            self._question.routine,
            self._question.device,
            self._question.problem,
        )
        return [
            one
            for one in self.ranked
            if one in self._favourites or routine.variants[one.variant].suits(device, problem)
        ]

    def refuse_pin(self, reason: str) -> None:
        """For this problem, until the process ends."""
        question, pin = self._question, self.pin
        _REFUSED.add((question.device, question.problem, pin))
        self.pin, self.pinned = None, []
        warn(f"ignoring {pin} for {question.routine.describe(question.problem)}: {reason}")

    @cached_property
    def _sources(self) -> Sources:
        return sources_for(self._question.device, self._files)

    @cached_property
    def _favourites(self) -> list[Candidate]:
        near = self._question.winners(self._sources, _NEIGHBOURS)
        return [self._question.default(), *(entry.candidate for entry in near)]

    @cached_property
    def ranked(self) -> list[Candidate]:
        """All of the pool that can run, the default first."""
        question = self._question
        subject = question.routine, question.device, question.problem
        pool = pooled(*subject, self._sources.entries)
        fitting = (x for x in pool if not question.misfit(question.device, x) and self._trusts(x))
        return list(dict.fromkeys(self._favourites + likeliest_first(*subject, fitting)))

    def _trusts(self, candidate: Candidate) -> bool:
        """A race sees one call only, so a plugin's kernel must have passed the tuner's checks."""
        routine, problem = self._question.routine, self._question.problem
        won_at = (one.problem for one in self._sources.entries if one.candidate == candidate)
        return not routine.variants[candidate.variant].is_foreign or any(
            one.routine == routine.name and routine.unlikeness(problem, one) is not None
            for one in won_at
        )
