"""A candidate is a configuration of a variant, and a trial is the result of trying one."""

from __future__ import annotations

import statistics
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum

Value = int | float | str
Config = Mapping[str, Value]
TIME, POWER, ENERGY = "time_ms", "power_w", "energy_mj"  # the names of the measurements


class Status(StrEnum):
    OK = "ok"
    REJECTED = "rejected"  # beyond a limit of the device, so never launched
    BUILD_ERROR = "build_error"
    LAUNCH_ERROR = "launch_error"
    WRONG = "wrong"
    TIMEOUT = "timeout"
    CRASH = "crash"

    @property
    def is_fault(self) -> bool:
        """Whether it points to a bug in the kernel or the driver."""
        return self not in (Status.OK, Status.REJECTED)

    @property
    def may_be_transient(self) -> bool:
        """Whether a busy machine, or one that is short of memory, can cause it."""
        return self in (Status.TIMEOUT, Status.CRASH, Status.LAUNCH_ERROR)


@dataclass(frozen=True)
class Candidate:
    variant: str
    items: tuple[tuple[str, Value], ...]

    @classmethod
    def of(cls, variant: str, config: Config) -> Candidate:
        return cls(variant, tuple(sorted(config.items())))

    @property
    def parameters(self) -> dict[str, Value]:
        return dict(self.items)

    def __str__(self) -> str:
        return " ".join([self.variant, *(f"{name}={value}" for name, value in self.items)])


@dataclass(frozen=True)
class Trial:
    candidate: Candidate
    status: Status
    samples_ms: tuple[float, ...] = ()
    log: str = ""  # why it failed
    reused: bool = False  # taken from the journal
    power_w: float | None = None  # the device's mean power while it repeats the call, if measured
    metrics: tuple[tuple[str, float], ...] = ()  # those of a user's own kernel, by name
    costs: tuple[float, ...] = ()  # for each sample, if the objective is not the time

    @property
    def ok(self) -> bool:
        return self.status is Status.OK

    @property
    def time_ms(self) -> float:
        """The median of the samples, or infinity if the trial failed."""
        return statistics.median(self.samples_ms) if self.ok else float("inf")

    @property
    def energy_mj(self) -> float:
        """The energy of one call, or infinity if the trial failed or its power was not measured."""
        return self.time_ms * self.power_w if self.power_w else float("inf")

    @property
    def cost_samples(self) -> tuple[float, ...]:
        """The samples of what a search minimises. They are above 0, and are compared as ratios."""
        return self.costs or self.samples_ms

    @property
    def cost(self) -> float:
        return statistics.median(self.cost_samples) if self.ok else float("inf")


def trade_offs(trials: Iterable[Trial]) -> list[Trial]:
    """Return the trials that no other beats in both time and energy, the fastest first."""
    front, least_energy = [], float("inf")
    for trial in sorted(trials, key=lambda one: (one.time_ms, one.energy_mj)):
        if trial.energy_mj < least_energy:
            front.append(trial)
            least_energy = trial.energy_mj
    return front


class CandidateFailure(Exception):
    """Ends one trial with a status other than ok."""

    def __init__(self, status: Status, log: str, spoils_worker: bool = False) -> None:
        super().__init__(status, log, spoils_worker)
        self.status = status
        self.log = log
        self.spoils_worker = spoils_worker  # its memory or context can no longer be trusted

    def trial(self, candidate: Candidate) -> Trial:
        return Trial(candidate, self.status, log=self.log)
