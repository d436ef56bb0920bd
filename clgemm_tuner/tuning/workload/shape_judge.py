"""Runs a shape's finals. A spot check that one shape's winner has passed counts for all."""

import functools
import math
import statistics
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace

from clgemm_tuner.model.trial import Candidate, CandidateFailure, Status, Trial
from clgemm_tuner.runtime.timing import interleave
from clgemm_tuner.tuning.runners.runner import DeviceJudge, Enough
from clgemm_tuner.tuning.runners.worker_judge import check_requests
from clgemm_tuner.tuning.subject import Request
from clgemm_tuner.tuning.workload.forge import Orders, wait_for
from clgemm_tuner.tuning.workload.shape_subject import ShapeSubject
from clgemm_tuner.tuning.workload.workshop import Workshop

_SAMPLE_MS, _MOST_CALLS = 0.5, 5  # a quick call's sample is the median of a burst


class SpotChecks:
    def __init__(self, workshop: Workshop, timeout_s: float) -> None:
        self._workshop, self._timeout_s = workshop, timeout_s
        self._passed: set[tuple[Candidate, str]] = set()
        self._verdicts: dict[object, Trial | None] = {}
        self.usual_seconds = 0.0

    def has_passed(self, subject: ShapeSubject, candidate: Candidate) -> bool:
        return self._verdicts.get(_kind(subject, candidate), False) is None

    def foresee(self, subject: ShapeSubject, candidate: Candidate) -> Orders:
        """Has its kernels compiled."""
        kernels = (x for request in self._owed(subject, candidate) for x in request.kernels)
        return self._workshop.forge.order(kernels)

    def failure(self, subject: ShapeSubject, candidate: Candidate) -> Trial | None:
        if (kind := _kind(subject, candidate)) not in self._verdicts:
            began, owed = time.monotonic(), self._owed(subject, candidate)
            self._verdicts[kind] = self._build_failure(subject, candidate) or check_requests(
                self._workshop.crew, owed, self._timeout_s
            )
            if self._verdicts[kind] is None:
                self._passed |= {(candidate, case.key) for one in owed for case in one.cases}
            self.usual_seconds = (time.monotonic() - began + self.usual_seconds) / 2
        return self._verdicts[kind]

    def _build_failure(self, subject: ShapeSubject, candidate: Candidate) -> Trial | None:
        """The forge's verdict stands, unless it had less patience than a spot check has."""
        wait_for(orders := self.foresee(subject, candidate))
        if self._workshop.timeout_s >= self._timeout_s:
            for order in orders:
                if isinstance(failure := order.exception(), CandidateFailure):
                    return failure.trial(candidate)
        return None

    def _owed(self, subject: ShapeSubject, candidate: Candidate) -> list[Request]:
        if _kind(subject, candidate) in self._verdicts:
            return []
        return [
            request
            for request in subject.spot_requests(candidate)
            if any((candidate, case.key) not in self._passed for case in request.cases)
        ]


def _kind(subject: ShapeSubject, candidate: Candidate) -> object:
    """All that its spot checks depend on."""
    return candidate, subject.problem.routine, subject.problem.option_items


class ShapeJudge(DeviceJudge):
    """`trials` has what the search measured."""

    def __init__(
        self,
        subject: ShapeSubject,
        workshop: Workshop,
        spot_checks: SpotChecks,
        trials: Mapping[Candidate, Trial],
    ) -> None:
        self._subject, self._timekeeper = subject, workshop.timekeeper
        self._spot_checks, self._trials = spot_checks, trials

    def spot_check(self, candidate: Candidate) -> Trial | None:
        return self._spot_checks.failure(self._subject, candidate)

    def _race_once(self, field: Sequence[Candidate], enough: Enough) -> list[Trial]:
        known = [trial for one in field if (trial := self._trials.get(one)) and trial.ok]
        best_ms = min((trial.time_ms for trial in known), default=math.inf)
        calls = min(max(int(_SAMPLE_MS / best_ms), 1), _MOST_CALLS)
        timing = replace(self._subject.shape.timing, cold=int(calls > 1), timed=calls)

        def sample(slot: int) -> float:
            self._running = field[slot]
            return statistics.median(self._timekeeper.burst(slot, timing)[0])

        for slot, self._running in enumerate(field):
            self._timekeeper.enter(self._subject, slot, self._subject.request(self._running))
        if len(field) == len(known) == 1:  # it has no rival to be timed against
            return known
        timers = {one: functools.partial(sample, slot) for slot, one in enumerate(field)}
        samples = interleave(timers, enough)
        return [Trial(one, Status.OK, tuple(samples[one])) for one in field]
