"""Evaluates a constraint that was written for single values on a whole grid at once."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clgemm_tuner.model.trial import Value

Mask = NDArray[np.bool_]
_MOST_PATHS = 48
_SPOT_CHECKS = 2000


def holds_on_grid(
    rule: Callable[..., Any], columns: Sequence[Sequence[Value]], alive: Mask
) -> Mask | None:
    """Which `alive` cells of the flattened grid meet `rule`, or None if arrays cannot tell."""
    shape = [len(values) for values in columns]
    try:
        with np.errstate(all="raise"):
            grids = np.meshgrid(*map(np.array, columns), indexing="ij", sparse=True)
            result: Mask = np.broadcast_to(_over_all_paths(rule, grids), shape).ravel() & alive
    except Exception:  # it indexes, calls `math`, or divides by a zero that a branch avoids
        return None
    # Some operators differ silently: NumPy's integers wrap, and its booleans add up by `or`.
    drawn = np.random.default_rng(0).integers(len(alive), size=_SPOT_CHECKS)
    for cell in drawn[alive[drawn]]:
        ranks = np.unravel_index(cell, shape)
        if bool(rule(*(x[rank] for x, rank in zip(columns, ranks, strict=True)))) != result[cell]:
            return None
    return result


def _over_all_paths(rule: Callable[..., Any], grids: Sequence[NDArray[Any]]) -> Any:
    """`and`, `or`, `if` and min() ask an array for one truth value. The rule is called once for
    each way through such branches, and its answer counts in the cells that go that way."""
    unexplored: list[list[bool]] = [[]]
    turns: list[bool] = []
    conditions: list[Mask] = []

    class Branching(np.ndarray[Any, Any]):
        def __bool__(self) -> bool:
            condition = np.asarray(self, dtype=bool)
            if len(conditions) == len(turns):
                unexplored.append([*turns, False])
                turns.append(True)
            if len(unexplored) > _MOST_PATHS:
                raise OverflowError("a loop")
            turn = turns[len(conditions)]
            conditions.append(condition if turn else ~condition)
            return turn

    result: Any = False
    for _ in range(_MOST_PATHS):
        turns, conditions = unexplored.pop(), []
        holds = np.asarray(rule(*(grid.view(Branching) for grid in grids)), dtype=bool)
        for condition in conditions:
            holds = holds & condition
        result = result | holds
        if not unexplored:
            return result
    raise OverflowError("too many branches")
