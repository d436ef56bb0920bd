"""The guided search, which is Bayesian optimisation with one Gaussian process for each variant."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy.special import ndtr
from threadpoolctl import ThreadpoolController

from clgemm_tuner.model.listing import Indices, Listing
from clgemm_tuner.model.trial import Candidate, Trial, Value
from clgemm_tuner.tuning.searches.gaussian_process import Floats, GaussianProcess
from clgemm_tuner.tuning.searches.search import Listings, Search, locate

_TRIALS_BEFORE_A_MODEL = 10
_SUCCESSES_BEFORE_A_MODEL = 3
_MAX_FITTED_POINTS = 200  # the cost of a fit grows with the cube of this
_RANDOM_PROPOSALS = 1000
_MAX_NEIGHBOURS = 1000
_BEST_COUNT = 4  # the best configurations, whose neighbours are considered
_HILL_CLIMB_STEPS = 2
_PRIOR_QUANTILE = 0.8  # unexplored regions are assumed to be as fast as this quantile of the trials
_MAX_ONE_HOT_VALUES = 32
# Priors on the logarithm of a length scale. A shorter scale means that a feature matters more.
_IMPORTANT, _LESS_IMPORTANT = 0.0, 1.0


class GuidedSearch(Search):
    """Tries the configuration with the greatest expected improvement on the best speed so far.

    A variant is sampled at random until it has enough trials to fit a model.
    """

    def __init__(
        self, listings: Listings, initial: Iterable[Candidate], limit: int | None, seed: int
    ) -> None:
        super().__init__(listings, initial, limit)
        generator = np.random.default_rng(seed)
        self._surrogates = {name: Surrogate(one, generator) for name, one in listings.items()}
        self._best_speed = 0.0
        self._turn = 0
        self._threads = ThreadpoolController()

    def tell(self, trial: Trial) -> None:
        """Report a finished trial, which this search need not have asked for."""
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
        unmodelled = sorted(left.keys() - modelled, key=lambda name: (len(left[name].taken), name))
        self._turn += 1
        if unmodelled:
            # A variant that keeps failing is sampled less and less often.
            period = 1 + len(left[unmodelled[0]].taken) // _TRIALS_BEFORE_A_MODEL
            if not modelled or self._turn % period**2 == 0:
                return self._candidate(unmodelled[0], left[unmodelled[0]].at_random())
        if not modelled:
            return None
        # The matrices are small, and idle BLAS threads would spin and disturb the timing.
        with self._threads.limit(limits=1):
            proposals = {name: left[name].propose(self._best_speed) for name in modelled}
        variant = max(proposals, key=proposals.__getitem__)
        return self._candidate(variant, proposals[variant][1])


def _has_a_model(surrogate: "Surrogate") -> bool:
    successes = sum(speed > 0 for speed in surrogate.speeds.values())
    return len(surrogate.taken) >= _TRIALS_BEFORE_A_MODEL and successes >= _SUCCESSES_BEFORE_A_MODEL


class Surrogate:
    """A model of one variant's speed and chance of failure, fitted to its trials.

    It models speed rather than time, so that slow configurations do not dominate the fit.
    """

    def __init__(self, listing: Listing, generator: np.random.Generator) -> None:
        self._listing, self._generator = listing, generator
        self._features = FeatureEncoder(listing)
        self._speed = GaussianProcess(self._features.feature_groups)
        self._success = GaussianProcess(self._features.feature_groups)
        self.speeds: dict[int, float] = {}  # by index in the listing; 0 for a failure
        self.taken: set[int] = set()  # the indices that are measured or being measured
        self._fitted_to = 0
        self._has_failures = False
        self._assumed: set[int] = set()

    @property
    def exhausted(self) -> bool:
        return len(self.taken) == len(self._listing)

    def at_random(self) -> int:
        return int(self._generator.choice(self._untried()))

    def propose(self, best_speed: float) -> tuple[float, int]:
        """Return the greatest expected improvement on `best_speed`, and the index that has it."""
        self._update()
        best = sorted(self.speeds, key=self.speeds.__getitem__, reverse=True)[:_BEST_COUNT]
        indices = np.union1d(self._untried(), self._neighbours(np.array(best)))
        scores = self._expected_improvement(indices, best_speed)
        for _ in range(_HILL_CLIMB_STEPS):
            further = np.setdiff1d(
                self._neighbours(indices[np.argsort(-scores)[:_BEST_COUNT]]), indices
            )
            indices = np.concatenate([indices, further])
            scores = np.concatenate([scores, self._expected_improvement(further, best_speed)])
        return float(scores.max()), int(indices[scores.argmax()])

    def _update(self) -> None:
        """Fit the models to any new trials, and account for those that are still running."""
        if self._fitted_to != len(self.speeds):
            self._fitted_to, self._assumed = len(self.speeds), set()
            indices, speeds = np.array(list(self.speeds)), np.array(list(self.speeds.values()))
            kept = np.flatnonzero(speeds)
            if (
                len(kept) > _MAX_FITTED_POINTS
            ):  # keep the fastest, and the most recent of the others
                fastest = np.argsort(-speeds)[: _MAX_FITTED_POINTS // 2]
                kept = np.append(fastest, np.setdiff1d(kept, fastest)[-_MAX_FITTED_POINTS // 2 :])
            prior_mean = float(np.quantile(speeds[kept], _PRIOR_QUANTILE))
            self._speed.fit(self._features(indices[kept]), speeds[kept], prior_mean, len(speeds))
            self._has_failures = not speeds[-_MAX_FITTED_POINTS:].all()
            if self._has_failures:
                worked = (speeds[-_MAX_FITTED_POINTS:] > 0).astype(float)
                points = self._features(indices[-_MAX_FITTED_POINTS:])
                self._success.fit(points, worked, float(worked.mean()), len(speeds))
        if pending := sorted(self.taken - self.speeds.keys() - self._assumed):
            self._speed.assume(self._features(np.array(pending)))
            self._assumed.update(pending)

    def _expected_improvement(self, indices: Indices, best_speed: float) -> Floats:
        """Return each configuration's expected improvement, weighted by its chance of success."""
        points = self._features(indices)
        mean, deviation = self._speed.predict(points)
        margin = (mean - best_speed) / deviation
        density = np.exp(-(margin**2) / 2) / np.sqrt(2 * np.pi)
        improvement: Floats = deviation * (margin * ndtr(margin) + density)
        if self._has_failures:
            success, uncertainty = self._success.predict(points)
            improvement *= ndtr((success - 0.5) / uncertainty)
        return improvement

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


