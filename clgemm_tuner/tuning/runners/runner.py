"""What the tuning loop and the finals ask of whatever runs candidates."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager

from clgemm_tuner.model.trial import Candidate, CandidateFailure, Trial

Enough = Callable[[Mapping[Candidate, list[float]]], bool]


class Runner(ABC):
    @abstractmethod
    def wanted(self) -> int:
        """How many more candidates it can take now. At least 1 when it has none."""

    @abstractmethod
    def submit(self, candidate: Candidate) -> None: ...

    @abstractmethod
    def collect(self, deadline: float, slow_ms: float) -> Trial | None:
        """The next trial to finish, or None once `deadline` on the monotonic clock has passed.

        A candidate whose first sample is over `slow_ms` needs no more.
        """


class Judge(ABC):
    """Runs the finals."""

    def exclusive(self) -> AbstractContextManager[None]:
        """Keeps other tuners off the device."""
        return contextlib.nullcontext()

    @abstractmethod
    def spot_check(self, candidate: Candidate) -> Trial | None:
        """A failed trial, if the candidate fails on any of the other calls that it would serve."""

    @abstractmethod
    def race(self, candidates: Sequence[Candidate], enough: Enough) -> list[Trial]:
        """A new trial of each, with interleaved samples."""


class DeviceJudge(Judge):
    """Starts a race again without whoever has failed in it."""

    _running: Candidate | None = None

    def race(self, candidates: Sequence[Candidate], enough: Enough) -> list[Trial]:
        field = list(candidates)
        failures: list[Trial] = []
        while field:
            try:
                return self._race_once(field, enough) + failures
            except CandidateFailure as failure:
                assert self._running is not None
                failures.append(failure.trial(self._running))
                field.remove(self._running)
        return failures

    @abstractmethod
    def _race_once(self, field: Sequence[Candidate], enough: Enough) -> list[Trial]:
        """Keeps `_running` up to date."""
