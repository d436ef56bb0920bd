"""Finds the entries that are nearest to a problem, among many thousands.

The distance between two problems is the product of the ratios of their sizes, times a factor for
options that differ. Its logarithm is the distance in doublings. The logarithm is never taken,
because the C export might round it differently from Python.
"""

import weakref
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.store.device_file import DeviceFile
from clgemm_tuner.store.validation import can_be_fallback


class _Group(NamedTuple):
    """The entries of one file that differ only in their sizes."""

    kind: Problem  # without its sizes
    positions: NDArray[np.int64]  # of the entries in their file
    sizes: list[NDArray[np.float64]]  # an array for each size, sorted by the size's name


_GROUPS = weakref.WeakKeyDictionary[DeviceFile, dict[str, list[_Group]]]()


def options_factor(routine: LibraryRoutine, problem: Problem, other: Problem) -> float | None:
    """Return how much differing options add to the distance, or None if they rule `other` out."""
    options_distance = routine.options_distance(problem.sizeless, other.sizeless)
    return None if options_distance is None else 2**options_distance


def ratio_bound(routine: LibraryRoutine) -> float:
    """Return the product of size ratios at which an entry is too far away to be used."""
    return float(2**routine.max_distance)


def nearest_entries(
    routine: LibraryRoutine, problem: Problem, files: Sequence[DeviceFile]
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
    """Return the file's entries for the problem's routine, grouped by their options."""
    by_routine, routine = _GROUPS.setdefault(file, {}), problem.routine
    if routine not in by_routine:
        names, records = problem.sizes.keys(), file.records
        alike: dict[Any, list[int]] = defaultdict(list)
        for position, record in enumerate(records):
            if record.routine == routine and record.sizes.keys() == names:
                alike[*record.options, *record.options.values()].append(position)
        by_routine[routine] = [
            _Group(
                example.sizeless,
                np.array(positions),
                [np.array([records[x].sizes[name] for x in positions], float) for name in names],
            )
            for positions in alike.values()
            if can_be_fallback(example := records[positions[0]].problem)
        ]
    return by_routine[routine]
