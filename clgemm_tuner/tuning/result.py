"""What a tuning run returns."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from clgemm_tuner.formats.trial_table import trial_frame
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Status, Trial, Value


@dataclass(frozen=True)
class Timed:
    """A configuration with its time."""

    variant: str
    parameters: Mapping[str, Value]
    time_ms: float
    rates: Mapping[str, float] = field(repr=False)  # `gflops`, `gbps`, both or neither
    origin: str = field(repr=False)  # "search", "start", or "stored": the user's own entry
    samples_ms: Sequence[float] = field(default=(), repr=False, compare=False)

    @property
    def gflops(self) -> float | None:
        return self.rates.get("gflops")

    @property
    def gbps(self) -> float | None:
        return self.rates.get("gbps")

    def to_json(self) -> dict[str, Any]:
        named = {"variant": self.variant, "parameters": self.parameters, "time_ms": self.time_ms}
        return {**named, **self.rates, "origin": self.origin}


@dataclass(frozen=True)
class Result:
    """Its public surface is `best`, `before`, `trials`, `space_size`, `reused`, `others` and
    `device_name`."""

    best: Timed
    before: Timed | None  # what the device ran before, if that worked
    space_size: int
    device: Device = field(repr=False)
    problem: Problem = field(repr=False)
    finalists: Sequence[Timed] = field(repr=False)  # the fastest first
    by_variant: Sequence[Timed] = field(repr=False)  # each one's best in the search
    records: Sequence[Trial] = field(repr=False)
    interrupted: bool = field(repr=False)
    others: Sequence["Result"] = field(default=(), repr=False, kw_only=True)  # kinds of device

    @property
    def device_name(self) -> str:
        return self.device.name

    @cached_property
    def trials(self) -> Any:
        """A pandas DataFrame: `variant`, a column a parameter, `status`, `time_ms`, `log`."""
        return trial_frame(self.records)

    @property
    def reused(self) -> int:
        """How many of the trials came from the journal."""
        return sum(trial.reused for trial in self.records)

    def unless_interrupted(self) -> Self:
        """A script that tunes in a loop must still stop at Ctrl-C."""
        if self.interrupted:
            best = self.best
            raise KeyboardInterrupt(
                f"the best so far is {dict(best.parameters)} at {best.time_ms:.4g} ms; "
                "the same call goes on from here"
            )
        return self


def count_by_status(trials: Sequence[Trial]) -> dict[str, int]:
    counts = Counter(trial.status for trial in trials)
    return {status.value: counts[status] for status in Status if counts[status]}
