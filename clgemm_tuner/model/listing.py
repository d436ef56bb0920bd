"""The valid configurations of a space, numbered so that searches can draw from them."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from clgemm_tuner.model.trial import Config, Value

Indices = NDArray[np.int64]
Floats = NDArray[np.float64]


class Listing:
    """Stores each configuration as one integer, its index in the grid of all combinations.

    A configuration's *ranks* are the positions of its values in their parameters' lists.
    """

    def __init__(self, parameters: Mapping[str, Sequence[Value]], sorted_cells: Indices) -> None:
        self.parameters = parameters
        self._cells = sorted_cells
        self._shape = np.array([len(values) for values in parameters.values()], dtype=np.int64)
        self._strides = grid_strides(parameters)

    def __len__(self) -> int:
        return len(self._cells)

    def ranks(self, indices: Indices) -> Indices:
        """Return the ranks of the configurations with these indices, one row for each."""
        return self._cells[indices, None] // self._strides % self._shape

    def find(self, ranks: Indices) -> Indices:
        """Return the indices of those rows of `ranks` that are valid configurations."""
        found = self.indices(ranks)
        valid: Indices = found[found >= 0]
        return valid

    def indices(self, ranks: Indices) -> Indices:
        """Return the index of each row of `ranks`, or -1 if it is not a valid configuration."""
        cells = ranks @ self._strides
        found = np.searchsorted(self._cells, cells)
        is_valid = found < len(self)
        is_valid[is_valid] = self._cells[found[is_valid]] == cells[is_valid]
        return np.where(is_valid, found, -1)

    def steps_from(self, index: int) -> Indices:
        """Return the configurations in which one parameter has its next or its previous value."""
        unit = np.eye(len(self._shape), dtype=np.int64)
        moved = self.ranks(np.array([index])) + np.concatenate([unit, -unit])
        return self.find(moved[((moved >= 0) & (moved < self._shape)).all(axis=1)])

    def config(self, index: int) -> dict[str, Value]:
        ranks = self.ranks(np.array([index]))[0]
        return {
            name: values[rank]
            for (name, values), rank in zip(self.parameters.items(), ranks, strict=True)
        }

    def index(self, config: Config) -> int | None:
        if config.keys() != self.parameters.keys():
            return None
        ranks = [rank_of(config[name], values) for name, values in self.parameters.items()]
        if None in ranks:
            return None
        found = self.find(np.array([ranks], dtype=np.int64))
        return int(found[0]) if len(found) else None


def rank_of(value: Value, values: Sequence[Value]) -> int | None:
    """Return the value's position, or None. The type must match: a template prints 8.0 and 8."""
    alike = (rank for rank, one in enumerate(values) if one == value and type(one) is type(value))
    return next(alike, None)


def grid_strides(parameters: Mapping[str, Sequence[Value]]) -> Indices:
    """Return how much one step of each parameter adds to an index in the grid."""
    shape = [len(values) for values in parameters.values()]
    return np.array([math.prod(shape[axis + 1 :]) for axis in range(len(shape))], dtype=np.int64)
