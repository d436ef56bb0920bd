"""Answers from recorded times, with no device."""

from collections.abc import Callable

from clgemm_tuner.model.trial import Candidate, Trial
from clgemm_tuner.tuning.runners.runner import Runner


class Replay(Runner):
    """One candidate at a time, so the search learns from each before it chooses the next."""

    def __init__(self, recorded: Callable[[Candidate], Trial]) -> None:
        self._recorded = recorded
        self._queued: list[Candidate] = []

    def wanted(self) -> int:
        return 0 if self._queued else 1

    def submit(self, candidate: Candidate) -> None:
        self._queued.append(candidate)

    def collect(self, deadline: float, slow_ms: float) -> Trial:
        return self._recorded(self._queued.pop(0))
