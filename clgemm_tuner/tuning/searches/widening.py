"""Gives each unlikely variant a few trials, and adds it to the search if it is the fastest."""

from collections import deque
from collections.abc import Callable, Sequence

from clgemm_tuner.model.trial import Candidate, Trial
from clgemm_tuner.tuning.searches.search import Listings, Search, locate

_LIKELY_FIRST = 4  # trials before any unlikely variant, so that a short search finds a good kernel
_LIKELY_BETWEEN = 8  # trials between the first and the later samples of the unlikely variants


class WideningSearch(Search):
    """Searches the `likely` variants, and also tries a few `samples` of the `unlikely` ones.

    `make` returns the inner search for some listings. If a sample becomes the fastest trial, the
    inner search is made again with that variant included, and is told all the trials so far.
    """

    def __init__(
        self,
        make: Callable[[Listings], Search],
        likely: Listings,
        unlikely: Listings,
        samples: Sequence[Candidate],
        limit: int | None,
    ) -> None:
        super().__init__({**likely, **unlikely}, (), limit)
        self._make, self._inner, self._samples = make, make(likely), samples
        firsts = list({one.variant: one for one in reversed(samples)}.values())[::-1]
        later = [one for one in samples if one not in firsts]
        # Each sample waits until the given number of candidates have been asked for.
        self._waiting = deque((_LIKELY_FIRST, one) for one in firsts)
        self._waiting += ((_LIKELY_FIRST + len(firsts) + _LIKELY_BETWEEN, one) for one in later)
        self._trials: list[Trial] = []
        self._best: Trial | None = None

    @property
    def space_size(self) -> int:
        return self._inner.space_size + self._samples_outside

    def tell(self, trial: Trial) -> None:
        self._trials.append(trial)
        if trial.ok and (not self._best or trial.cost < self._best.cost):
            self._best = trial
        self._tell_inner(trial)

    @property
    def _samples_outside(self) -> int:
        """Return how many samples belong to variants that the inner search does not cover."""
        return sum(one.variant not in self._inner.listings for one in self._samples)

    def _own_length(self) -> int:
        return self._inner.length + self._samples_outside

    def _next(self) -> Candidate | None:
        if self._waiting and len(self._asked) >= self._waiting[0][0]:
            return self._waiting.popleft()[1]
        if self._best and (name := self._best.candidate.variant) not in self._inner.listings:
            self._inner = self._make({**self._inner.listings, name: self.listings[name]})
            for trial in self._trials:
                self._tell_inner(trial)
        if asked := self._inner.ask(1):
            return asked[0]
        return self._waiting.popleft()[1] if self._waiting else None

    def _tell_inner(self, trial: Trial) -> None:
        if locate(self._inner.listings, trial.candidate) is not None:
            self._inner.tell(trial)
