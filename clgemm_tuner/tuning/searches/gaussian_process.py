"""Gaussian-process regression with a Matérn 5/2 kernel and a length scale for each aspect."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, optimize
from scipy.spatial.distance import cdist

Floats = NDArray[np.float64]

# Normal priors on the logarithms, which keep a fit to a few points sane. Features span 0 to 1.
_LOG_SCALE_SPREAD = 1.0
_LOG_NOISE_PRIOR = (-5.0, 2.0)
_LOG_SIGNAL_PRIOR = (0.0, 1.0)
_FIT_STEPS = 15
_REFIT_GROWTH = 1.1


class GaussianProcess:
    def __init__(self, aspects: Sequence[tuple[int, float]]) -> None:
        """An aspect is a run of features: how many, and the likely logarithm of their scale."""
        self._aspect_of = np.repeat(np.arange(len(aspects)), [width for width, _ in aspects])
        scale_priors = [(log_scale, _LOG_SCALE_SPREAD) for _, log_scale in aspects]
        priors = np.array([*scale_priors, _LOG_SIGNAL_PRIOR, _LOG_NOISE_PRIOR])
        self._prior_mean, self._prior_spread = priors.T
        self._logs: Floats = self._prior_mean.copy()
        self._tuned_at = 0

    def fit(self, points: Floats, values: Floats, centre: float, seen: int) -> None:
        """Far from all points it predicts `centre`.

        `seen` counts all trials so far. The costly part is repeated only as that grows.
        """
        self._centre, self._spread = centre, float(values.std()) or 1.0
        self._points, self._targets = points, (values - self._centre) / self._spread
        if seen >= self._tuned_at * _REFIT_GROWTH:
            self._tuned_at = seen
            parts = [points[:, self._aspect_of == aspect] for aspect in np.unique(self._aspect_of)]
            gaps = np.column_stack([cdist(part, part, "sqeuclidean").ravel() for part in parts])
            self._logs = optimize.minimize(
                self._misfit,
                self._logs,
                args=(gaps,),
                jac=True,
                method="L-BFGS-B",
                bounds=[(-4, 5)] * (len(self._logs) - 1) + [(-10, 1)],
                options={"maxfun": _FIT_STEPS},
            ).x
        self._factorise()

    def assume(self, points: Floats) -> None:
        """Takes points that are being measured to come out as predicted, so others are tried."""
        believed = (self.predict(points)[0] - self._centre) / self._spread
        self._points = np.vstack([self._points, points])
        self._targets = np.concatenate([self._targets, believed])
        self._factorise()

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        """The mean and the standard deviation at each point."""
        projected = self._covariance(points, self._points) @ self._whitener.T
        variance = np.exp(self._logs[-2]) - np.einsum("ij,ij->i", projected, projected)
        mean = self._centre + self._spread * (projected @ self._whitened_targets)
        return mean, self._spread * np.sqrt(np.maximum(variance, 1e-12))

    def _factorise(self) -> None:
        identity = np.eye(len(self._points))
        covariance = (
            self._covariance(self._points, self._points) + np.exp(self._logs[-1]) * identity
        )
        lower = linalg.cholesky(covariance, lower=True)
        self._whitener = linalg.solve_triangular(lower, identity, lower=True)
        self._whitened_targets = self._whitener @ self._targets

    def _covariance(self, first: Floats, second: Floats) -> Floats:
        stretch = np.sqrt(5) * np.exp(-self._logs[self._aspect_of])
        first, second = first * stretch, second * stretch
        squared = (first**2).sum(1)[:, None] + (second**2).sum(1) - 2 * first @ second.T
        distance = np.sqrt(np.maximum(squared, 0, out=squared))
        covariance: Floats = (1 + distance + squared / 3) * np.exp(self._logs[-2] - distance)
        return covariance

    def _misfit(self, logs: Floats, gaps: Floats) -> tuple[float, Floats]:
        """The negative logarithm of the posterior of `logs`, and its gradient."""
        count, stretch, noise = len(self._targets), 5 * np.exp(-2 * logs[:-2]), np.exp(logs[-1])
        squared = (gaps @ stretch).reshape(count, count)
        distance = np.sqrt(squared)
        decay = np.exp(logs[-2] - distance)
        signal = (1 + distance + squared / 3) * decay
        factor = linalg.cho_factor(signal + noise * np.eye(count), lower=True)
        inverse = linalg.cho_solve(factor, np.eye(count))
        weights = inverse @ self._targets
        slope = (inverse - np.outer(weights, weights)) / 2  # by each element of the covariance
        by_scales = (slope * (1 + distance) * decay / 3).ravel() @ gaps * stretch
        gradient = np.append(by_scales, [(slope * signal).sum(), np.trace(slope) * noise])
        surprise = (logs - self._prior_mean) / self._prior_spread
        misfit = (self._targets @ weights + surprise @ surprise) / 2 + np.log(
            factor[0].diagonal()
        ).sum()
        return float(misfit), gradient + surprise / self._prior_spread
