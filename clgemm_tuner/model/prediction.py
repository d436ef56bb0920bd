"""Predicts the times of a routine's candidates for one call, from the variants' costs."""

import functools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from clgemm_tuner.model.cost import Calibration, CostTable
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry, Prediction
from clgemm_tuner.model.expression import all_of
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Routine
from clgemm_tuner.model.trial import Candidate

# The first candidate wins unless the shortest time is under this share of its own. So rounding,
# which may differ in C, never decides between equals.
CLEARLY_FASTER = 1 - 1e-6
# A winner's time on its own problem, as a share of the best default's. If it was timed in the same
# way as the calibration's trials, its time gives the share, within these limits. Otherwise the
# share is the upper limit, or with no calibration a lower one, since the model is less sure.
LEAST_SHARE, MOST_SHARE, UNCALIBRATED_SHARE = 0.4, 0.95, 0.75
DOUBT_FOR_DISTANCE = 0.02  # added to that time for each 1 by which the distance exceeds 1


class CostModel:
    """The predictions for all the problems of one routine that have the same options."""

    def __init__(self, routine: Routine, device: Device, sizeless: Problem) -> None:
        self._routine, self._device, self._sizeless = routine, device, sizeless
        costs, conditions, self._defaults = [], [], list[Candidate]()
        for condition, candidate in routine.defaults(device, sizeless):
            fits = all_of([condition, routine.usable_when(device, sizeless, candidate)])
            if fits is not False and (cost := routine.cost(device, sizeless, candidate)):
                costs.append(cost)
                conditions.append(fits)
                self._defaults.append(candidate)
        self._table = CostTable(costs, conditions)
        self.table_of = functools.lru_cache(maxsize=1024)(self._table_of)
        self._winner_scale = functools.lru_cache(maxsize=1024)(self._new_winner_scale)

    def defaults(
        self, values: Mapping[str, Any], calibration: Calibration | None
    ) -> Iterator[Prediction]:
        """Yield the defaults that can run the call, the fastest first."""
        times = self._table.times_ns(values, calibration) / 1e6
        for _ in range(np.isfinite(times).sum()):
            index = int(np.argmax(times * CLEARLY_FASTER <= times.min()))
            yield Prediction(self._defaults[index], float(times[index]))
            times[index] = math.inf

    def time_ms(
        self, candidate: Candidate, values: Mapping[str, Any], calibration: Calibration | None
    ) -> float | None:
        """Return the time of any valid candidate, or None if its variant has no cost model."""
        table = self.table_of(candidate)
        return float(table.times_ns(values, calibration)[0]) / 1e6 if table else None

    def winner_ms(
        self,
        entry: Entry,
        distance: float,
        values: Mapping[str, Any],
        calibration: Calibration | None,
    ) -> float | None:
        """Return the time of another problem's winner, at a `distance` that is a product of ratios.

        It has beaten the defaults there, whatever the model says. So the model is asked only how
        its time changes from that problem to this one.
        """
        if (time_ms := self.time_ms(entry.candidate, values, calibration)) is None:
            return None
        doubt = 1 + DOUBT_FOR_DISTANCE * (distance - 1)
        return time_ms * self._winner_scale(entry, calibration) * doubt

    def _new_winner_scale(self, entry: Entry, calibration: Calibration | None) -> float:
        values = self._routine.dense_values(self._sizeless.with_sizes(entry.problem.sizes))
        best_ms = float(self._table.times_ns(values, calibration).min(initial=math.inf)) / 1e6
        own_ms = self.time_ms(entry.candidate, values, calibration)
        if not own_ms or best_ms == math.inf:
            return UNCALIBRATED_SHARE
        share = MOST_SHARE if calibration else UNCALIBRATED_SHARE
        if calibration and calibration.timing == entry.timing:
            share = min(max(entry.time_ms / best_ms, LEAST_SHARE), MOST_SHARE)
        return share * best_ms / own_ms

    def _table_of(self, candidate: Candidate) -> CostTable | None:
        cost = self._routine.cost(self._device, self._sizeless, candidate)
        return CostTable([cost], [True]) if cost else None


@functools.lru_cache(maxsize=128)
def cost_model(routine: Routine, device: Device, sizeless: Problem) -> CostModel:
    return CostModel(routine, device, sizeless)
