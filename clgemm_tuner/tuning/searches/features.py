"""Turns configurations into points whose distances say how alike they should run."""

from collections.abc import Sequence

import numpy as np

from clgemm_tuner.model.listing import Indices, Listing
from clgemm_tuner.model.trial import Value
from clgemm_tuner.tuning.searches.gaussian_process import Floats

_MOST_NAMED_CHOICES = 16


class Features:
    def __init__(self, listing: Listing) -> None:
        self._listing = listing
        self._tables = [_table(values) for values in listing.parameters.values()]
        self.count = 1 + sum(table.shape[1] for table in self._tables)

    def __call__(self, indices: Indices) -> Floats:
        ranks = self._listing.ranks(indices)
        columns = [table[ranks[:, axis]] for axis, table in enumerate(self._tables)]
        return np.hstack([np.zeros((len(indices), 1)), *columns])  # a space may have no choices


def _table(values: Sequence[Value]) -> Floats:
    """A row of features for each value of one parameter."""
    if len(values) == 1:
        return np.empty((1, 0))
    numbers = [value for value in values if isinstance(value, int | float)]
    if len(numbers) < len(values):
        if 2 < len(values) <= _MOST_NAMED_CHOICES:
            return np.eye(len(values))
        return np.linspace(0, 1, len(values))[:, None]
    columns = [np.argsort(np.argsort(numbers)) / (len(values) - 1)]
    # Hardware favours powers of two, whatever lies between them.
    is_power = np.array([isinstance(x, int) and x > 0 and x & (x - 1) == 0 for x in numbers])
    if len(values) > 2 and 0 < is_power.sum() < len(values):
        columns.append(is_power)
    return np.column_stack(columns)
