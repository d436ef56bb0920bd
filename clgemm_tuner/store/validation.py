"""Checks the problems and entries read from a file, which anyone may have written."""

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
    """Return the problem whose `to_json` is `named`, or None if no routine has that problem."""
    try:
        routine = catalog.routine(named["routine"])
        problem = routine.read_problem(named)
    except UsageError:
        return None
    return problem if problem.to_json() == named else None


def is_known(problem: Problem) -> bool:
    """Return whether a routine of this release has this problem."""
    return problem_from(problem.to_json()) == problem


def can_be_fallback(problem: Problem) -> bool:
    """Return whether an entry for the problem may answer for similar ones.

    Its routine and options must be known, but its sizes may be beyond the routine's limits.
    """
    return _is_known_kind(replace(problem, size_items=tuple((x, 1) for x in problem.sizes)))


_is_known_kind = functools.lru_cache(maxsize=1024)(is_known)


def why_unusable(device: Device, entry: Entry) -> str | None:
    """Return why the entry would not answer for its own problem on its own device, or None."""
    if not is_known(entry.problem):
        return "this release has no such problem"
    routine = catalog.routine(entry.problem.routine)
    values = routine.dense_values(entry.problem)
    return routine.why_unusable(device, entry.problem, entry.candidate, values)


def described(problem: Problem) -> str:
    """Return the problem as text for a message, even if this release does not know it."""
    if is_known(problem):
        return catalog.routine(problem.routine).describe(problem)
    parts = (f"{name}={value}" for name, value in problem.size_items + problem.option_items)
    return " ".join([problem.routine, *parts])
