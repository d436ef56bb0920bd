"""The `Search` interface, and the searches that do not adapt to the measured times."""

import heapq
import math
import random
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator, Mapping

from clgemm_tuner.model.listing import Listing
from clgemm_tuner.model.trial import Candidate, Trial

Listings = Mapping[str, Listing]  # the valid configurations of each variant, by its name


def locate(listings: Listings, candidate: Candidate) -> int | None:
    """Return the candidate's index in its variant's listing, or None if it is not there."""
    listing = listings.get(candidate.variant)
    return None if listing is None else listing.index(candidate.parameters)


class Search(ABC):
    """Chooses the candidates to try. The caller gets them from `ask`, and reports to `tell`.

    A search first gives the `initial` candidates that are in the listings, and then its own
    choices. It gives at most `limit` candidates in all, and none of them twice.
    """

    def __init__(self, listings: Listings, initial: Iterable[Candidate], limit: int | None) -> None:
        self.listings = listings
        self._limit = limit
        inside = (one for one in dict.fromkeys(initial) if locate(listings, one) is not None)
        self._initial = deque(inside)
        self._initial_length = len(self._initial)
        self._asked: set[Candidate] = set()

    @property
    def space_size(self) -> int:
        return sum(map(len, self.listings.values()))

    @property
    def length(self) -> int:
        """Return the largest number of candidates that the search will give."""
        unlimited = min(self._initial_length + self._own_length(), self.space_size)
        return min(unlimited, self._limit or unlimited)

    def ask(self, count: int) -> list[Candidate]:
        """Return up to `count` new candidates. An empty list means that the search is over."""
        batch: list[Candidate] = []
        while len(batch) < count and len(self._asked) != self._limit:
            candidate = self._initial.popleft() if self._initial else self._next()
            if candidate is None:
                break
            if candidate not in self._asked:
                self._asked.add(candidate)
                self._note_asked(candidate)
                batch.append(candidate)
        return batch

    def tell(self, trial: Trial) -> None:  # noqa: B027 (only adaptive searches override this)
        """Report a finished trial. Trials may be reported in any order."""

    def _candidate(self, variant: str, index: int) -> Candidate:
        return Candidate.of(variant, self.listings[variant].config(index))

    def _own_length(self) -> int:
        """Return how many candidates `_next` can give."""
        return self.space_size

    def _note_asked(self, candidate: Candidate) -> None:  # noqa: B027
        """Let a subclass see each candidate that `ask` gives, including the initial ones."""

    @abstractmethod
    def _next(self) -> Candidate | None:
        """Return the search's next choice, or None at the end. `ask` skips repeats."""


class ExhaustiveSearch(Search):
    """Tries every valid configuration, in the order of the parameters' values."""

    def __init__(self, listings: Listings, initial: Iterable[Candidate], limit: int | None) -> None:
        super().__init__(listings, initial, limit)
        self._remaining = (
            self._candidate(variant, index)
            for variant, listing in listings.items()
            for index in range(len(listing))
        )

    def _next(self) -> Candidate | None:
        return next(self._remaining, None)


class RandomSearch(Search):
    """Tries one in `fraction` of each variant's valid configurations, drawn without repeats.

    With the same seed, a larger sample starts with the smaller one, and so reuses its trials.
    """

    def __init__(
        self,
        listings: Listings,
        initial: Iterable[Candidate],
        limit: int | None,
        fraction: float,
        seed: int,
    ) -> None:
        super().__init__(listings, initial, limit)
        self._shares = {name: math.ceil(len(one) / fraction) for name, one in listings.items()}
        # Interleave the variants in proportion to their sizes, so that a search that is cut short
        # has still sampled them evenly.
        self._draws = heapq.merge(*(self._draws_of(variant, seed) for variant in listings))

    def _own_length(self) -> int:
        return sum(self._shares.values())

    def _next(self) -> Candidate | None:
        draw = next(self._draws, None)
        return draw and self._candidate(draw[1], draw[2])

    def _draws_of(self, variant: str, seed: int) -> Iterator[tuple[float, str, int]]:
        """Yield the share of the variant's space drawn so far, the variant, and a random index.

        This is a Fisher-Yates shuffle that stores only the positions that it has changed.
        """
        size, generator = len(self.listings[variant]), random.Random(f"{seed} {variant}")
        moved: dict[int, int] = {}
        for position in range(self._shares[variant]):
            other = generator.randrange(position, size)
            yield position / size, variant, moved.get(other, other)
            moved[other] = moved.pop(position, position)


class ListSearch(Search):
    """Tries a fixed list of candidates, in order."""

    def __init__(self, candidates: Iterable[Candidate]) -> None:
        super().__init__({}, (), None)
        self._candidates = iter(candidates)

    def _next(self) -> Candidate | None:
        return next(self._candidates, None)
