"""Evaluates a function that was written for single values on a whole grid at once."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clgemm_tuner.model.trial import Value

Mask = NDArray[np.bool_]
_MAX_PATHS = 48
_SPOT_CHECKS = 2000
_EXACT_BITS = 53  # an integer this long neither wraps nor loses digits as a float
_KEEPS_BOOLEANS = (np.bitwise_and, np.bitwise_or, np.bitwise_xor)
# The most bits that a result can have, from the largest magnitudes of its operands.
_GROWTH: dict[Any, Callable[[int, int], int]] = {
    np.add: lambda x, y: (x + y).bit_length(),
    np.subtract: lambda x, y: (x + y).bit_length(),
    np.multiply: lambda x, y: (x * y).bit_length(),
    np.power: lambda x, y: math.ceil(math.log2(x or 1) * y),
    np.left_shift: lambda x, y: x.bit_length() + y,
}


def holds_on_grid(
    rule: Callable[..., Any], columns: Sequence[Sequence[Value]], alive: Mask
) -> Mask | None:
    """Return which `alive` cells of the flat grid meet `rule`, or None if it needs scalars."""
    shape = [len(values) for values in columns]
    if any(len({isinstance(value, str) for value in values}) > 1 for values in columns):
        return None  # NumPy would convert the numbers to strings
    try:
        with np.errstate(all="raise"):
            grids = np.meshgrid(*map(np.array, columns), indexing="ij", sparse=True)
            holds = over_all_paths(lambda *values: np.asarray(rule(*values), dtype=bool), grids)
            result: Mask = np.broadcast_to(holds, shape).ravel() & alive
    except Exception:  # it indexes, calls `math`, or divides by a zero that a branch avoids
        return None
    # A rule can still distinguish an array from a number, with `is` or isinstance(), so compare a
    # sample with its results on numbers.
    drawn = np.random.default_rng(0).integers(len(alive), size=_SPOT_CHECKS)
    for cell in drawn[alive[drawn]]:
        ranks = np.unravel_index(cell, shape)
        if bool(rule(*(x[rank] for x, rank in zip(columns, ranks, strict=True)))) != result[cell]:
            return None
    return result


def over_all_paths(rule: Callable[..., Any], grids: Sequence[NDArray[Any]]) -> Any:
    """Return the rule's result on the whole grid, even if it has branches.

    `and`, `or`, `if` and min() ask an array for a single truth value. So the rule is called once
    for each path through its branches, and each result is used for the cells that take that path.
    """
    unexplored: list[list[bool]] = [[]]
    turns: list[bool] = []
    conditions: list[Mask] = []

    class Branching(np.ndarray[Any, Any]):
        def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **_: Any) -> Any:
            """Apply the function but ignore `out`, since `x += 1` makes a new number in Python."""
            if method != "__call__":
                return NotImplemented
            return np.asarray(_as_python_would(ufunc, inputs)).view(Branching)

        def __bool__(self) -> bool:
            condition = np.asarray(self, dtype=bool)
            if len(conditions) == len(turns):
                unexplored.append([*turns, False])
                turns.append(True)
            if len(unexplored) > _MAX_PATHS:
                raise OverflowError("a loop")
            turn = turns[len(conditions)]
            conditions.append(condition if turn else ~condition)
            return turn

    result: Any = False
    for _ in range(_MAX_PATHS):
        turns, conditions = unexplored.pop(), []
        value = np.asarray(rule(*(grid.view(Branching) for grid in grids)))
        takes_path: Any = True
        for condition in conditions:
            takes_path = takes_path & condition
        result = np.where(takes_path, value, result)
        if not unexplored:
            return result
    raise OverflowError("too many branches")


def _as_python_would(operator: np.ufunc, inputs: Sequence[Any]) -> Any:
    """Apply the operator as Python would: NumPy adds booleans with `or`, and wraps integers."""
    arrays = [np.asarray(one) for one in inputs]
    if operator not in _KEEPS_BOOLEANS:
        arrays = [one.astype(np.int64) if one.dtype == bool else one for one in arrays]
    if operator in _GROWTH and all(one.dtype.kind in "iu" for one in arrays):
        peaks = [max(int(one.max()), -int(one.min())) for one in arrays]
        if _GROWTH[operator](*peaks) > _EXACT_BITS:
            raise OverflowError("a long integer")
    return operator(*arrays)
