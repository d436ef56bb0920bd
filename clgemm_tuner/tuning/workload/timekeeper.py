"""The one worker that holds a shape's operands, and checks and times its candidates."""

import contextlib
import time
from typing import Any

from clgemm_tuner.model.errors import TuningError
from clgemm_tuner.model.trial import CandidateFailure
from clgemm_tuner.model.workload import Timing
from clgemm_tuner.tuning.runners.patience import Patience
from clgemm_tuner.tuning.runners.worker import Worker
from clgemm_tuner.tuning.subject import Request
from clgemm_tuner.tuning.workload.shape_subject import ShapeSubject

_TIMES_THE_EXPECTED = 4


class Timekeeper:
    """A worker that is lost is replaced. The caller holds the device's lock."""

    def __init__(self, timeout_s: float) -> None:
        self._timeout_s = timeout_s
        self._worker: Worker | None = None
        self._loaded: ShapeSubject | None = None
        self._call_seconds: dict[int, float] = {}  # by slot; no call takes longer

    def enter(self, subject: ShapeSubject, slot: int, request: Request, check: bool = True) -> None:
        """Builds into a slot. Raises TuningError if the operands cannot be set up."""
        if self._loaded is not subject or not (self._worker and self._worker.alive):
            self._load(subject)
        self.call("build", slot, request.plan, [case.key for case in request.cases])
        began = time.monotonic()
        if check:
            self.call("check", slot)
        else:
            self.call("burst", slot, Timing(0, 1, subject.shape.timing.rotating_mib), False)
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

    def _load(self, subject: ShapeSubject) -> None:
        self._loaded = None
        cases = subject.cases_to_load(with_reference=True)
        try:
            self._emptied(subject).load(cases, self._timeout_s)
        except TuningError:
            if not cases[0].reference:
                raise
            self._emptied(subject).load(
                subject.cases_to_load(with_reference=False), self._timeout_s
            )
        self._loaded = subject

    def _emptied(self, subject: ShapeSubject) -> Worker:
        if self._worker:
            with contextlib.suppress(CandidateFailure):
                self._worker.unload()
        if not (self._worker and self._worker.alive):
            self.close()
            self._worker = Worker(subject.attached)
        return self._worker
