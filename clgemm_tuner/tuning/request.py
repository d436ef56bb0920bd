"""What a worker is asked to run."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from clgemm_tuner.model.case import Case
from clgemm_tuner.model.plan import Kernel, Plan
from clgemm_tuner.model.trial import Candidate, CandidateFailure


@dataclass(frozen=True)
class Request:
    """A plan to check on every case, and perhaps to time on the first."""

    candidate: Candidate
    plan: Plan
    cases: Sequence[Case]

    @property
    def kernels(self) -> set[Kernel]:
        launches = (self.plan.launches_for(case.values) for case in self.cases)
        return {launch.kernel for some in launches for launch in some}


Requests = Callable[[Candidate], Request]  # raises CandidateFailure for one that has no plan


class Parcel(dict[Candidate, Request | CandidateFailure]):
    """Some candidates' requests, which a machine that lacks their routine can run too."""

    def __init__(self, requests: Requests, candidates: Iterable[Candidate]) -> None:
        for candidate in candidates:
            try:
                self[candidate] = requests(candidate)
            except CandidateFailure as failure:
                self[candidate] = failure

    def request(self, candidate: Candidate) -> Request:
        if isinstance(found := self[candidate], CandidateFailure):
            raise found
        return found


def kernels_of(requests: Requests, candidate: Candidate) -> set[Kernel]:
    """None if it has no plan, which its trial will then say."""
    try:
        return requests(candidate).kernels
    except CandidateFailure:
        return set()
