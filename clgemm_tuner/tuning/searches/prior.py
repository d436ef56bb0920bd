"""Turns earlier measurements into a score for every configuration of a variant."""

import functools

import numpy as np
from scipy.special import ndtri

from clgemm_tuner.model.listing import Floats, Indices, Listing
from clgemm_tuner.tuning.searches.features import FeatureEncoder
from clgemm_tuner.tuning.searches.gaussian_process import GaussianProcess, quantiles
from clgemm_tuner.tuning.searches.matching import Match

_MAX_FITTED_POINTS = 120
_BEST_COUNT = 50  # measurements from which `favourites` are made
_COMPLETIONS = 20  # random choices that are tried for the parameters that the measurements lack


class Prior:
    """Scores configurations by how fast they were elsewhere. A higher score is better.

    A score is the standard normal quantile of a configuration's rank, so that neither the other
    device's speed nor its outliers matter. A configuration that was not measured gets a prediction.
    """

    def __init__(self, measured: Match, listing: Listing, generator: np.random.Generator) -> None:
        self._measured, self._generator = measured, generator
        self._scores: Floats = ndtri(quantiles(-measured.times_ms))
        self._order = np.argsort(measured.times_ms, kind="stable")
        self._features = FeatureEncoder(measured.listing.parameters)
        self.favourites = self._best_in(listing)  # indices in the variant's listing

    def scores(self, ranks: Indices) -> Floats:
        """Return the score of each row of `ranks`, which has all the variant's parameters."""
        shared = ranks[:, self._measured.axes]
        found = self._measured.listing.indices(shared)
        scores = self._scores[found]
        if (is_new := found < 0).any():
            scores[is_new] = self._model.mean(self._features(shared[is_new]))
        return scores

    @functools.cached_property
    def _model(self) -> GaussianProcess:
        """A model of the best measurements and a sample of the others."""
        half = _MAX_FITTED_POINTS // 2
        kept = np.append(self._order[:half], self._generator.permutation(self._order[half:])[:half])
        model = GaussianProcess(self._features.feature_groups)
        points = self._features(self._measured.listing.ranks(kept))
        model.fit(points, self._scores[kept], centre=0, seen=len(kept))
        return model

    def _best_in(self, listing: Listing) -> Indices:
        """Return valid configurations that agree with the best measurements."""
        best = self._measured.listing.ranks(self._order[:_BEST_COUNT])
        drawn = self._generator.integers(len(listing), size=len(best) * _COMPLETIONS)
        ranks = listing.ranks(drawn)
        ranks[:, self._measured.axes] = np.repeat(best, _COMPLETIONS, axis=0)
        found = listing.indices(ranks).reshape(len(best), _COMPLETIONS)
        firsts = found[np.arange(len(best)), (found >= 0).argmax(axis=1)]
        valid: Indices = firsts[firsts >= 0]
        return valid
