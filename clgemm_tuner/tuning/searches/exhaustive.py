"""Every valid configuration, in the order of its parameters' values."""

from collections.abc import Iterable

from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.tuning.searches.search import Listings, Search


class Exhaustive(Search):
    def __init__(self, listings: Listings, opening: Iterable[Candidate], limit: int | None) -> None:
        super().__init__(listings, opening, limit)
        self._remaining = (
            self._candidate(variant, index)
            for variant, listing in listings.items()
            for index in range(len(listing))
        )

    def _next(self) -> Candidate | None:
        return next(self._remaining, None)
