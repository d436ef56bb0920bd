"""Whether an entry from a stranger is one that this release could have stored."""

import functools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from clgemm_tuner import catalog
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.problem import Problem


def problem_from(named: Mapping[str, Any]) -> Problem | None:
    """The inverse of `Problem.to_json`, for those that a routine's flags give."""
    try:
        routine = catalog.routine(named["routine"])
        problem = routine.read_problem(named)
    except UsageError:
        return None
    return problem if problem.to_json() == named else None


def is_known(problem: Problem) -> bool:
    return problem_from(problem.to_json()) == problem


def can_serve(problem: Problem) -> bool:
    """Whether its winner may answer for others. Its sizes may be past the routine's limits."""
    return _is_known_kind(replace(problem, size_items=tuple((x, 1) for x in problem.sizes)))


_is_known_kind = functools.lru_cache(maxsize=1024)(is_known)


def objection(device: Device, entry: Entry) -> str | None:
    """Why the entry would not answer for its own problem on its own device, if it would not."""
    if not is_known(entry.problem):
        return "this release has no such problem"
    routine = catalog.routine(entry.problem.routine)
    values = routine.dense_values(entry.problem)
    return routine.misfit(device, entry.problem, entry.candidate, values)


def described(problem: Problem) -> str:
    if is_known(problem):
        return catalog.routine(problem.routine).describe(problem)
    spelt = (f"{name}={value}" for name, value in problem.size_items + problem.option_items)
    return " ".join([problem.routine, *spelt])
