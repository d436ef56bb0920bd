"""What the trials so far say about one variant, and which configuration it would try next."""

import numpy as np
from scipy.special import ndtr

from clgemm_tuner.model.listing import Indices, Listing
from clgemm_tuner.tuning.searches.features import Features
from clgemm_tuner.tuning.searches.gaussian_process import Floats, GaussianProcess

_MOST_POINTS = 200  # a fit costs the cube of this
_RANDOM_PROPOSALS = 1000
_MOST_NEIGHBOURS = 1000
_LEADERS = 4
_CLIMBS = 2
_OPTIMISM = 0.8  # regions not yet seen are taken to be as fast as this quantile of the trials


class Surrogate:
    """Models speed rather than time, so that the slow configurations do not dominate the fit."""

    def __init__(self, listing: Listing, generator: np.random.Generator) -> None:
        self._listing, self._generator = listing, generator
        self._features = Features(listing)
        self._speed = GaussianProcess(self._features.aspects)
        self._success = GaussianProcess(self._features.aspects)
        self.speeds: dict[int, float] = {}  # by index; 0 for a failure
        self.taken: set[int] = set()  # those, and the ones being measured
        self._fitted_to = 0
        self._has_failures = False
        self._assumed: set[int] = set()

    @property
    def exhausted(self) -> bool:
        return len(self.taken) == len(self._listing)

    def at_random(self) -> int:
        return int(self._generator.choice(self._untried()))

    def propose(self, best_speed: float) -> tuple[float, int]:
        """The most promising index, after its expected improvement on `best_speed`."""
        self._update()
        leaders = sorted(self.speeds, key=self.speeds.__getitem__, reverse=True)[:_LEADERS]
        indices = np.union1d(self._untried(), self._neighbours(np.array(leaders)))
        promise = self._promise(indices, best_speed)
        for _ in range(_CLIMBS):
            further = np.setdiff1d(
                self._neighbours(indices[np.argsort(-promise)[:_LEADERS]]), indices
            )
            indices = np.concatenate([indices, further])
            promise = np.concatenate([promise, self._promise(further, best_speed)])
        return float(promise.max()), int(indices[promise.argmax()])

    def _update(self) -> None:
        if self._fitted_to != len(self.speeds):
            self._fitted_to, self._assumed = len(self.speeds), set()
            indices, speeds = np.array(list(self.speeds)), np.array(list(self.speeds.values()))
            kept = np.flatnonzero(speeds)
            if len(kept) > _MOST_POINTS:  # the fastest, and the latest of the rest
                fastest = np.argsort(-speeds)[: _MOST_POINTS // 2]
                kept = np.append(fastest, np.setdiff1d(kept, fastest)[-_MOST_POINTS // 2 :])
            unknown = float(np.quantile(speeds[kept], _OPTIMISM))
            self._speed.fit(self._features(indices[kept]), speeds[kept], unknown, len(speeds))
            self._has_failures = not speeds[-_MOST_POINTS:].all()
            if self._has_failures:
                worked = (speeds[-_MOST_POINTS:] > 0).astype(float)
                points = self._features(indices[-_MOST_POINTS:])
                self._success.fit(points, worked, float(worked.mean()), len(speeds))
        if pending := sorted(self.taken - self.speeds.keys() - self._assumed):
            self._speed.assume(self._features(np.array(pending)))
            self._assumed.update(pending)

    def _promise(self, indices: Indices, best_speed: float) -> Floats:
        points = self._features(indices)
        mean, deviation = self._speed.predict(points)
        margin = (mean - best_speed) / deviation
        density = np.exp(-(margin**2) / 2) / np.sqrt(2 * np.pi)
        improvement: Floats = deviation * (margin * ndtr(margin) + density)
        if self._has_failures:
            success, doubt = self._success.predict(points)
            improvement *= ndtr((success - 0.5) / doubt)
        return improvement

    def _untried(self) -> Indices:
        """A random lot of them, or all where few are left."""
        size, taken = len(self._listing), list(self.taken)
        if size <= _RANDOM_PROPOSALS + 2 * len(taken):
            left = np.setdiff1d(np.arange(size), taken)
            return self._generator.permutation(left)[:_RANDOM_PROPOSALS]
        return np.setdiff1d(self._generator.integers(size, size=_RANDOM_PROPOSALS), taken)

    def _neighbours(self, indices: Indices) -> Indices:
        """The untried configurations that differ from one of these in one parameter."""
        counts = [len(values) for values in self._listing.parameters.values()]
        axes = np.repeat(np.arange(len(counts)), counts)
        ranks = np.concatenate([np.arange(count) for count in counts])
        moves = self._generator.permutation(len(axes))[: _MOST_NEIGHBOURS // _LEADERS]
        moved = np.repeat(self._listing.ranks(indices)[:, None], len(moves), axis=1)
        moved[:, np.arange(len(moves)), axes[moves]] = ranks[moves]
        return np.setdiff1d(self._listing.find(moved.reshape(-1, len(counts))), list(self.taken))
