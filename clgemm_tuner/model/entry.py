"""Stored winners, and the database's answer to a look-up."""

import datetime
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Candidate, Trial, Value

OWN_STEPS, OTHER_DEVICE_STEPS = ("exact", "nearest"), ("architecture", "vendor")
STEPS = (*OWN_STEPS, *OTHER_DEVICE_STEPS, "default")
PREDICTED_SLOWER = "another kernel is predicted to be faster here"  # a reason to skip an entry


@dataclass(frozen=True)
class KernelFacts:
    """What the entry of a user's own kernel records, since a look-up has no source to ask."""

    source_digest: str
    work_group: int = 0  # the work-items of its largest work-group; 0 if the driver chooses
    objective: str = ""  # the metric that it won by, unless that was the time
    had_reference: bool = True  # False if it was only compared with another configuration
    # In ISO 8601. Of two sources that were tuned on one day, it tells which is the later.
    tuned_at: str = field(default="", compare=False)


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
    kernel: KernelFacts | None = None  # None for a built-in routine

    def why_ruled_out(self, device: Device) -> str | None:
        """Return why the facts about a user's own kernel rule it out on the device, or None."""
        if not self.kernel:
            return None
        items, limit = self.kernel.work_group, device.max_group_size
        if items < 0 or not re.fullmatch("[0-9a-f]{64}", self.kernel.source_digest):
            return "its source_digest or its work_group is damaged"
        return f"its work-group of {items} is over the limit of {limit}" if items > limit else None


class Attempt(NamedTuple):
    """An entry that a step of the fallback considered."""

    entry: Entry
    skip_reason: str | None  # None if the entry fits
    step: str


class Prediction(NamedTuple):
    """The time that the cost model expects of a candidate."""

    candidate: Candidate
    time_ms: float


@dataclass(frozen=True, repr=False)
class Answer:
    """The kernel that the runtime would launch, and why.

    The public attributes are `variant`, `parameters`, `match` and `source_digest`.
    """

    candidate: Candidate
    match: str  # one of STEPS
    entry: Entry | None = None  # None for a default
    skipped: tuple[Attempt, ...] = ()
    predictions: tuple[Prediction, ...] = ()  # the best few, if the cost model chose

    @property
    def variant(self) -> str:
        return self.candidate.variant

    @property
    def parameters(self) -> dict[str, Value]:
        return self.candidate.parameters

    @property
    def source_digest(self) -> str | None:
        """The digest of the source that was tuned, if it is a user's own kernel."""
        return self.entry.kernel.source_digest if self.entry and self.entry.kernel else None

    def __repr__(self) -> str:
        return (
            f"Answer(variant={self.variant!r}, parameters={self.parameters}, match={self.match!r})"
        )


def entry_for(
    problem: Problem, winner: Trial, driver: str, timing: str, kernel: KernelFacts | None = None
) -> Entry:
    """Return today's entry for a winner. `timing` says how its time was measured."""
    today = datetime.datetime.now(datetime.UTC).date().isoformat()
    measured = round(winner.time_ms, 6), driver, today
    return Entry(problem, winner.candidate, *measured, timing=timing, kernel=kernel)
