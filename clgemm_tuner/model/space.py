"""Parameter spaces with named constraints."""

from __future__ import annotations

import copy
import inspect
import itertools
import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.expression import Condition, all_of
from clgemm_tuner.model.listing import Listing, rank_of
from clgemm_tuner.model.trial import Config, Value
from clgemm_tuner.model.vectorised import holds_on_grid

MAX_COMBINATIONS = 50_000_000
MAX_VALUES = 100_000
_WORTH_VECTORISING = 50_000
_MOST_SPELT_OUT = 40


class Formula:
    """A function whose arguments are named after the parameters that it reads."""

    def __init__(self, label: str, function: Callable[..., Any], parameters: Iterable[str]) -> None:
        self.label = label
        known = list(parameters)
        arguments = inspect.signature(function).parameters.values()
        for argument in arguments:
            optional = argument.default is not argument.empty
            if (
                argument.name not in known
                and not optional
                and argument.kind != argument.VAR_KEYWORD
            ):
                raise UsageError(
                    f"{label} reads {argument.name!r}, which is no parameter; "
                    f"the parameters are {', '.join(known)}"
                )
        takes_all = any(argument.kind == argument.VAR_KEYWORD for argument in arguments)
        self.names = known if takes_all else [a.name for a in arguments if a.name in known]
        leading = [a.name for a in arguments if a.kind != a.KEYWORD_ONLY][: len(self.names)]
        # Listing a space makes millions of calls, and positional ones are three times as quick.
        self.by_position: Callable[..., Any] = (
            function
            if leading == self.names and not takes_all
            else lambda *values: function(**dict(zip(self.names, values, strict=True)))
        )

    def __call__(self, config: Config) -> Any:
        return self.by_position(*(config[name] for name in self.names))


class Space:
    """Every combination of the parameters' values that meets all constraints.

    A constraint's name says what must hold. Each sees only what the ones before it let through.
    """

    def __init__(
        self,
        parameters: Mapping[str, Sequence[Value]],
        constraints: Mapping[str, Callable[..., Any]],
    ) -> None:
        self.parameters = {name: tuple(values) for name, values in parameters.items()}
        self._constraints = [Formula(name, rule, parameters) for name, rule in constraints.items()]
        self.searched = self.parameters  # the values that a listing has

    def with_parameter(
        self, name: str, values: Sequence[Value], searched: Sequence[Value]
    ) -> Space:
        """All its `values` are valid, but only those `searched` are listed unless pinned."""
        wider = copy.copy(self)
        wider.parameters = self.parameters | {name: tuple(values)}
        wider.searched = self.searched | {name: tuple(searched)}
        return wider

    def violation(self, config: Config) -> str | None:
        """Why `config` lies outside the space, if it does."""
        if undeclared := self.undeclared(config):
            return undeclared
        broken = next((rule for rule in self._constraints if not rule(config)), None)
        return f"it breaks the constraint '{broken.label}'" if broken else None

    def condition(self, config: Config) -> Condition:
        """When `config` lies inside, for a device whose limits are expressions."""
        if self.undeclared(config):
            return False
        return all_of(rule(config) for rule in self._constraints)

    def undeclared(self, config: Config) -> str | None:
        """Which parameter or value of `config` the space does not declare, if any."""
        if odd := config.keys() ^ self.parameters.keys():
            return f"its parameters differ from today's in {', '.join(sorted(odd))}"
        for name, values in self.parameters.items():
            if rank_of(config[name], values) is None:
                return f"{name}={config[name]!r} is not one of {spelt_out(values)}"
        return None

    def pinned_values(self, pins: Mapping[str, Any], variant: str) -> dict[str, Value]:
        """Of some of its parameters. Raises UsageError if the space declares no such value."""
        values = {}
        for typed, given in pins.items():
            name = as_declared(typed, self.parameters) or typed
            spelt = {str(value): value for value in self.parameters[name]}
            if (word := as_declared(str(given), spelt)) is None:
                known = spelt_out(self.parameters[name])
                raise UsageError(f"{name} cannot be {given} in {variant}: give one of {known}")
            values[name] = spelt[word]
        return values

    def listing(self, pins: Config | None = None) -> Listing:
        """The valid configurations in which each pinned parameter has its pinned value."""
        parameters = self.searched | {name: (value,) for name, value in (pins or {}).items()}
        require_listable([len(values) for values in parameters.values()])
        axes = [name for name, values in parameters.items() if len(values) > 1]
        valid = np.ones([len(parameters[name]) for name in axes], dtype=bool)
        for rule in self._constraints:
            # A constraint is evaluated on the grid of its own parameters only, then broadcast.
            own = [axes.index(name) for name in rule.names if name in axes]
            others = tuple(set(range(len(axes))) - set(own))
            alive = np.asarray(valid.any(axis=others, keepdims=True))
            view = np.moveaxis(alive, own, range(len(own)))
            view[...] = _holds(rule, parameters, view.ravel()).reshape(view.shape)
            valid &= alive
        return Listing(parameters, np.flatnonzero(valid))


def spelt_out(values: Sequence[Value]) -> str:
    shown = values if len(values) <= _MOST_SPELT_OUT else (*values[:3], "...", values[-1])
    return ", ".join(map(str, shown))


def require_listable(value_counts: Sequence[int]) -> None:
    if (combinations := math.prod(value_counts)) > MAX_COMBINATIONS:
        raise UsageError(
            f"the space has {combinations:,} combinations before constraints, over the limit "
            f"of {MAX_COMBINATIONS:,}; give fewer values, or tune some parameters separately"
        )
    if (most := max(value_counts, default=0)) > MAX_VALUES:
        raise UsageError(
            f"a parameter has {most:,} values, over the limit of {MAX_VALUES:,}; give fewer"
        )


def _holds(
    rule: Formula, parameters: Mapping[str, Sequence[Value]], alive: NDArray[np.bool_]
) -> NDArray[np.bool_]:
    """Which of the `alive` cells of the rule's own grid, flattened, meet it."""
    columns = [parameters[name] for name in rule.names]
    try:
        if len(alive) >= _WORTH_VECTORISING:
            at_once = holds_on_grid(rule.by_position, columns, alive)
            if at_once is not None:
                return at_once
        rows = itertools.compress(itertools.product(*columns), alive.tobytes())
        result = alive.copy()
        result[alive] = np.fromiter(itertools.starmap(rule.by_position, rows), dtype=bool)
    except UsageError:
        raise
    except Exception as error:
        raise UsageError(f"{rule.label} raised {error!r}; mend it") from error
    return result


def as_declared(typed: str, declared: Collection[str]) -> str | None:
    """In any letter case, unless two differ only in that."""
    alike = [one for one in declared if one.casefold() == typed.casefold()]
    return typed if typed in declared else alike[0] if len(alike) == 1 else None
