"""Chooses the entry that answers a look-up.

It tries, in this order: the device's entry for the exact problem, its entry for the nearest
problem, the entries of devices with the same architecture, those of the same vendor's other
devices, and last the routine's default. An entry that does not fit the device or the call is
skipped.
"""

import functools
import itertools
from collections.abc import Container, Iterator, Mapping
from typing import Any

from clgemm_tuner.model.candidates import candidate_list
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import OTHER_DEVICE_STEPS, Answer, Attempt, Entry
from clgemm_tuner.model.expression import Condition, evaluator
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine, Routine
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.store.nearest import nearest_entries
from clgemm_tuner.store.sources import Sources, assumed_device, why_unsuitable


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
                return Answer(attempt.entry.candidate, attempt.step, attempt.entry, tuple(skipped))
            skipped.append(attempt)
        return Answer(self.default(), "default", None, tuple(skipped))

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

    def default(self) -> Candidate:
        """Return the first default that suits the call. Raise a TunerError if there is none."""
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
        if candidate.variant in self._unusable:
            return f"this driver cannot build {candidate.variant}"
        if candidate in self._unusable:
            return "this driver could not build or launch it"
        return self.routine.why_unusable(device, self._planned, candidate, self.values)


@functools.lru_cache(maxsize=256)
def _cached_defaults(
    routine: Routine, device: Device, sizeless: Problem
) -> list[tuple[Condition, Candidate]]:
    return list(routine.defaults(device, sizeless))
