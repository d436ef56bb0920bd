"""One in `fraction` of each variant's valid configurations, drawn without repeats."""

import heapq
import math
import random
from collections.abc import Iterable, Iterator

from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.tuning.searches.search import Listings, Search


class Sampled(Search):
    """With one seed, a wider draw starts with the narrower one, and so reuses its trials."""

    def __init__(
        self,
        listings: Listings,
        opening: Iterable[Candidate],
        limit: int | None,
        fraction: float,
        seed: int,
    ) -> None:
        super().__init__(listings, opening, limit)
        self._shares = {name: math.ceil(len(one) / fraction) for name, one in listings.items()}
        # The variants take turns in proportion, so a search that is cut short is still even.
        self._draws = heapq.merge(*(self._draws_of(variant, seed) for variant in listings))

    def _own_length(self) -> int:
        return sum(self._shares.values())

    def _next(self) -> Candidate | None:
        draw = next(self._draws, None)
        return draw and self._candidate(draw[1], draw[2])

    def _draws_of(self, variant: str, seed: int) -> Iterator[tuple[float, str, int]]:
        """A Fisher-Yates shuffle that stores only the places that it has disturbed."""
        size, generator = len(self.listings[variant]), random.Random(f"{seed} {variant}")
        moved: dict[int, int] = {}
        for place in range(self._shares[variant]):
            other = generator.randrange(place, size)
            yield place / size, variant, moved.get(other, other)
            moved[other] = moved.pop(place, place)
