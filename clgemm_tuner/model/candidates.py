"""The candidate list: the configurations that are worth timing on any problem of one type."""

import functools
from collections.abc import Iterable
from dataclasses import replace

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Routine
from clgemm_tuner.model.trial import Candidate


def candidate_list(
    routine: Routine, device: Device, problem: Problem, entries: Iterable[Entry]
) -> list[Candidate]:
    """Return every variant's starting configurations, followed by the winners in `entries`.

    Variants that the device cannot run are included, and the winners come last, so that a starting
    configuration keeps its index when the device is tuned.
    """
    candidates = []
    for name, variant in routine.variants.items():
        if starts := routine.starting_configs(variant, device, problem):
            space = routine.space(variant, device, problem) if variant.runs_on(device) else None
            candidates += [
                Candidate.of(name, x) for x in starts if not (space and space.violation(x))
            ]

    @functools.cache
    def is_related(options: tuple[tuple[str, int | str], ...]) -> bool:
        return routine.options_distance(problem, replace(problem, option_items=options)) is not None

    for entry in entries:
        is_known = (
            entry.problem.routine == routine.name and entry.candidate.variant in routine.variants
        )
        if is_known and is_related(entry.problem.option_items):
            candidates.append(entry.candidate)
    return list(dict.fromkeys(candidates))
