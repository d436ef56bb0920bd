"""Stored winners, and the database's answer to a look-up."""

from dataclasses import dataclass

from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Candidate, Value


@dataclass(frozen=True)
class Entry:
    problem: Problem
    candidate: Candidate
    time_ms: float
    driver: str
    date: str  # ISO 8601
    shipped: bool = False


@dataclass(frozen=True)
class Answer:
    """What the runtime would launch, and why."""

    candidate: Candidate
    match: str  # "exact", "nearest" or "default"
    entry: Entry | None = None  # none for a default
    skipped: tuple[tuple[Entry, str], ...] = ()  # closer entries, and why each does not fit

    @property
    def variant(self) -> str:
        return self.candidate.variant

    @property
    def parameters(self) -> dict[str, Value]:
        return self.candidate.parameters
