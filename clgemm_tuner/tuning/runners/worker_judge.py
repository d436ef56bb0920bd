"""Runs the finals in worker processes."""

import functools
from collections.abc import Sequence
from contextlib import AbstractContextManager

from clgemm_tuner.model.trial import Candidate, CandidateFailure, Trial
from clgemm_tuner.tuning.request import Parcel, Request
from clgemm_tuner.tuning.runners.patience import Patience
from clgemm_tuner.tuning.runners.race import RaceOfCalls
from clgemm_tuner.tuning.runners.runner import Enough, Judge
from clgemm_tuner.tuning.runners.site import Site
from clgemm_tuner.tuning.runners.workshop import Workshop
from clgemm_tuner.tuning.subject import Subject


def check_requests(site: Site, requests: Sequence[Request], timeout_s: float) -> Trial | None:
    """Side by side. A failed trial, if any fails."""
    return site.run(functools.partial(_check, requests, timeout_s)) if requests else None


def _check(requests: Sequence[Request], timeout_s: float, workshop: Workshop) -> Trial | None:
    failed, patience, crew = None, Patience(timeout_s), workshop.crew
    with workshop.exclusive():
        while requests and not failed:
            batch, requests = requests[: crew.jobs], requests[crew.jobs :]
            for future in [crew.examine(request, patience) for request in batch]:
                try:
                    future.result()
                except CandidateFailure as failure:
                    failed = failure.trial(batch[0].candidate)
    return failed


class WorkerJudge(Judge):
    def __init__(self, subject: Subject, site: Site, timeout_s: float) -> None:
        self._subject, self._site, self._timeout_s = subject, site, timeout_s

    def exclusive(self) -> AbstractContextManager[None]:
        return self._site.exclusive()

    def spot_check(self, candidate: Candidate) -> Trial | None:
        return check_requests(self._site, self._subject.spot_requests(candidate), self._timeout_s)

    def race(self, candidates: Sequence[Candidate], enough: Enough) -> list[Trial]:
        parcel = Parcel(self._subject.request, candidates)
        return self._site.run(RaceOfCalls(parcel, enough, self._timeout_s))
