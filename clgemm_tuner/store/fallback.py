"""Chooses the entry that answers a look-up.

It tries, in this order: the device's entry for the exact problem, its entry for the nearest
problem, the entries of devices with the same architecture, those of the same vendor's other
devices, and last the routine's default. An entry that does not fit the device or the call is
skipped.

If the routine has a cost model, only an exact entry is used as it is. Any other competes with the
defaults, and the shortest predicted time wins.
"""

import functools
import itertools
from collections.abc import Container, Iterator, Mapping
from dataclasses import replace
from typing import Any

from clgemm_tuner.model.candidates import candidate_list
from clgemm_tuner.model.cost import Calibration
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import (
    OTHER_DEVICE_STEPS,
    PREDICTED_SLOWER,
    Answer,
    Attempt,
    Entry,
    Prediction,
)
from clgemm_tuner.model.expression import Condition, evaluator
from clgemm_tuner.model.prediction import CLEARLY_FASTER, CostModel, cost_model
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine, Routine
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.store.nearest import distance_as_ratio, nearest_entries
from clgemm_tuner.store.sources import Sources, assumed_device, why_unsuitable

_PREDICTIONS_KEPT = 4
_NO_SOURCES = Sources()


class EntryLookup:
    """A look-up for one call, whose arguments are `values`.

    The variants and candidates in `unusable` are skipped. `form` holds options that change the plan
    but not the entry, as when scal runs the winner of axpy.
    """

    def __init__(
        self,
        routine: Routine,
        device: Device,
        problem: Problem,
        values: Mapping[str, Any],
        unusable: Container[str | Candidate] = (),
        form: Mapping[str, int | str] | None = None,
    ) -> None:
        self.routine, self.device, self.problem = routine, device, problem
        self.values, self._unusable = values, unusable
        self._planned = problem.with_options(form) if form else problem

    def answer(self, sources: Sources) -> Answer:
        """Return the first entry that fits, or else the default, with the entries skipped."""
        skipped: list[Attempt] = []
        for attempt in self.attempts(sources):
            if not attempt.skip_reason:
                return self._answer_from(attempt, tuple(skipped), sources)
            skipped.append(attempt)
        predictions = self.predictions(sources, _PREDICTIONS_KEPT)
        default = predictions[0].candidate if predictions else self.default(sources)
        return Answer(default, "default", None, tuple(skipped), tuple(predictions))

    def predictions(self, sources: Sources, count: int | None = None) -> list[Prediction]:
        """Return the defaults that can run the call, the fastest first, or none with no model."""
        if not self._cost_kind:
            return []
        ranked = self._model.defaults(self.values, self._calibration(sources))
        usable = (one for one in ranked if not self._why_failed(one.candidate))
        return list(itertools.islice(usable, count))

    def predicted_ms(self, candidate: Candidate, sources: Sources) -> float | None:
        """Return the time of a candidate that can run the call, or None with no cost model."""
        if not self._cost_kind:
            return None
        return self._model.time_ms(candidate, self.values, self._calibration(sources))

    def winners(self, sources: Sources, count: int) -> list[Entry]:
        """Return the first `count` entries that fit, leaving out those that repeat a kernel."""
        fitting = (one.entry for one in self.attempts(sources) if not one.skip_reason)
        first_entries: dict[Candidate, Entry] = {}
        new = (
            entry for entry in fitting if first_entries.setdefault(entry.candidate, entry) is entry
        )
        return list(itertools.islice(new, count))

    def exact_entries(self, sources: Sources) -> Iterator[Entry]:
        """Yield the device's entries for exactly this problem, whether or not they fit the call."""
        entries = nearest_entries(self.routine, self.problem, sources.own)
        return itertools.takewhile(lambda entry: entry.problem == self.problem, entries)

    def default(self, sources: Sources = _NO_SOURCES) -> Candidate:
        """Return the best default for the call. Raise a TunerError if there is none."""
        if predictions := self.predictions(sources, 1):
            return predictions[0].candidate
        routine, device, value = self.routine, self.device, evaluator(self.values)
        # A user's own kernel holds the user's arrays, which the cache would keep alive.
        defaults_of = _cached_defaults if isinstance(routine, LibraryRoutine) else Routine.defaults
        for condition, candidate in defaults_of(routine, device, self.problem.sizeless):
            if value(condition) and not self.why_unusable(device, candidate):
                return candidate
        if self._unusable:  # every default has failed, but another configuration may work
            for candidate in candidate_list(routine, device, self.problem, ()):
                is_plugin = routine.variants[candidate.variant].is_plugin
                if not is_plugin and not self.why_unusable(device, candidate):
                    return candidate
        raise routine.no_kernel_error(device, self.problem)

    def attempts(self, sources: Sources) -> Iterator[Attempt]:
        """Yield every entry that could answer, best first, with the reason if it does not fit."""
        device, problem = self.device, self.problem
        why_unusable = functools.cache(functools.partial(self.why_unusable, device))
        for entry in nearest_entries(self.routine, problem, sources.own):
            step = "exact" if entry.problem == problem else "nearest"
            yield Attempt(entry, why_unusable(entry.candidate) or entry.why_ruled_out(device), step)
        for step in OTHER_DEVICE_STEPS:
            for entry in nearest_entries(self.routine, problem, getattr(sources, step)):
                assert entry.device is not None
                limits = device if sources.knows_limits else assumed_device(device, entry.device)
                reason = self.why_unusable(limits, entry.candidate) or entry.why_ruled_out(limits)
                yield Attempt(
                    entry, reason or why_unsuitable(self.routine, limits, entry.device), step
                )

    def why_unusable(self, device: Device, candidate: Candidate) -> str | None:
        """Return why the candidate cannot run this call on `device`, or None if it can."""
        return self._why_failed(candidate) or self.routine.why_unusable(
            device, self._planned, candidate, self.values
        )

    def _answer_from(
        self, attempt: Attempt, skipped: tuple[Attempt, ...], sources: Sources
    ) -> Answer:
        """Return the entry, unless a default is predicted to be faster."""
        entry, candidate = attempt.entry, attempt.entry.candidate
        answer = Answer(candidate, attempt.step, entry, skipped)
        if attempt.step == "exact" or not (ranked := self.predictions(sources, _PREDICTIONS_KEPT)):
            return answer
        distance = distance_as_ratio(self.routine, self.problem, entry.problem)
        time_ms = self._model.winner_ms(entry, distance, self.values, self._calibration(sources))
        if time_ms is None:
            return answer
        own = Prediction(candidate, time_ms)
        others = [one for one in ranked if one.candidate != candidate]
        if ranked[0].candidate == candidate:
            return replace(answer, predictions=tuple(ranked))
        if time_ms * CLEARLY_FASTER <= ranked[0].time_ms:
            return replace(answer, predictions=(own, *others[: _PREDICTIONS_KEPT - 1]))
        skipped += (attempt._replace(skip_reason=PREDICTED_SLOWER),)
        return Answer(ranked[0].candidate, "default", None, skipped, tuple(ranked))

    @functools.cached_property
    def _cost_kind(self) -> str | None:
        return self.routine.cost_kind(self.problem)

    @functools.cached_property
    def _model(self) -> CostModel:
        return cost_model(self.routine, self.device, self._planned.sizeless)

    def _calibration(self, sources: Sources) -> Calibration | None:
        return sources.calibration(self.routine.name, self._cost_kind)

    def _why_failed(self, candidate: Candidate) -> str | None:
        if candidate.variant in self._unusable:
            return f"this driver cannot build {candidate.variant}"
        if candidate in self._unusable:
            return "this driver could not build or launch it"
        return None


@functools.lru_cache(maxsize=256)
def _cached_defaults(
    routine: Routine, device: Device, sizeless: Problem
) -> list[tuple[Condition, Candidate]]:
    return list(routine.defaults(device, sizeless))
