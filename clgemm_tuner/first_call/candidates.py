"""The kernels that may serve a first call: its exact entry, and the candidates to time."""

import itertools
from collections.abc import Sequence
from functools import cached_property

from clgemm_tuner.first_call.pin import Pin
from clgemm_tuner.first_call.switch import warn
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.store.candidates import known_entries, likely_candidates
from clgemm_tuner.store.device_file import DeviceFile
from clgemm_tuner.store.fallback import EntryLookup
from clgemm_tuner.store.shape_groups import with_leaders
from clgemm_tuner.store.sources import Sources, sources_for
from clgemm_tuner.store.validation import why_unusable

_ALMOST_THE_SAME_SIZE = 0.5  # doublings
_LEADERS_TRIED = 16
_REFUSED: set[tuple[Device, Problem, Pin | None]] = set()


class CallCandidates:
    """The candidates of one call, narrowed by the environment's pin.

    `pin` is None and `pinned` is empty if there is no pin, or if it cannot be followed.
    """

    def __init__(self, lookup: EntryLookup, files: Sequence[DeviceFile]) -> None:
        self._lookup, self._files = lookup, files
        self.pin, self.pinned = Pin.from_environment(lookup.routine), list[Candidate]()
        if (lookup.device, lookup.problem, self.pin) in _REFUSED:
            self.pin = None
        try:
            if self.pin:
                self.pinned = self.pin.narrow(lookup, self.runnable)
        except UsageError as error:
            self.refuse_pin(str(error))

    @cached_property
    def exact(self) -> Candidate | None:
        """The problem's own entry, even if it does not suit this call, unless it is outdated."""
        entries, device = self._lookup.exact_entries(self._sources), self._lookup.device
        return next((one.candidate for one in entries if not why_unusable(device, one)), None)

    @property
    def has_close_entry(self) -> bool:
        """Whether the device has a winner at almost this size, as for another part of a mesh."""
        lookup = self._lookup
        nearest = lookup.winners(Sources(self._sources.own), 1)
        distances = (lookup.routine.distance(lookup.problem, one.problem) for one in nearest)
        return any(one is not None and one < _ALMOST_THE_SAME_SIZE for one in distances)

    @property
    def has_tuned_leader(self) -> bool:
        """Whether the user has tuned a shape of the same group, whose winner serves this one."""
        lookup, own = self._lookup, [file for file in self._sources.own if not file.shipped]
        routine, problem, device = lookup.routine, lookup.problem, lookup.device
        near = (x.entry.problem for x in lookup.attempts(Sources(own)) if not x.skip_reason)
        pairs = (
            [(routine, one), (routine, problem)] for one in itertools.islice(near, _LEADERS_TRIED)
        )
        return any(dict(with_leaders(x, device, self._sources))[problem] != problem for x in pairs)

    @property
    def to_try(self) -> list[Candidate]:
        """The candidates that are worth timing."""
        if self.pin:
            return self.pinned[:1] if self.pin.is_whole else self.pinned
        return self._listed(all_variants=False)

    @cached_property
    def runnable(self) -> list[Candidate]:
        """Every known candidate that can run, whether or not its variant suits the device."""
        return self._listed(all_variants=True)

    def refuse_pin(self, reason: str) -> None:
        """Ignore the pin for this problem, until the process ends."""
        lookup, pin = self._lookup, self.pin
        _REFUSED.add((lookup.device, lookup.problem, pin))
        self.pin, self.pinned = None, []
        warn(f"ignoring {pin} for {lookup.routine.describe(lookup.problem)}: {reason}")

    @cached_property
    def _sources(self) -> Sources:
        return sources_for(self._lookup.device, self._files)

    def _listed(self, all_variants: bool) -> list[Candidate]:
        """Return the default first, since the others are checked against it."""
        likely = likely_candidates(self._lookup, self._sources, all_variants=all_variants)
        return list(
            dict.fromkeys([self._lookup.default(self._sources), *filter(self._is_trusted, likely)])
        )

    def _is_trusted(self, candidate: Candidate) -> bool:
        """Trust a plugin's kernel only if it has won before, since only one call is checked."""
        routine, problem, sources = self._lookup.routine, self._lookup.problem, self._sources
        if not routine.variants[candidate.variant].is_plugin:
            return True
        entries = known_entries(self._lookup, sources)
        won_at = (one.problem for one in entries if one.candidate == candidate)
        return any(
            one.routine == routine.name and routine.options_distance(problem, one) is not None
            for one in won_at
        )
