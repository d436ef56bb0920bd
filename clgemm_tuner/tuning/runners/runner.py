"""What the tuning loop and the finals ask of whatever runs candidates."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager

from clgemm_tuner.model.trial import Candidate, Trial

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

    def has_finished_one(self) -> bool:
        """Whether `collect` would cost no time."""
        return False

    def abandon(self) -> None:  # noqa: B027
        """Drops the candidates that have not finished."""

    def keep_only_built(self) -> int:
        """Drops the candidates that are not yet built, and counts those left to collect."""
        return 0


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
        """A new trial of each, with interleaved samples. `enough` may be pickled."""
