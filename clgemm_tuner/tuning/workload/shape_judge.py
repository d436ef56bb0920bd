"""Runs a shape's finals. A spot check that one shape's winner has passed counts for all."""

import time
from collections.abc import Mapping, Sequence

from clgemm_tuner.model.trial import Candidate, CandidateFailure, Trial
from clgemm_tuner.tuning.request import Parcel, Request
from clgemm_tuner.tuning.runners.forge import Builds, wait_for
from clgemm_tuner.tuning.runners.race import RaceOfBursts
from clgemm_tuner.tuning.runners.runner import Enough, Judge
from clgemm_tuner.tuning.runners.site import Site
from clgemm_tuner.tuning.runners.worker_judge import check_requests
from clgemm_tuner.tuning.workload.shape_subject import ShapeSubject


class SpotChecks:
    def __init__(self, site: Site, timeout_s: float) -> None:
        self._site, self._timeout_s = site, timeout_s
        self._passed: set[tuple[Candidate, str]] = set()
        self._verdicts: dict[object, Trial | None] = {}
        self.usual_seconds = 0.0

    def has_passed(self, subject: ShapeSubject, candidate: Candidate) -> bool:
        return self._verdicts.get(_kind(subject, candidate), False) is None

    def foresee(self, subject: ShapeSubject, candidate: Candidate) -> Builds:
        """Has its kernels compiled."""
        kernels = (x for request in self._owed(subject, candidate) for x in request.kernels)
        return self._site.foresee(kernels)

    def failure(self, subject: ShapeSubject, candidate: Candidate) -> Trial | None:
        if (kind := _kind(subject, candidate)) not in self._verdicts:
            began, owed = time.monotonic(), self._owed(subject, candidate)
            self._verdicts[kind] = self._build_failure(subject, candidate) or check_requests(
                self._site, owed, self._timeout_s
            )
            if self._verdicts[kind] is None:
                self._passed |= {(candidate, case.key) for one in owed for case in one.cases}
            self.usual_seconds = (time.monotonic() - began + self.usual_seconds) / 2
        return self._verdicts[kind]

    def _build_failure(self, subject: ShapeSubject, candidate: Candidate) -> Trial | None:
        """The forge's verdict stands, unless it had less patience than a spot check has."""
        wait_for(orders := self.foresee(subject, candidate))
        if self._site.timeout_s >= self._timeout_s:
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


class ShapeJudge(Judge):
    """`trials` has what the search measured."""

    def __init__(
        self,
        subject: ShapeSubject,
        site: Site,
        spot_checks: SpotChecks,
        trials: Mapping[Candidate, Trial],
    ) -> None:
        self._subject, self._site = subject, site
        self._spot_checks, self._trials = spot_checks, trials

    def spot_check(self, candidate: Candidate) -> Trial | None:
        return self._spot_checks.failure(self._subject, candidate)

    def race(self, candidates: Sequence[Candidate], enough: Enough) -> list[Trial]:
        known = [trial for one in candidates if (trial := self._trials.get(one)) and trial.ok]
        parcel = Parcel(self._subject.request, candidates)
        return self._site.run(RaceOfBursts(parcel, enough, self._subject.staging, known))
