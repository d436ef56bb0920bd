"""Gaussian-process regression with a Matérn 5/2 kernel."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, optimize
from scipy.spatial.distance import cdist

Floats = NDArray[np.float64]

# Normal priors (mean, deviation) on the logarithms of the hyperparameters. They keep a fit to a few
# points reasonable. Features range from 0 to 1.
_LOG_SCALE_SPREAD = 1.0
_LOG_NOISE_PRIOR = (-5.0, 2.0)
_LOG_SIGNAL_PRIOR = (0.0, 1.0)
_FIT_STEPS = 15
_REFIT_GROWTH = 1.1


class GaussianProcess:
    """A regression model with one length scale for each group of features.

    Each item of `feature_groups` gives the number of consecutive features in the group, and the
    prior mean of the logarithm of their length scale.
    """

    def __init__(self, feature_groups: Sequence[tuple[int, float]]) -> None:
        self._group_of = np.repeat(
            np.arange(len(feature_groups)), [width for width, _ in feature_groups]
        )
        scale_priors = [(log_scale, _LOG_SCALE_SPREAD) for _, log_scale in feature_groups]
        priors = np.array([*scale_priors, _LOG_SIGNAL_PRIOR, _LOG_NOISE_PRIOR])
        self._prior_mean, self._prior_spread = priors.T
        self._log_parameters: Floats = self._prior_mean.copy()
        self._tuned_at = 0

    def fit(self, points: Floats, values: Floats, centre: float, seen: int) -> None:
        """Fit the model to the points. Far from all of them, it predicts `centre`.

        `seen` counts all trials so far. Optimising the hyperparameters is slow, so it is repeated
        only when that count has grown by a tenth.
        """
        self._centre, self._spread = centre, float(values.std()) or 1.0
        self._points, self._targets = points, (values - self._centre) / self._spread
        if seen >= self._tuned_at * _REFIT_GROWTH:
            self._tuned_at = seen
            parts = [points[:, self._group_of == group] for group in np.unique(self._group_of)]
            squared_distances = np.column_stack(
                [cdist(part, part, "sqeuclidean").ravel() for part in parts]
            )
            self._log_parameters = optimize.minimize(
                self._loss,
                self._log_parameters,
                args=(squared_distances,),
                jac=True,
                method="L-BFGS-B",
                bounds=[(-4, 5)] * (len(self._log_parameters) - 1) + [(-10, 1)],
                options={"maxfun": _FIT_STEPS},
            ).x
        self._factorise()

    def assume(self, points: Floats) -> None:
        """Add points that are still being measured at their predicted values, to spread a batch."""
        predicted = (self.predict(points)[0] - self._centre) / self._spread
        self._points = np.vstack([self._points, points])
        self._targets = np.concatenate([self._targets, predicted])
        self._factorise()

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the mean and the standard deviation at each point."""
        projected = self._covariance(points, self._points) @ self._whitener.T
        variance = np.exp(self._log_parameters[-2]) - np.einsum("ij,ij->i", projected, projected)
        mean = self._centre + self._spread * (projected @ self._whitened_targets)
        return mean, self._spread * np.sqrt(np.maximum(variance, 1e-12))

    def _factorise(self) -> None:
        identity = np.eye(len(self._points))
        covariance = (
            self._covariance(self._points, self._points)
            + np.exp(self._log_parameters[-1]) * identity
        )
        lower = linalg.cholesky(covariance, lower=True)
        self._whitener = linalg.solve_triangular(lower, identity, lower=True)
        self._whitened_targets = self._whitener @ self._targets

    def _covariance(self, first: Floats, second: Floats) -> Floats:
        stretch = np.sqrt(5) * np.exp(-self._log_parameters[self._group_of])
        first, second = first * stretch, second * stretch
        squared = (first**2).sum(1)[:, None] + (second**2).sum(1) - 2 * first @ second.T
        distance = np.sqrt(np.maximum(squared, 0, out=squared))
        covariance: Floats = (1 + distance + squared / 3) * np.exp(
            self._log_parameters[-2] - distance
        )
        return covariance

    def _loss(self, log_parameters: Floats, squared_distances: Floats) -> tuple[float, Floats]:
        """Return the negative log posterior of the log hyperparameters, and its gradient."""
        count, stretch, noise = (
            len(self._targets),
            5 * np.exp(-2 * log_parameters[:-2]),
            np.exp(log_parameters[-1]),
        )
        squared = (squared_distances @ stretch).reshape(count, count)
        distance = np.sqrt(squared)
        decay = np.exp(log_parameters[-2] - distance)
        signal = (1 + distance + squared / 3) * decay
        factor = linalg.cho_factor(signal + noise * np.eye(count), lower=True)
        inverse = linalg.cho_solve(factor, np.eye(count))
        weights = inverse @ self._targets
        # The derivative by each element of the covariance.
        slope = (inverse - np.outer(weights, weights)) / 2
        by_scales = (slope * (1 + distance) * decay / 3).ravel() @ squared_distances * stretch
        gradient = np.append(by_scales, [(slope * signal).sum(), np.trace(slope) * noise])
        z_scores = (log_parameters - self._prior_mean) / self._prior_spread
        half_log_determinant = np.log(factor[0].diagonal()).sum()
        loss = (self._targets @ weights + z_scores @ z_scores) / 2 + half_log_determinant
        return float(loss), gradient + z_scores / self._prior_spread
