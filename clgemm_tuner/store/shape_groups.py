"""Groups the shapes that are so alike that tuning one of them serves the others.

They have the same options and the same default kernel, and are near enough to use each other's
entries.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Routine
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.store.fallback import EntryLookup
from clgemm_tuner.store.sources import Sources

_WIDEST = 3  # doublings between a shape and its group's leader


def with_leaders(
    shapes: Iterable[tuple[Routine, Problem]], device: Device, sources: Sources
) -> Iterator[tuple[Problem, Problem]]:
    """Yield each problem with the leader of its group, which is the group's first problem."""
    leaders = defaultdict[tuple[Problem, Candidate], list[Problem]](list)
    for routine, problem in shapes:
        lookup = EntryLookup(routine, device, problem, routine.dense_values(problem))
        alike = leaders[problem.sizeless, lookup.default(sources)]
        distances = ((one, routine.distance(problem, one)) for one in alike)
        leader = next((one for one, x in distances if x is not None and x < _WIDEST), problem)
        if leader is problem:
            alike.append(problem)
        yield problem, leader
