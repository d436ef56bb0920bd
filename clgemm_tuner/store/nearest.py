"""Finds the entries that are nearest to a problem, among many thousands.

The distance between two problems is the product of the ratios of their sizes, times a factor for
options that differ. Its logarithm is the distance in doublings. The logarithm is never taken,
because the C export might round it differently from Python.
"""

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


class _Group(NamedTuple):
    """The entries of one file that differ only in their sizes."""

    kind: Problem  # without its sizes
    positions: NDArray[np.int64]  # of the entries in their file
    sizes: list[NDArray[np.float64]]  # an array for each size, sorted by the size's name


_GROUPS = weakref.WeakKeyDictionary[DeviceFile, dict[tuple[str, ...], list[_Group]]]()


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
    wanted, found = np.array([size for _, size in problem.size_items], float), []
    for number, file in enumerate(files):
        for other, positions, sizes in _groups(file, problem):
            if (factor := options_factor(routine, problem, other)) is not None:
                ratios = np.ones(len(positions))
                for column, size in zip(sizes, wanted, strict=True):
                    ratios *= np.maximum(column, size) / np.minimum(column, size)
                rows = np.stack([positions, np.full(len(positions), number), ratios * factor])
                found.append(rows[:, ratios < ratio_bound(routine)])
    if found:
        rows = np.hstack(found)
        for position, number, _ in rows.T[np.lexsort(rows)]:
            yield files[int(number)].entry(int(position))


def _groups(file: DeviceFile, problem: Problem) -> list[_Group]:
    """Return the file's entries with the problem's routine and sizes, grouped by their options."""
    groups, routine, names = _GROUPS.setdefault(file, {}), problem.routine, problem.sizes.keys()
    if (key := (routine, *names)) not in groups:
        records, is_own_kernel = file.records, is_own(problem)
        alike: dict[Any, list[int]] = defaultdict(list)
        for position, record in enumerate(records):
            # An unknown routine with no facts about its kernel is that of a later release.
            is_same = record.routine == routine and bool(record.kernel or not is_own_kernel)
            if is_same and record.sizes.keys() == names:
                alike[*record.options, *record.options.values()].append(position)
        groups[key] = [
            _Group(
                example.sizeless,
                np.array(positions),
                [np.array([records[x].sizes[name] for x in positions], float) for name in names],
            )
            for positions in alike.values()
            if can_be_fallback(example := records[positions[0]].problem) or is_own_kernel
        ]
    return groups[key]
