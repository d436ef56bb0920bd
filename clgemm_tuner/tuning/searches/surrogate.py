"""The guided search's model of one variant, which proposes the configuration to try next."""

import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.special import ndtr

from clgemm_tuner.model.listing import Floats, Indices, Listing
from clgemm_tuner.tuning.searches.features import LESS_IMPORTANT, FeatureEncoder
from clgemm_tuner.tuning.searches.gaussian_process import GaussianProcess
from clgemm_tuner.tuning.searches.prior import Prior

TRIALS_BEFORE_A_MODEL = 10
_TRIALS_BEFORE_A_MODEL_WITH_PRIORS = 4
_SUCCESSES_BEFORE_A_MODEL = 3
_MAX_FITTED_POINTS = 200  # the cost of a fit grows with the cube of this
_RANDOM_PROPOSALS = 1000
_MAX_NEIGHBOURS = 1000
_BEST_COUNT = 4  # the best configurations, whose neighbours are considered
_HILL_CLIMB_STEPS = 2
_UNEXPLORED_QUANTILE = 0.8  # unexplored regions are assumed to be as good as this quantile
_MOST_PRIORS_TRIED = 6  # whose best configurations open the search
_MOST_SWITCH_TRIALS = 7
# The priors' scores are a linear trend in the model. These are the mean and the deviation of its
# slope before any trial, in the units of the trials' scores and of their deviation respectively.
_SLOPE_MEAN, _SLOPE_SPREAD = 0.3, 0.4
_SCORE_RANGE = 4  # scales a prior's scores to about the range of the other features


