"""The one worker that holds a shape's operands, and checks and times its candidates."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID, uuid4

from clgemm_tuner.model.case import Case
from clgemm_tuner.model.errors import TuningError
from clgemm_tuner.model.trial import CandidateFailure
from clgemm_tuner.model.workload import Timing
from clgemm_tuner.runtime.devices import Attached
from clgemm_tuner.tuning.request import Request
from clgemm_tuner.tuning.runners.patience import Patience
from clgemm_tuner.tuning.runners.worker import Worker

_TIMES_THE_EXPECTED = 4


@dataclass(frozen=True)
class Staging:
    """A shape's operands, and how its calls are timed."""

    cases: Sequence[Case]
    plain_cases: Sequence[Case]  # under the same keys, for where their reference kernel fails
    timing: Timing
    name: UUID = field(default_factory=uuid4)


class Timekeeper:
    """A worker that is lost is replaced. Whoever times holds the device's lock."""

    def __init__(self, attached: Attached, timeout_s: float) -> None:
        self._attached, self._timeout_s = attached, timeout_s
        self._worker: Worker | None = None
        self._loaded: UUID | None = None
        self._call_seconds: dict[int, float] = {}  # by slot; no call takes longer

    def enter(self, staging: Staging, slot: int, request: Request, check: bool = True) -> None:
        """Builds into a slot. Raises TuningError if the operands cannot be set up."""
        if self._loaded != staging.name or not (self._worker and self._worker.alive):
            self._load(staging)
        self.call("build", slot, request.plan, [case.key for case in request.cases])
        began = time.monotonic()
        if check:
            self.call("check", slot)
        else:
            self.call("burst", slot, Timing(0, 1, staging.timing.rotating_mib), False)
        self._call_seconds[slot] = time.monotonic() - began

    def burst(
        self, slot: int, timing: Timing, by_the_device: bool = True
    ) -> tuple[list[float], float]:
        """As `Rig.burst`. The timeout is for one call."""
        expected = self._call_seconds[slot] * (timing.cold + timing.timed)
        samples, host_ms = self.call(
            "burst", slot, timing, by_the_device, more_s=_TIMES_THE_EXPECTED * expected
        )
        return samples, host_ms

    def call(self, method: str, *arguments: Any, more_s: float = 0) -> Any:
        assert self._worker
        return self._worker.call(method, *arguments, patience=Patience(self._timeout_s + more_s))

    def close(self) -> None:
        if self._worker:
            self._worker.kill()

    def _load(self, staging: Staging) -> None:
        self._loaded = None
        try:
            self._emptied().load(staging.cases, self._timeout_s)
        except TuningError:
            if not staging.cases[0].reference:
                raise
            self._emptied().load(staging.plain_cases, self._timeout_s)
        self._loaded = staging.name

    def _emptied(self) -> Worker:
        if self._worker:
            with contextlib.suppress(CandidateFailure):
                self._worker.unload()
        if not (self._worker and self._worker.alive):
            self.close()
            self._worker = Worker(self._attached)
        return self._worker
