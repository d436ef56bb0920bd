"""The guided search, which is Bayesian optimisation with one Gaussian process for each variant."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from threadpoolctl import ThreadpoolController

from clgemm_tuner.interop.trials.recording import Recording
from clgemm_tuner.model.trial import Candidate, Trial
from clgemm_tuner.tuning.searches.gaussian_process import quantiles
from clgemm_tuner.tuning.searches.matching import match
from clgemm_tuner.tuning.searches.prior import Prior
from clgemm_tuner.tuning.searches.search import Listings, Search, locate
from clgemm_tuner.tuning.searches.surrogate import TRIALS_BEFORE_A_MODEL, Surrogate


class GuidedSearch(Search):
    """Tries the configuration with the greatest expected improvement on the best so far.

    A variant starts with the best configurations of the `priors`, which are measurements from
    elsewhere. It is then sampled at random until it has enough trials to fit a model.
    """

    def __init__(
        self,
        listings: Listings,
        initial: Iterable[Candidate],
        limit: int | None,
        seed: int,
        priors: Sequence[Recording] = (),
    ) -> None:
        super().__init__(listings, initial, limit)
        generator = np.random.default_rng(seed)
        matches = [match(recorded, listings) for recorded in priors]
        self._surrogates = {}
        for name, listing in listings.items():
            own = [Prior(x[name], listing, generator) for x in matches if name in x and listing]
            self._surrogates[name] = Surrogate(listing, own, generator)
        self._fitted: set[str] = set()  # the variants whose models know of the latest trial
        self._best_speed = 0.0
        self._leader: str | None = None  # the variant that has the best speed
        self._turn = 0
        self._threads = ThreadpoolController()

    def tell(self, trial: Trial) -> None:
        """Report a finished trial, which this search need not have asked for."""
        index = locate(self.listings, trial.candidate)
        assert index is not None
        surrogate = self._surrogates[trial.candidate.variant]
        surrogate.taken.add(index)
        surrogate.speeds[index] = speed = 1 / trial.cost
        if speed > self._best_speed:
            self._best_speed, self._leader = speed, trial.candidate.variant
        self._fitted.clear()

    def _note_asked(self, candidate: Candidate) -> None:
        index = locate(self.listings, candidate)
        assert index is not None
        self._surrogates[candidate.variant].taken.add(index)

    def _next(self) -> Candidate | None:
        # The matrices are small, and idle BLAS threads would spin and disturb the timing.
        with self._threads.limit(limits=1):
            choice = self._choose()
        return choice and self._candidate(*choice)

    def _choose(self) -> tuple[str, int] | None:
        """Return a variant and an index in its listing, or None if all have been tried."""
        left = {name: one for name, one in self._surrogates.items() if not one.exhausted}
        least_tried = sorted(left, key=lambda name: (len(left[name].taken), name))
        for name in least_tried:
            if (index := left[name].best_of_a_prior()) is not None:
                return name, index
        if self._leader in left and (index := left[self._leader].with_other_switches()) is not None:
            return self._leader, index
        modelled = {name: one for name, one in left.items() if one.has_a_model}
        self._turn += 1
        if unmodelled := [name for name in least_tried if name not in modelled]:
            # A variant that keeps failing is sampled less and less often.
            period = 1 + len(left[unmodelled[0]].taken) // TRIALS_BEFORE_A_MODEL
            if not modelled or self._turn % period**2 == 0:
                return unmodelled[0], left[unmodelled[0]].without_a_model()
        if not modelled:
            return None
        best_score = self._fit(modelled)
        proposals = {name: one.propose(best_score) for name, one in modelled.items()}
        variant = max(proposals, key=proposals.__getitem__)
        return variant, proposals[variant][1]

    def _fit(self, surrogates: Mapping[str, Surrogate]) -> float:
        """Fit these variants' models to the trials' scores, and return the best score.

        A score is a rank among the trials of all of them, from 0 to 1, with failures last. Speeds
        would hide the differences between slow trials once a much faster one is found, and times
        would hide those between fast ones.
        """
        trials = {name: one.fitted_trials() for name, one in surrogates.items()}
        scores = quantiles(np.array([speed for own in trials.values() for speed in own.values()]))
        parts = np.split(scores, np.cumsum([len(own) for own in trials.values()])[:-1])
        for (name, own), part in zip(trials.items(), parts, strict=True):
            if name not in self._fitted:
                surrogates[name].fit(np.array(list(own)), part)
                self._fitted.add(name)
        return float(scores.max())
