"""Finds the entries that are nearest to a problem, among many thousands.

The distance between two problems is the product of the ratios of their sizes, times a factor for
options that differ. Its logarithm is the distance in doublings. The logarithm is never taken,
because the C export might round it differently from Python.
"""

import itertools
import math
import weakref
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Routine
from clgemm_tuner.store.device_file import DeviceFile
from clgemm_tuner.store.validation import can_be_fallback, is_own


class _Related(NamedTuple):
    """The entries of one file whose options let them answer for a kind of problem."""

    positions: NDArray[np.int64]  # in their file
    sizes: NDArray[np.float64]  # a row for each size, sorted by the size's name
    factors: NDArray[np.float64]  # for their options


_RELATED = weakref.WeakKeyDictionary[DeviceFile, dict[tuple[Any, ...], _Related]]()


def options_factor(routine: Routine, problem: Problem, other: Problem) -> float | None:
    """Return how much differing options add to the distance, or None if they rule `other` out."""
    options_distance = routine.options_distance(problem.sizeless, other.sizeless)
    return None if options_distance is None else 2**options_distance


def distance_as_ratio(routine: Routine, problem: Problem, other: Problem) -> float:
    """Return the distance to a problem whose options do not rule it out."""
    pairs = zip(problem.size_items, other.size_items, strict=True)
    ratios = math.prod(max(x, y) / min(x, y) for (_, x), (_, y) in pairs)
    return ratios * (options_factor(routine, problem, other) or 1)


def ratio_bound(routine: Routine) -> float:
    """Return the product of size ratios at which an entry is too far away to be used."""
    return float(2**routine.max_distance)


def nearest_entries(
    routine: Routine, problem: Problem, files: Sequence[DeviceFile]
) -> Iterator[Entry]:
    """Yield the entries within range, nearest first. In a tie, the earlier file comes first."""
    wanted = np.array([size for _, size in problem.size_items], float)[:, None]
    found: list[tuple[float, int, int]] = []
    for number, file in enumerate(files):
        positions, sizes, factors = _related(routine, problem, file)
        if len(positions):
            ratios = (np.maximum(sizes, wanted) / np.minimum(sizes, wanted)).prod(axis=0)
            if len(near := np.flatnonzero(ratios < ratio_bound(routine))):
                distances = (ratios[near] * factors[near]).tolist()
                found += zip(distances, itertools.repeat(number), positions[near].tolist())
    for _, number, position in sorted(found):
        yield files[number].entry(position)


def _related(routine: Routine, problem: Problem, file: DeviceFile) -> _Related:
    known, names = _RELATED.setdefault(file, {}), problem.sizes.keys()
    if (key := (problem.sizeless, *names)) not in known:
        records, is_own_kernel = file.records, is_own(problem)
        alike: dict[Any, list[int]] = defaultdict(list)
        for position, record in enumerate(records):
            # An unknown routine with no facts about its kernel is that of a later release.
            is_same = record.routine == problem.routine and bool(record.kernel or not is_own_kernel)
            if is_same and record.sizes.keys() == names:
                alike[*record.options, *record.options.values()].append(position)
        factors: dict[int, float] = {}
        for positions in alike.values():
            is_known = can_be_fallback(example := records[positions[0]].problem) or is_own_kernel
            if is_known and (factor := options_factor(routine, problem, example)) is not None:
                factors |= dict.fromkeys(positions, factor)
        sizes = np.array([[records[x].sizes[name] for x in factors] for name in names], float)
        known[key] = _Related(
            np.array(list(factors), int),
            sizes.reshape(len(names), len(factors)),
            np.array(list(factors.values()), float),
        )
    return known[key]
