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
_MAX_VALUES_SHOWN = 40


class Formula:
    """A constraint or a size, as a function whose arguments are named after parameters."""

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
                    f"{label} reads {argument.name!r}, which is not a parameter; "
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
    """Every combination of the parameters' values that meets all the constraints.

    A constraint's name says what must hold. Each is evaluated only on the configurations that
    passed the ones before it.
    """

    def __init__(
        self,
        parameters: Mapping[str, Sequence[Value]],
        constraints: Mapping[str, Callable[..., Any]],
    ) -> None:
        self.parameters = {name: tuple(values) for name, values in parameters.items()}
        self._constraints = [Formula(name, rule, parameters) for name, rule in constraints.items()]
        self.searched = self.parameters  # the values that `listing` uses
        self._if_omitted: dict[str, Value] = {}

    def with_parameter(
        self,
        name: str,
        values: Sequence[Value],
        searched: Sequence[Value],
        if_omitted: Value | None = None,
    ) -> Space:
        """Return a copy with this parameter, for which all `values` are valid.

        Unless the parameter is pinned, only the `searched` values are listed. With `if_omitted`,
        a configuration from before the parameter existed is valid, and counts as having that value.
        """
        wider = copy.copy(self)
        wider.parameters = self.parameters | {name: tuple(values)}
        wider.searched = self.searched | {name: tuple(searched)}
        if if_omitted is not None:
            wider._if_omitted = self._if_omitted | {name: if_omitted}
        return wider

    def violation(self, config: Config) -> str | None:
        """Return why `config` is outside the space, or None if it is inside."""
        if undeclared := self.undeclared(config):
            return undeclared
        config = {**self._if_omitted, **config}
        broken = next((rule for rule in self._constraints if not rule(config)), None)
        return f"it breaks the constraint '{broken.label}'" if broken else None

    def condition(self, config: Config) -> Condition:
        """Return the condition for `config` to be inside, if the device's limits are symbolic."""
        if self.undeclared(config):
            return False
        config = {**self._if_omitted, **config}
        return all_of(rule(config) for rule in self._constraints)

    def undeclared(self, config: Config) -> str | None:
        """Describe a parameter or value of `config` that the space lacks, or return None."""
        config = {**self._if_omitted, **config}
        if odd := config.keys() ^ self.parameters.keys():
            return (
                f"its parameters differ from the variant's current ones in {', '.join(sorted(odd))}"
            )
        for name, values in self.parameters.items():
            if rank_of(config[name], values) is None:
                return f"{name}={config[name]!r} is not one of {format_values(values)}"
        return None

    def pinned_values(self, pins: Mapping[str, Any], variant: str) -> dict[str, Value]:
        """Return the declared value for each pin, or raise UsageError if there is none."""
        values = {}
        for typed, given in pins.items():
            name = as_declared(typed, self.parameters) or typed
            by_text = {str(value): value for value in self.parameters[name]}
            if (word := as_declared(str(given), by_text)) is None:
                known = format_values(self.parameters[name])
                raise UsageError(f"{name} cannot be {given} in {variant}: give one of {known}")
            values[name] = by_text[word]
        return values

    def listing(self, pins: Config | None = None) -> Listing:
        """Return the valid configurations in which each pinned parameter has its pinned value."""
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


def format_values(values: Sequence[Value]) -> str:
    shown = values if len(values) <= _MAX_VALUES_SHOWN else (*values[:3], "...", values[-1])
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
    """Return which of the `alive` cells of the rule's own flattened grid meet the rule."""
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
        raise UsageError(f"{rule.label} raised {error!r}; fix it") from error
    return result


def as_declared(typed: str, declared: Collection[str]) -> str | None:
    """Return the declared name that was typed, ignoring case unless that is ambiguous."""
    alike = [one for one in declared if one.casefold() == typed.casefold()]
    return typed if typed in declared else alike[0] if len(alike) == 1 else None
