"""Finds the entries near a problem, among many thousands.

Nearness is the product of the sizes' ratios and of a factor for the options. That is the distance
in doublings without its logarithm, which C could not be trusted to round as Python does.
"""

import operator
import weakref
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.store.device_file import DeviceFile
from clgemm_tuner.store.vetting import can_serve

# Positions in a file, and a row of sizes for each in the order of their names.
_Group = tuple[NDArray[np.int64], NDArray[np.float64]]
_GROUPS: weakref.WeakKeyDictionary[DeviceFile, dict[str, dict[Problem, _Group]]]
_GROUPS = weakref.WeakKeyDictionary()


def options_factor(routine: LibraryRoutine, problem: Problem, other: Problem) -> float | None:
    unlikeness = routine.unlikeness(problem.sizeless, other.sizeless)
    return None if unlikeness is None else 2**unlikeness


def ratio_bound(routine: LibraryRoutine) -> float:
    return float(2**routine.furthest_neighbour)


def near(routine: LibraryRoutine, problem: Problem, files: Sequence[DeviceFile]) -> Iterator[Entry]:
    """The nearest first; of equally near ones, that of the first file."""
    wanted, found = np.array([size for _, size in problem.size_items], float), []
    for number, file in enumerate(files):
        for other, (positions, sizes) in _groups(file, problem).items():
            if (factor := options_factor(routine, problem, other)) is not None:
                ratios = np.ones(len(sizes))
                for column, size in zip(sizes.T, wanted, strict=True):
                    ratios *= np.maximum(column, size) / np.minimum(column, size)
                rows = np.stack([positions, np.full(len(sizes), number), ratios * factor])
                found.append(rows[:, ratios < ratio_bound(routine)])
    if found:
        rows = np.hstack(found)
        for position, number, _ in rows.T[np.lexsort(rows)]:
            yield files[int(number)].entry(int(position))


def _groups(file: DeviceFile, problem: Problem) -> dict[Problem, _Group]:
    """The file's entries for the problem's routine, by their options."""
    by_routine = _GROUPS.setdefault(file, {})
    if problem.routine not in by_routine:
        names = problem.sizes.keys()
        spelt: dict[Any, list[int]] = defaultdict(list)
        for position, record in enumerate(file.records):
            if record.routine == problem.routine and record.sizes.keys() == names:
                spelt[*record.options.items()].append(position)
        grouped: dict[Problem, list[int]] = defaultdict(list)
        for positions in spelt.values():
            if can_serve(example := file.records[positions[0]].problem):
                grouped[example.sizeless] += positions
        sizes_of = operator.itemgetter(*names)
        by_routine[problem.routine] = {
            other: (
                np.array(at),
                np.array([sizes_of(file.records[x].sizes) for x in at], float).reshape(len(at), -1),
            )
            for other, at in grouped.items()
        }
    return by_routine[problem.routine]
