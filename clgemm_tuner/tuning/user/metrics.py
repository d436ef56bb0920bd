"""Computes a user's metrics for each trial, and its cost under the objective."""

import inspect
import math
import numbers
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from clgemm_tuner.interop.trials.trial_table import OWN_COLUMNS
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.space import Formula, as_declared
from clgemm_tuner.model.trial import ENERGY, POWER, TIME, Trial


class Metrics:
    """A metric is a function of the parameters, the measurements, and the metrics before it."""

    def __init__(
        self,
        functions: Mapping[str, Callable[..., Any]],
        parameters: Iterable[str],
        minimize: str | None = None,
        maximize: str | None = None,
        energy: bool = False,
    ) -> None:
        if minimize and maximize:
            raise UsageError("there is one objective; give either minimize or maximize")
        if not isinstance(functions, Mapping) or not all(map(callable, functions.values())):
            raise UsageError(
                "metrics must map a name to a function, as in {'GB/s': lambda time_ms: 8 / time_ms}"
            )
        typed, known = str(minimize or maximize or TIME), list(parameters)
        read = {name for one in functions.values() for name in inspect.signature(one).parameters}
        self.needs_power = energy or bool({POWER, ENERGY} & {*read, typed.casefold()})
        measured = [POWER, ENERGY] * self.needs_power
        self._formulas = {}
        for name in [*measured, *functions]:
            if not (isinstance(name, str) and name.isprintable()) or name in (*known, *OWN_COLUMNS):
                raise UsageError(f"{name!r} is taken, or is not text; give the metric another name")
            if name not in measured:
                label = f"the metric {name}"
                self._formulas[name] = Formula(label, functions[name], [*known, TIME])
            known.append(name)
        choices = [TIME, ENERGY, POWER, *functions]
        if (objective := as_declared(typed, choices)) is None:
            raise UsageError(f"the objective cannot be {typed!r}: give one of {', '.join(choices)}")
        self._objective, self._maximizes = objective, bool(maximize)
        # The name that a winner is stored with. It is empty for the usual objective.
        self.objective = "" if objective == TIME and not maximize else objective

    def scored(self, trial: Trial) -> Trial:
        """Return the trial with its metrics, and with a cost for each of its samples."""
        if not trial.ok:
            return trial
        values = self._values(trial, trial.time_ms)
        del values[TIME]
        costs = [self._cost(trial, ms) for ms in trial.samples_ms if self.objective]
        return replace(trial, metrics=tuple(values.items()), costs=tuple(costs))

    def _values(self, trial: Trial, time_ms: float) -> dict[str, float]:
        values, parameters = {TIME: time_ms}, trial.candidate.parameters
        if self.needs_power and trial.power_w is not None:
            values |= {POWER: trial.power_w, ENERGY: trial.power_w * time_ms}
        for name, formula in self._formulas.items():
            try:
                value = formula(parameters | values)
            except Exception as error:
                raise UsageError(f"{formula.label} raised {error!r}; fix it") from error
            if not isinstance(value, numbers.Real):
                raise UsageError(f"{formula.label} returned {value!r}; let it return a number")
            values[name] = float(value)
        return values

    def _cost(self, trial: Trial, time_ms: float) -> float:
        """Candidates are compared by ratios, so the objective must be above 0."""
        value = self._values(trial, time_ms)[self._objective]
        if not 0 < value < math.inf:
            raise UsageError(
                f"the objective {self._objective} is {value} for {trial.candidate}; "
                "give one that is always finite and above 0"
            )
        return 1 / value if self._maximizes else value