class FeatureEncoder:
    """Encodes configurations as points, such that nearby points should run at similar speeds."""

    def __init__(self, listing: Listing) -> None:
        self._listing = listing
        self._tables: list[tuple[int, Floats]] = []
        self.feature_groups: list[tuple[int, float]] = []
        for axis, values in enumerate(listing.parameters.values()):
            for table, log_scale in _encodings(values):
                self._tables.append((axis, table))
                self.feature_groups.append((table.shape[1], log_scale))

    def __call__(self, indices: Indices) -> Floats:
        ranks = self._listing.ranks(indices)
        return np.hstack([table[ranks[:, axis]] for axis, table in self._tables])


def _encodings(values: Sequence[Value]) -> Iterator[tuple[Floats, float]]:
    """Yield the encodings of one parameter: by rank, by being a power of two, and one-hot.

    Each is a table with a row of features for each value, and the prior of its length scale.
    """
    count = len(values)
    numbers = [value for value in values if isinstance(value, int | float)]
    ordered, one_hot = len(numbers) == count, 2 < count <= _MAX_ONE_HOT_VALUES
    if count > 1 and (ordered or not one_hot):
        ranks = np.argsort(np.argsort(numbers)) if ordered else np.arange(count)
        yield ranks[:, None] / (count - 1), _IMPORTANT
    # Hardware often favours powers of two over the values between them.
    is_power = np.array([isinstance(x, int) and x > 0 and x & (x - 1) == 0 for x in values])
    if count > 2 and 0 < is_power.sum() < count:
        yield is_power[:, None].astype(float), _IMPORTANT
    # A single value can also be good or bad, whatever its neighbours are like.
    if one_hot:
        yield np.eye(count) / np.sqrt(2), _LESS_IMPORTANT if ordered else _IMPORTANT
