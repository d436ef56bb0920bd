"""Encodes configurations as points, such that nearby points should run at similar speeds."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from clgemm_tuner.model.listing import Floats, Indices
from clgemm_tuner.model.trial import Value

_MAX_ONE_HOT_VALUES = 32
# Priors on the logarithm of a length scale. A shorter scale means that a feature matters more.
IMPORTANT, LESS_IMPORTANT = 0.7, 1.2


class FeatureEncoder:
    """Turns the ranks of configurations into features, in groups that share a length scale."""

    def __init__(self, parameters: Mapping[str, Sequence[Value]]) -> None:
        self._tables: list[tuple[int, Floats]] = []
        self.feature_groups: list[tuple[int, float]] = []
        for axis, values in enumerate(parameters.values()):
            for table, log_scale in _encodings(values):
                self._tables.append((axis, table))
                self.feature_groups.append((table.shape[1], log_scale))

    def __call__(self, ranks: Indices) -> Floats:
        return np.hstack([table[ranks[:, axis]] for axis, table in self._tables])


def _encodings(values: Sequence[Value]) -> Iterator[tuple[Floats, float]]:
    """Yield the encodings of one parameter: by rank, by its factors of two, and one-hot.

    Each is a table with a row of features for each value, and the prior of its length scale.
    """
    count = len(values)
    numbers = [value for value in values if isinstance(value, int | float)]
    ordered, one_hot = len(numbers) == count, 2 < count <= _MAX_ONE_HOT_VALUES
    if count > 1 and (ordered or not one_hot):
        ranks = np.argsort(np.argsort(numbers)) if ordered else np.arange(count)
        yield ranks[:, None] / (count - 1), IMPORTANT
    # Hardware often favours powers of two, and after them the multiples of large powers of two.
    is_power = np.array([isinstance(x, int) and x > 0 and x & (x - 1) == 0 for x in values])
    if count > 2 and 0 < is_power.sum() < count:
        yield is_power[:, None].astype(float), IMPORTANT
    sizes = [value for value in values if isinstance(value, int) and value > 0]
    if count > 2 and len(sizes) == count and not is_power.all():
        twos = np.array([(size & -size).bit_length() for size in sizes])
        yield twos[:, None] / max(np.ptp(twos), 1), LESS_IMPORTANT
    # A single value can also be good or bad, whatever its neighbours are like.
    if one_hot:
        yield np.eye(count) / np.sqrt(2), LESS_IMPORTANT if ordered else IMPORTANT
