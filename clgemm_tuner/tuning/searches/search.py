"""What every search has in common: an opening, a limit, and no repeats."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Mapping

from clgemm_tuner.model.listing import Listing
from clgemm_tuner.model.trial import Candidate, Trial

Listings = Mapping[str, Listing]  # by variant


def locate(listings: Listings, candidate: Candidate) -> int | None:
    """Its index in its variant's listing, if it is there."""
    listing = listings.get(candidate.variant)
    return None if listing is None else listing.index(candidate.parameters)


class Search(ABC):
    """Gives the `opening` candidates that are in the listings, then its own, `limit` in all."""

    def __init__(self, listings: Listings, opening: Iterable[Candidate], limit: int | None) -> None:
        self.listings = listings
        self._limit = limit
        inside = (one for one in dict.fromkeys(opening) if locate(listings, one) is not None)
        self._opening = deque(inside)
        self._opening_length = len(self._opening)
        self._asked: set[Candidate] = set()

    @property
    def space_size(self) -> int:
        return sum(map(len, self.listings.values()))

    @property
    def length(self) -> int:
        """The most candidates that it will give."""
        unlimited = min(self._opening_length + self._own_length(), self.space_size)
        return min(unlimited, self._limit or unlimited)

    def ask(self, count: int) -> list[Candidate]:
        """Up to `count` candidates. None at all means that the search is over."""
        batch: list[Candidate] = []
        while len(batch) < count and len(self._asked) != self._limit:
            candidate = self._opening.popleft() if self._opening else self._next()
            if candidate is None:
                break
            if candidate not in self._asked:
                self._asked.add(candidate)
                self._note_asked(candidate)
                batch.append(candidate)
        return batch

    def tell(self, trial: Trial) -> None:  # noqa: B027 (only a search that adapts listens)
        """Takes a finished trial, in any order."""

    def _candidate(self, variant: str, index: int) -> Candidate:
        return Candidate.of(variant, self.listings[variant].config(index))

    def _own_length(self) -> int:
        return self.space_size

    def _note_asked(self, candidate: Candidate) -> None:  # noqa: B027
        pass

    @abstractmethod
    def _next(self) -> Candidate | None: ...
