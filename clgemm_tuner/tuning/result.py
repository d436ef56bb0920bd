"""What a tuning run returns."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

from clgemm_tuner.interop.trials.trial_table import trial_frame
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.errors import TuningError
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Status, Trial, Value, trade_offs


@dataclass(frozen=True)
class Timed:
    """A configuration with its time."""

    variant: str
    parameters: Mapping[str, Value]
    time_ms: float
    rates: Mapping[str, float] = field(repr=False)  # `gflops`, `gbps`, both or neither
    origin: str = field(repr=False)  # "search", "start", or "stored": the user's own entry
    samples_ms: Sequence[float] = field(default=(), repr=False, compare=False)
    metrics: Mapping[str, float] = field(default_factory=dict, repr=False)  # of a user's kernel

    @property
    def gflops(self) -> float | None:
        return self.rates.get("gflops")

    @property
    def gbps(self) -> float | None:
        return self.rates.get("gbps")

    def to_json(self) -> dict[str, Any]:
        named = {"variant": self.variant, "parameters": self.parameters, "time_ms": self.time_ms}
        metrics = {"metrics": self.metrics} if self.metrics else {}
        return {**named, **self.rates, **metrics, "origin": self.origin}


@dataclass(frozen=True)
class Result:
    """The result of a search.

    Its public attributes are `best`, `before`, `trials`, `space_size`, `reused`, `others`,
    `device_name`, `compared_with` and `trade_offs`.
    """

    best: Timed
    before: Timed | None  # what the device ran before, if that worked
    space_size: int
    device: Device = field(repr=False)
    problem: Problem = field(repr=False)
    finalists: Sequence[Timed] = field(repr=False)  # the best first
    by_variant: Sequence[Timed] = field(repr=False)  # each variant's best in the search
    records: Sequence[Trial] = field(repr=False)
    interrupted: bool = field(repr=False)
    others: Sequence["Result"] = field(default=(), repr=False, kw_only=True)  # kinds of device
    # The parameters of the configuration whose results stood in for a reference, if any did.
    compared_with: Mapping[str, Value] | None = field(default=None, repr=False, kw_only=True)

    @property
    def device_name(self) -> str:
        return self.device.name

    @cached_property
    def trials(self) -> Any:
        """A DataFrame of `variant`, the parameters, `status`, `time_ms`, metrics and `log`."""
        return trial_frame(self.records)

    @property
    def trade_offs(self) -> Any:
        """The rows of `trials` that no other beats in both time and energy, the fastest first."""
        return self.trials.iloc[[self.records.index(one) for one in trade_offs(self.records)]]

    @property
    def reused(self) -> int:
        """How many of the trials came from the journal."""
        return sum(trial.reused for trial in self.records)

    def unless_interrupted(self) -> Self:
        """Raise KeyboardInterrupt after Ctrl-C, so that a script that tunes in a loop stops."""
        if self.interrupted:
            best = self.best
            raise KeyboardInterrupt(
                f"the best so far is {dict(best.parameters)} at {best.time_ms:.4g} ms; "
                "the same call resumes from here"
            )
        return self


def nothing_worked(trials: Sequence[Trial]) -> TuningError:
    """Return the error for a problem whose trials have all failed."""
    advice = "fix what the log shows"
    if any(trial.reused for trial in trials):
        advice += ", and pass --fresh, or fresh=True, to try the journal's failures again"
    # One of each status, so that a rejected candidate does not hide the compiler's errors.
    firsts = {trial.status: trial for trial in reversed(trials)}
    log = "\n".join(f"{x.candidate}:\n{x.log}" for x in trials if firsts[x.status] is x)
    return TuningError(f"no candidate worked ({status_tally(trials)}); {advice}", log)


def count_by_status(trials: Sequence[Trial]) -> dict[str, int]:
    counts = Counter(trial.status for trial in trials)
    return {status.value: counts[status] for status in Status if counts[status]}


def status_tally(trials: Sequence[Trial]) -> str:
    """Return a text such as "98 ok, 2 timeout"."""
    return ", ".join(f"{count:,} {status}" for status, count in count_by_status(trials).items())
