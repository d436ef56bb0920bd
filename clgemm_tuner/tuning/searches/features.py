"""Turns configurations into points whose distances say how alike they should run."""

from collections.abc import Iterator, Sequence

import numpy as np

from clgemm_tuner.model.listing import Indices, Listing
from clgemm_tuner.model.trial import Value
from clgemm_tuner.tuning.searches.gaussian_process import Floats

_MOST_DISTINGUISHED = 32
_LIKELY, _LESS_LIKELY = 0.0, 1.0  # to matter, as logarithms of a length scale


class Features:
    def __init__(self, listing: Listing) -> None:
        self._listing = listing
        self._tables: list[tuple[int, Floats]] = []
        self.aspects: list[tuple[int, float]] = []
        for axis, values in enumerate(listing.parameters.values()):
            for table, log_scale in _aspects(values):
                self._tables.append((axis, table))
                self.aspects.append((table.shape[1], log_scale))

    def __call__(self, indices: Indices) -> Floats:
        ranks = self._listing.ranks(indices)
        return np.hstack([table[ranks[:, axis]] for axis, table in self._tables])


def _aspects(values: Sequence[Value]) -> Iterator[tuple[Floats, float]]:
    """Ways in which one parameter can matter, each with a row of features for each value."""
    count = len(values)
    numbers = [value for value in values if isinstance(value, int | float)]
    ordered, distinguished = len(numbers) == count, 2 < count <= _MOST_DISTINGUISHED
    if count > 1 and (ordered or not distinguished):
        ranks = np.argsort(np.argsort(numbers)) if ordered else np.arange(count)
        yield ranks[:, None] / (count - 1), _LIKELY
    # Hardware favours powers of two, whatever lies between them.
    is_power = np.array([isinstance(x, int) and x > 0 and x & (x - 1) == 0 for x in values])
    if count > 2 and 0 < is_power.sum() < count:
        yield is_power[:, None].astype(float), _LIKELY
    # A value can also be good or bad on its own, unlike its neighbours.
    if distinguished:
        yield np.eye(count) / np.sqrt(2), _LESS_LIKELY if ordered else _LIKELY
