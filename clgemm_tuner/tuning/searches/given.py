"""No search at all: a list of candidates, in order."""

from collections.abc import Iterable

from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.tuning.searches.search import Search


class Given(Search):
    def __init__(self, candidates: Iterable[Candidate]) -> None:
        super().__init__({}, (), None)
        self._candidates = iter(candidates)

    def _next(self) -> Candidate | None:
        return next(self._candidates, None)