class Surrogate:
    """Predicts the score of a variant's configurations from its trials and its priors.

    Each prior's score is a feature and a linear trend of a Gaussian process. The trials decide its
    weight, which can become zero or negative.
    """

    def __init__(
        self, listing: Listing, priors: Sequence[Prior], generator: np.random.Generator
    ) -> None:
        self._listing, self._priors, self._generator = listing, priors, generator
        self._features = FeatureEncoder(listing.parameters)
        groups = self._features.feature_groups + [(1, LESS_IMPORTANT)] * len(priors)
        self._model = GaussianProcess(groups, len(priors), _SLOPE_SPREAD * _SCORE_RANGE)
        self._success = GaussianProcess(self._features.feature_groups)
        self._has_failures = False
        self._favourites = np.concatenate([np.zeros(0, np.int64), *(x.favourites for x in priors)])
        self._bests = self._bests_of_the_priors() if priors else iter(())
        self._switched = self._switch_changes() if priors else iter(())
        self.speeds: dict[int, float] = {}  # by index in the listing; 0 for a failure
        self.taken: set[int] = set()  # the indices that are measured or being measured
        self._assumed: set[int] = set()
        self._sample, self._sampled_at = np.zeros(0, np.int64), 0
        self._scored: dict[int, Floats] = {}  # the priors' scores, since the sample was drawn

    @property
    def exhausted(self) -> bool:
        return len(self.taken) == len(self._listing)

    @property
    def has_a_model(self) -> bool:
        least = _TRIALS_BEFORE_A_MODEL_WITH_PRIORS if self._priors else TRIALS_BEFORE_A_MODEL
        successes = sum(speed > 0 for speed in self.speeds.values())
        return len(self.taken) >= least and successes >= _SUCCESSES_BEFORE_A_MODEL

    def best_of_a_prior(self) -> int | None:
        """Return the best configuration of all the priors, then that of each, and then None."""
        return next((index for index in self._bests if index not in self.taken), None)

    def with_other_switches(self) -> int | None:
        """Return the best trial with other switches, a few times, if there are priors.

        A switch is a parameter with two values. It usually selects other code, such as the use of
        local memory, so its best value carries over from another device less well than a size.
        """
        return next((index for index in self._switched if index not in self.taken), None)

    def without_a_model(self) -> int:
        """Return a random configuration. With priors, every other one is their best untried."""
        if self._priors and len(self.taken) % 2:
            return self._best_of_all_priors()
        return int(self._generator.choice(self._untried()))

    def fitted_trials(self) -> dict[int, float]:
        """Return the speeds that the model learns from: the fastest, and the latest others."""
        fastest = self._best(_MAX_FITTED_POINTS // 2)
        latest = itertools.islice(reversed(self.speeds), _MAX_FITTED_POINTS)
        kept = list(dict.fromkeys([*fastest, *latest]))[:_MAX_FITTED_POINTS]
        return {index: self.speeds[index] for index in kept}

    def fit(self, indices: Indices, scores: Floats) -> None:
        """Fit the models to the scores of the `fitted_trials`."""
        points, trend = self._points(indices)
        centre = float(np.quantile(scores - trend, _UNEXPLORED_QUANTILE))
        self._model.fit(points, scores - trend, centre, len(self.speeds))
        worked = np.array([self.speeds[index] > 0 for index in indices], float)
        self._has_failures = not worked.all()
        if self._has_failures:
            points = self._features(self._listing.ranks(indices))
            self._success.fit(points, worked, float(worked.mean()), len(self.speeds))
        self._assumed = set()

    def propose(self, best_score: float) -> tuple[float, int]:
        """Return the greatest expected improvement on `best_score`, and the index that has it."""
        if pending := sorted(self.taken - self.speeds.keys() - self._assumed):
            self._model.assume(self._points(np.array(pending))[0])
            self._assumed.update(pending)
        return self._maximise(lambda indices: self._expected_improvement(indices, best_score))

    def _bests_of_the_priors(self) -> Iterator[int]:
        yield self._best_of_all_priors()
        for prior in self._priors[:_MOST_PRIORS_TRIED]:
            yield from prior.favourites[:1].tolist()

    def _best_of_all_priors(self) -> int:
        return self._maximise(lambda indices: self._prior_scores(indices).mean(axis=1))[1]

    def _switch_changes(self) -> Iterator[int]:
        counts = [len(values) for values in self._listing.parameters.values()]
        switches = self._generator.permutation(np.flatnonzero(np.equal(counts, 2))).tolist()
        changes = (x for count in (1, 2, 3) for x in itertools.combinations(switches, count))
        start = self._listing.ranks(np.array(self._best(1)))
        for change in itertools.islice(changes, _MOST_SWITCH_TRIALS):
            yield from self._listing.find(start ^ np.isin(range(len(counts)), change)).tolist()

    def _maximise(self, value_of: Callable[[Indices], Floats]) -> tuple[float, int]:
        """Return the greatest value that is found among the untried indices, and its index."""
        near = self._neighbours(np.array(self._best(_BEST_COUNT), np.int64))
        indices = np.union1d(self._proposals(), near)
        values = value_of(indices)
        for _ in range(_HILL_CLIMB_STEPS):
            near = self._neighbours(indices[np.argsort(-values)[:_BEST_COUNT]])
            further = np.setdiff1d(near, indices, assume_unique=True)
            indices = np.concatenate([indices, further])
            values = np.concatenate([values, value_of(further)])
        return float(values.max()), int(indices[values.argmax()])

    def _expected_improvement(self, indices: Indices, best_score: float) -> Floats:
        """Return each configuration's expected improvement, weighted by its chance of success."""
        points, trend = self._points(indices)
        mean, deviation = self._model.predict(points)
        margin = (mean + trend - best_score) / deviation
        density = np.exp(-(margin**2) / 2) / np.sqrt(2 * np.pi)
        improvement: Floats = deviation * (margin * ndtr(margin) + density)
        if self._has_failures:
            own_features = points[:, : points.shape[1] - len(self._priors)]
            success, uncertainty = self._success.predict(own_features)
            improvement *= ndtr((success - 0.5) / uncertainty)
        return improvement

    def _points(self, indices: Indices) -> tuple[Floats, Floats]:
        """Return the configurations' features, and the trend that the priors lead one to expect."""
        points = self._features(self._listing.ranks(indices))
        if not self._priors:
            return points, np.zeros(len(indices))
        scores = self._prior_scores(indices)
        return np.hstack([points, scores / _SCORE_RANGE]), _SLOPE_MEAN * scores.mean(axis=1)

    def _prior_scores(self, indices: Indices) -> Floats:
        """Return a row for each configuration, with each prior's score."""
        if new := [index for index in indices.tolist() if index not in self._scored]:
            ranks = self._listing.ranks(np.array(new))
            scores = np.column_stack([prior.scores(ranks) for prior in self._priors])
            self._scored.update(zip(new, scores, strict=True))
        rows = [self._scored[index] for index in indices.tolist()]
        return np.array(rows).reshape(len(indices), len(self._priors))

    def _proposals(self) -> Indices:
        """Return the untried among a random sample and the priors' favourites.

        Each prior must score the sample, so the more priors there are, the longer it is kept.
        """
        left = np.setdiff1d(self._sample, list(self.taken))
        if len(self.taken) >= self._sampled_at + len(self._priors) or not len(left):
            self._sample = np.union1d(self._untried(), self._favourites)
            self._sampled_at, self._scored = len(self.taken), {}
            left = np.setdiff1d(self._sample, list(self.taken))
        return left

    def _best(self, count: int) -> list[int]:
        return sorted(self.speeds, key=self.speeds.__getitem__, reverse=True)[:count]

    def _untried(self) -> Indices:
        """Return a random sample of the untried indices, or all of them if few are left."""
        size, taken = len(self._listing), list(self.taken)
        if size <= _RANDOM_PROPOSALS + 2 * len(taken):
            left = np.setdiff1d(np.arange(size), taken)
            return self._generator.permutation(left)[:_RANDOM_PROPOSALS]
        return np.setdiff1d(self._generator.integers(size, size=_RANDOM_PROPOSALS), taken)

    def _neighbours(self, indices: Indices) -> Indices:
        """Return untried configurations that differ from one of `indices` in one parameter."""
        counts = [len(values) for values in self._listing.parameters.values()]
        axes = np.repeat(np.arange(len(counts)), counts)
        ranks = np.concatenate([np.arange(count) for count in counts])
        moves = self._generator.permutation(len(axes))[: _MAX_NEIGHBOURS // _BEST_COUNT]
        moved = np.repeat(self._listing.ranks(indices)[:, None], len(moves), axis=1)
        moved[:, np.arange(len(moves)), axes[moves]] = ranks[moves]
        return np.setdiff1d(self._listing.find(moved.reshape(-1, len(counts))), list(self.taken))
