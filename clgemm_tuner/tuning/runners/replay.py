"""Answers from recorded times, with no device."""

from collections.abc import Callable

from clgemm_tuner.model.trial import Candidate, Trial
from clgemm_tuner.tuning.runners.runner import Runner


class Replay(Runner):
    """The search learns from a whole `batch` before it chooses the next."""

    def __init__(self, recorded: Callable[[Candidate], Trial], batch: int = 1) -> None:
        self._recorded, self._batch = recorded, batch
        self._queued: list[Candidate] = []

    def wanted(self) -> int:
        return 0 if self._queued else self._batch

    def submit(self, candidate: Candidate) -> None:
        self._queued.append(candidate)

    def collect(self, deadline: float, slow_ms: float) -> Trial:
        return self._recorded(self._queued.pop(0))
