"""A routine's pool: the configurations worth racing on any problem of one type."""

import functools
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.model.trial import Candidate


def pooled(
    routine: LibraryRoutine, device: Device, problem: Problem, entries: Iterable[Entry]
) -> list[Candidate]:
    """Every variant's starts, whether or not the device has them, and then the device's winners.

    In that order, so that tuning leaves the starts' numbers as they are.
    """
    candidates = []
    for name, variant in routine.variants.items():
        if starts := variant.starts(device, problem):
            space = variant.space(device, problem) if variant.runs_on(device) else None
            candidates += [
                Candidate.of(name, x) for x in starts if not (space and space.violation(x))
            ]

    @functools.cache
    def is_akin(options: tuple[tuple[str, int | str], ...]) -> bool:
        return routine.unlikeness(problem, replace(problem, option_items=options)) is not None

    for entry in entries:
        is_known = (
            entry.problem.routine == routine.name and entry.candidate.variant in routine.variants
        )
        if is_known and is_akin(entry.problem.option_items):
            candidates.append(entry.candidate)
    return list(dict.fromkeys(candidates))


def likeliest_first(
    routine: LibraryRoutine, device: Device, problem: Problem, pool: Iterable[Candidate]
) -> list[Candidate]:
    """By their rough costs. Where those are equal, the variants take turns."""
    seen, ranks = Counter[str](), {}
    for one in pool:
        cost = routine.variants[one.variant].rough_cost(device, problem, one.parameters)
        ranks[one] = cost, seen[one.variant]
        seen[one.variant] += 1
    return sorted(ranks, key=ranks.__getitem__)
