"""Finds the entries near a problem, among many thousands.

Nearness is the product of the sizes' ratios and of a factor for the options. That is the distance
in doublings without its logarithm, which C could not be trusted to round as Python does.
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
from clgemm_tuner.store.vetting import can_serve


class _Group(NamedTuple):
    kind: Problem
    positions: NDArray[np.int64]  # in its file
    sizes: list[NDArray[np.float64]]  # in the order of their names


_GROUPS = weakref.WeakKeyDictionary[DeviceFile, dict[str, list[_Group]]]()


def options_factor(routine: LibraryRoutine, problem: Problem, other: Problem) -> float | None:
    unlikeness = routine.unlikeness(problem.sizeless, other.sizeless)
    return None if unlikeness is None else 2**unlikeness


def ratio_bound(routine: LibraryRoutine) -> float:
    return float(2**routine.furthest_neighbour)


def near(routine: LibraryRoutine, problem: Problem, files: Sequence[DeviceFile]) -> Iterator[Entry]:
    """The nearest first; of equally near ones, that of the first file."""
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
    """The file's entries for the problem's routine, by their options."""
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
            if can_serve(example := records[positions[0]].problem)
        ]
    return by_routine[routine]
