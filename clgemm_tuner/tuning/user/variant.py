"""Wraps a user's kernel as a variant, so that the usual search can tune it."""

from collections.abc import Callable, Iterable, Mapping, Sized
from typing import Any

import numpy as np

from clgemm_tuner.interop.trials.trial_table import OWN_COLUMNS
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.own_kernel import why_not_plain
from clgemm_tuner.model.plan import Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Variant
from clgemm_tuner.model.space import Space, require_listable
from clgemm_tuner.model.trial import Config, Value
from clgemm_tuner.tuning.user.pipeline import Pipeline

Constraints = Iterable[Callable[..., Any]] | Mapping[str, Callable[..., Any]]


class UserVariant(Variant):
    def __init__(self, name: str, space: Space, pipeline: Pipeline) -> None:
        self.name, self._space, self._pipeline = name, space, pipeline

    def space(self, device: Device, problem: Problem) -> Space:
        return self._space

    def plan_for(self, device: Device, problem: Problem, config: Config) -> Plan:
        return self._pipeline.plan(config)


def user_space(parameters: Mapping[str, Iterable[Any]], constraints: Constraints) -> Space:
    if callable(constraints):
        constraints = [constraints]
    if not isinstance(constraints, Mapping):
        constraints = {f"constraints[{index}]": rule for index, rule in enumerate(constraints)}
    for label, rule in constraints.items():
        if not callable(rule):
            raise UsageError(f"{label} is {rule!r}; give a function such as lambda A, B: A <= B")
    for name, values in parameters.items():
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise UsageError(f"parameter {name} is {values!r}; give a list of its values")
    # A range of a billion must be refused before it is spelt out.
    lists = {x: v if isinstance(v, Sized) else list(v) for x, v in parameters.items()}
    require_listable([len(values) for values in lists.values()])
    return Space({name: _values(name, values) for name, values in lists.items()}, constraints)


def storable_space(space: Space) -> Space:
    """Return the space with 1 and 0 for True and False. Refuse a value that cannot be stored."""
    longest = {name: max(x, key=lambda one: len(str(one))) for name, x in space.parameters.items()}
    singles = ({name: value} for name, values in space.parameters.items() for value in values)
    if reason := next(filter(None, map(why_not_plain, [*singles, longest])), None):
        raise UsageError(
            f"a winner could not be stored, since {reason}; use numbers, or words of up to 64 "
            "letters, digits, underscores and full stops"
        )
    for name, values in space.parameters.items():
        numbers = [int(value) if isinstance(value, bool) else value for value in values]
        space = space.with_parameter(name, numbers, numbers)
    return space


def _values(name: str, given: Iterable[Any]) -> list[Value]:
    if (
        not (isinstance(name, str) and name.isascii() and name.isidentifier())
        or name in OWN_COLUMNS
    ):
        raise UsageError(
            f"{name!r} cannot name a parameter; "
            f"use a C identifier other than {', '.join(OWN_COLUMNS)}"
        )
    values = list(dict.fromkeys(x.item() if isinstance(x, np.generic) else x for x in given))
    if not values:
        raise UsageError(f"parameter {name} has no values; give at least one")
    for value in values:
        one_line = isinstance(value, str) and value.isprintable()
        if not (one_line or isinstance(value, int | float)) or value != value:
            raise UsageError(f"parameter {name} has the value {value!r}; give numbers or words")
    return values
