"""Gaussian-process regression with a Matérn 5/2 kernel."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, optimize

from clgemm_tuner.model.listing import Floats

# Normal priors (mean, deviation) on the logarithms of the hyperparameters. They keep a fit to a few
# points reasonable. Features range from 0 to 1.
_LOG_SCALE_SPREAD = 0.7
_LOG_NOISE_PRIOR = (-4.0, 2.0)
_LOG_SIGNAL_PRIOR = (0.0, 1.0)
_FIT_STEPS = 15
_REFIT_GROWTH = 1.1


class GaussianProcess:
    """A regression model with one length scale for each group of features.

    Each item of `feature_groups` gives the number of consecutive features in the group, and the
    prior mean of the logarithm of their length scale. The last `trends` features also have a linear
    effect, and the sum of their slopes has the deviation `slope_spread` before any point is seen.
    """

    def __init__(
        self, feature_groups: Sequence[tuple[int, float]], trends: int = 0, slope_spread: float = 0
    ) -> None:
        self._trends, self._slope_spread = trends, slope_spread / np.sqrt(max(trends, 1))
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
        self._mean_point = points.mean(axis=0)
        if seen >= self._tuned_at * _REFIT_GROWTH:
            self._tuned_at = seen
            self._log_parameters = optimize.minimize(
                self._loss,
                self._log_parameters,
                jac=True,
                method="L-BFGS-B",
                bounds=[(-4, 5)] * (len(self._log_parameters) - 1) + [(-10, 1)],
                options={"maxfun": _FIT_STEPS},
            ).x
        self._factorise()

    def assume(self, points: Floats) -> None:
        """Add points that are still being measured at their predicted values, to spread a batch."""
        predicted = (self.mean(points) - self._centre) / self._spread
        self._points = np.vstack([self._points, points])
        self._targets = np.concatenate([self._targets, predicted])
        self._factorise()

    def mean(self, points: Floats) -> Floats:
        """Return the mean at each point, which takes less time than `predict`."""
        weights = self._whitener.T @ self._whitened_targets
        mean: Floats = self._centre + self._spread * (self._covariance(points) @ weights)
        return mean

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the mean and the standard deviation at each point."""
        projected = self._covariance(points) @ self._whitener.T
        variance = np.exp(self._log_parameters[-2]) + (self._trend(points) ** 2).sum(axis=1)
        variance -= np.einsum("ij,ij->i", projected, projected)
        mean = self._centre + self._spread * (projected @ self._whitened_targets)
        return mean, self._spread * np.sqrt(np.maximum(variance, 1e-12))

    def _factorise(self) -> None:
        identity = np.eye(len(self._points))
        covariance = self._covariance(self._points) + np.exp(self._log_parameters[-1]) * identity
        lower = linalg.cholesky(covariance, lower=True)
        self._whitener = linalg.solve_triangular(lower, identity, lower=True)
        self._whitened_targets = self._whitener @ self._targets

    def _trend(self, points: Floats) -> Floats:
        """Return the features that have a linear effect, centred and scaled."""
        first = points.shape[1] - self._trends
        trend: Floats = (points[:, first:] - self._mean_point[first:]) * self._slope_spread
        return trend

    def _covariance(self, points: Floats) -> Floats:
        """Return the covariance of each of the points with each of the fitted ones."""
        stretch = np.sqrt(5) * np.exp(-self._log_parameters[self._group_of])
        squared = _squared_distances(points * stretch, self._points * stretch)
        distance = np.sqrt(squared)
        covariance: Floats = (1 + distance + squared / 3) * np.exp(
            self._log_parameters[-2] - distance
        )
        if self._trends:
            covariance += self._trend(points) @ self._trend(self._points).T
        return covariance

    def _loss(self, log_parameters: Floats) -> tuple[float, Floats]:
        """Return the negative log posterior of the log hyperparameters, and its gradient."""
        identity, noise = np.eye(len(self._targets)), np.exp(log_parameters[-1])
        points = self._points * np.sqrt(5) * np.exp(-log_parameters[self._group_of])
        squared, trend = _squared_distances(points, points), self._trend(self._points)
        distance = np.sqrt(squared)
        decay = np.exp(log_parameters[-2] - distance)
        signal = (1 + distance + squared / 3) * decay
        factor = linalg.cho_factor(signal + trend @ trend.T + noise * identity, lower=True)
        inverse = linalg.cho_solve(factor, identity)
        weights = inverse @ self._targets
        # The derivative by each element of the covariance.
        slope = (inverse - np.outer(weights, weights)) / 2
        # For each feature, this sums its squared differences over all pairs, weighted by `by_pair`.
        by_pair = slope * (1 + distance) * decay / 3
        by_feature = 2 * (by_pair.sum(axis=1) @ points**2 - (points * (by_pair @ points)).sum(0))
        by_scales = np.bincount(self._group_of, by_feature)
        gradient = np.append(by_scales, [(slope * signal).sum(), np.trace(slope) * noise])
        z_scores = (log_parameters - self._prior_mean) / self._prior_spread
        half_log_determinant = np.log(factor[0].diagonal()).sum()
        loss = (self._targets @ weights + z_scores @ z_scores) / 2 + half_log_determinant
        return float(loss), gradient + z_scores / self._prior_spread


def quantiles(values: Floats) -> Floats:
    """Return each value's rank as a number between 0 and 1. Equal values share their mean rank."""
    ordered = np.sort(values)
    below, up_to = (np.searchsorted(ordered, values, side) for side in ("left", "right"))
    ranks: Floats = (below + up_to) / (2 * len(values))
    return ranks


def _squared_distances(first: Floats, second: Floats) -> Floats:
    squared: Floats = (first**2).sum(1)[:, None] + (second**2).sum(1) - 2 * first @ second.T
    return np.maximum(squared, 0, out=squared)
