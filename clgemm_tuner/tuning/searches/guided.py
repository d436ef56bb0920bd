"""A model of each variant's trials picks whatever is expected to improve most on the best."""

from collections.abc import Iterable

import numpy as np
from threadpoolctl import ThreadpoolController

from clgemm_tuner.model.trial import Candidate, Trial
from clgemm_tuner.tuning.searches.search import Listings, Search, locate
from clgemm_tuner.tuning.searches.surrogate import Surrogate

_TRIALS_BEFORE_A_MODEL = 10
_SUCCESSES_BEFORE_A_MODEL = 3


class Guided(Search):
    def __init__(
        self, listings: Listings, opening: Iterable[Candidate], limit: int | None, seed: int
    ) -> None:
        super().__init__(listings, opening, limit)
        generator = np.random.default_rng(seed)
        self._surrogates = {name: Surrogate(one, generator) for name, one in listings.items()}
        self._best_speed = 0.0
        self._turn = 0
        self._threads = ThreadpoolController()

    def tell(self, trial: Trial) -> None:
        """It need not have asked for the trial."""
        index = locate(self.listings, trial.candidate)
        assert index is not None
        surrogate = self._surrogates[trial.candidate.variant]
        surrogate.taken.add(index)
        surrogate.speeds[index] = 1 / trial.time_ms
        self._best_speed = max(self._best_speed, surrogate.speeds[index])

    def _note_asked(self, candidate: Candidate) -> None:
        index = locate(self.listings, candidate)
        assert index is not None
        self._surrogates[candidate.variant].taken.add(index)

    def _next(self) -> Candidate | None:
        left = {name: one for name, one in self._surrogates.items() if not one.exhausted}
        modelled = [name for name, one in left.items() if _has_a_model(one)]
        unknown = sorted(left.keys() - modelled, key=lambda name: (len(left[name].taken), name))
        self._turn += 1
        if unknown:
            # A variant that keeps failing gets ever fewer turns.
            period = 1 + len(left[unknown[0]].taken) // _TRIALS_BEFORE_A_MODEL
            if not modelled or self._turn % period**2 == 0:
                return self._candidate(unknown[0], left[unknown[0]].at_random())
        if not modelled:
            return None
        # The matrices are small, and idle BLAS threads would spin beside a timing.
        with self._threads.limit(limits=1):
            proposals = {name: left[name].propose(self._best_speed) for name in modelled}
        variant = max(proposals, key=proposals.__getitem__)
        return self._candidate(variant, proposals[variant][1])


def _has_a_model(surrogate: Surrogate) -> bool:
    successes = sum(speed > 0 for speed in surrogate.speeds.values())
    return len(surrogate.taken) >= _TRIALS_BEFORE_A_MODEL and successes >= _SUCCESSES_BEFORE_A_MODEL
