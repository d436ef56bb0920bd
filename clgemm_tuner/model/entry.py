"""Stored winners, and the database's answer to a look-up."""

import datetime
from dataclasses import dataclass, field
from typing import NamedTuple

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Candidate, Trial, Value

OWN_STEPS, OTHER_DEVICE_STEPS = ("exact", "nearest"), ("architecture", "vendor")
STEPS = (*OWN_STEPS, *OTHER_DEVICE_STEPS, "default")


@dataclass(frozen=True)
class Entry:
    """The stored winner of one problem on one device."""

    problem: Problem
    candidate: Candidate
    time_ms: float
    driver: str
    date: str  # ISO 8601
    shipped: bool = False
    device: Device | None = field(default=None, compare=False, repr=False)  # from its file
    # How `time_ms` was measured, such as "burst". Two times compare only if this is known and
    # equal. Release 0.1.0 did not record it.
    timing: str | None = None


class Attempt(NamedTuple):
    """An entry that a step of the fallback considered."""

    entry: Entry
    skip_reason: str | None  # None if the entry fits
    step: str


@dataclass(frozen=True, repr=False)
class Answer:
    """The kernel that the runtime would launch, and why.

    The public attributes are `variant`, `parameters` and `match`.
    """

    candidate: Candidate
    match: str  # one of STEPS
    entry: Entry | None = None  # None for a default
    skipped: tuple[Attempt, ...] = ()

    @property
    def variant(self) -> str:
        return self.candidate.variant

    @property
    def parameters(self) -> dict[str, Value]:
        return self.candidate.parameters

    def __repr__(self) -> str:
        return (
            f"Answer(variant={self.variant!r}, parameters={self.parameters}, match={self.match!r})"
        )


def entry_for(problem: Problem, winner: Trial, driver: str, timing: str) -> Entry:
    """Return today's entry for a winner. `timing` says how its time was measured."""
    today = datetime.datetime.now(datetime.UTC).date().isoformat()
    return Entry(problem, winner.candidate, round(winner.time_ms, 6), driver, today, timing=timing)
