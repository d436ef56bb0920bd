"""The cost model, which predicts the time of a call from what its kernel has to do.

A variant lists *terms*, such as its launches, the products of its busiest compute unit, and the
bytes that it moves. A term's amount is an expression of the call's sizes, so the C header can
predict the same times. Its rate is that of a typical device, times a factor from a calibration.
"""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from clgemm_tuner.model.expression import Condition, Integer, compiled
from clgemm_tuner.model.trial import Candidate, Value

Floats = NDArray[np.float64]
OVERLAP_LOSS = 0.25  # two resources that take equally long take this much longer together
LEAST_FACTOR, MOST_FACTOR = 1e-3, 1e3


class Resource(IntEnum):
    """What a term keeps busy. All but the first work at the same time."""

    SERIAL = 0
    COMPUTE = 1
    CACHE = 2
    MEMORY = 3


class Term(NamedTuple):
    name: str
    resource: Resource
    amount: Integer
    ns: float  # for an amount of 1


@dataclass(frozen=True)
class Cost:
    """The terms of one candidate. Candidates with the same `kernel` share their factors."""

    kernel: Candidate
    terms: Sequence[Term]


@dataclass(frozen=True)
class Factors:
    """Factors by the names of terms: for all variants, for one, or for one of its kernels."""

    factors: dict[str, Annotated[float, msgspec.Meta(ge=LEAST_FACTOR, le=MOST_FACTOR)]]
    variant: str = ""
    parameters: dict[str, Value] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Calibration:
    """What a device's measurements say about one routine's rates, for one `kind` of numbers."""

    routine: str
    kind: str
    driver: str
    date: str  # ISO 8601
    trials: int  # that it was fitted to, or those of the calibration that it refines if more
    timing: str  # how those were timed, as in an entry
    rows: tuple[Factors, ...]

    def factors_of(self, kernel: Candidate) -> dict[str, float]:
        """Return the factor of each term, from the most specific row that has one."""
        rows = (self.by_scope.get(scope, {}) for scope in scopes_of(kernel))
        return {name: factor for row in rows for name, factor in row.items()}

    @functools.cached_property
    def by_scope(self) -> dict[Candidate, dict[str, float]]:
        return {Candidate.of(row.variant, row.parameters): row.factors for row in self.rows}


class CostTable:
    """The costs of some candidates, compiled so that one call evaluates them all quickly."""

    def __init__(self, costs: Sequence[Cost], conditions: Sequence[Condition]) -> None:
        self.costs, terms = costs, [term for cost in costs for term in cost.terms]
        self._evaluate, places = compiled([*conditions, *(term.amount for term in terms)])
        self._conditions, self._amounts = np.split(np.array(places, int), [len(conditions)])
        # For each term: its candidate, and its place in the flattened rows for `overlapped`.
        self.owners = np.repeat(np.arange(len(costs)), [len(cost.terms) for cost in costs])
        self._slots = self.owners * len(Resource) + np.array([x.resource for x in terms], int)
        self.rates = functools.lru_cache(maxsize=4)(self._rates)

    def amounts(self, values: Mapping[str, Any]) -> tuple[NDArray[np.bool_], Floats]:
        """Return whether each candidate's condition holds, and the amount of every term."""
        results = np.array(self._evaluate(values), float)
        return results[self._conditions] != 0, results[self._amounts]

    def times_ns(self, values: Mapping[str, Any], calibration: Calibration | None) -> Floats:
        """Return each candidate's time, or infinity if its condition does not hold."""
        holds, amounts = self.amounts(values)
        weights, size = amounts * self.rates(calibration), len(self.costs) * len(Resource)
        busy_ns = np.bincount(self._slots, weights, size).reshape(-1, len(Resource))
        return np.where(holds, overlapped(busy_ns), np.inf)

    def _rates(self, calibration: Calibration | None) -> Floats:
        return np.array([ns for cost in self.costs for ns in rates_of(cost, calibration)])


def scopes_of(kernel: Candidate) -> list[Candidate]:
    """Return the keys of a calibration's rows that apply to a kernel, the most general first."""
    return list(dict.fromkeys([Candidate("", ()), Candidate(kernel.variant, ()), kernel]))


def rates_of(cost: Cost, calibration: Calibration | None) -> list[float]:
    factors = calibration.factors_of(cost.kernel) if calibration else {}
    return [term.ns * factors.get(term.name, 1) for term in cost.terms]


def overlapped(busy_ns: NDArray[Any]) -> Floats:
    """Return a call's time from a row with that of each resource. The busiest hides the others."""
    serial, others = busy_ns[:, 0], busy_ns[:, 1:]
    most = others.max(axis=1, initial=1)
    hidden: Floats = OVERLAP_LOSS * (others * others).sum(axis=1) / most
    return np.asarray(serial + (1 - OVERLAP_LOSS) * most + hidden)
