"""Which target gets the next turn: the one that is furthest from the device's roofline."""

import math
from collections import Counter
from collections.abc import Sequence

from clgemm_tuner.bringup.target_tuning import TargetTuning
from clgemm_tuner.bringup.targets import Rank
from clgemm_tuner.model.roofline import Roofline, demand_of
from clgemm_tuner.model.survey import Survey

_LEAST_DISTANCE = 0.1
_FROM_ITS_OWN_PEAK = math.log(1.3)  # where kernels set the peak, more may lie beyond it
_WITH_AN_UNTRIED_POOL = 8  # which is quick to race, and the likeliest to gain
_AFTER_A_FRUITLESS_TURN, _IF_RARE = 0.5, 0.5
_FRUITFUL = 0.97  # times the time before


class Claims:
    """No kernel may ever reach the roofline, so a claim fades with each turn that gains nothing."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._fruitless = Counter[TargetTuning]()
        self._has_raced: set[TargetTuning] = set()

    def ranked(self, tunings: Sequence[TargetTuning]) -> list[TargetTuning]:
        """Of those that have a winner and more to try, the strongest first."""
        times = {one: one.winner.time_ms for one in tunings if one.winner}
        demands = {one: demand_of(one.subject.routine, one.subject.problem) for one in times}
        roofline = Roofline(self._survey, ((demands[one], times[one]) for one in times))

        def claim(tuning: TargetTuning) -> float:
            demand = demands[tuning]
            is_own_peak = demand.element in roofline.raised and demand.flops
            least = _FROM_ITS_OWN_PEAK if is_own_peak else _LEAST_DISTANCE
            distance = math.log(times[tuning] / (roofline.least_ms(demand) or times[tuning]))
            weight = _AFTER_A_FRUITLESS_TURN ** self._fruitless[tuning]
            weight *= _IF_RARE if tuning.rank >= Rank.RARE else 1
            weight *= 1 if tuning in self._has_raced else _WITH_AN_UNTRIED_POOL
            return max(distance, least) * weight

        return sorted((one for one in times if not one.is_exhausted), key=claim, reverse=True)

    def note_turn(self, tuning: TargetTuning, before_ms: float) -> None:
        best_ms = min((one.time_ms for one in (tuning.winner, tuning.leader) if one), default=0)
        is_fruitful = best_ms < before_ms * _FRUITFUL
        if is_fruitful:
            self._fruitless[tuning] //= 2
        elif tuning in self._has_raced or tuning.untried(only_likely=True):
            self._fruitless[tuning] += 1
        self.note_race(tuning)

    def note_race(self, tuning: TargetTuning) -> None:
        if not tuning.untried(only_likely=True):
            self._has_raced.add(tuning)
