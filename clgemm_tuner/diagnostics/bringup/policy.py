"""How a bring-up shares its time: an entry for every problem first, and then better entries."""

import math
from collections.abc import Mapping, Sequence

from clgemm_tuner.diagnostics.bringup.recheck import Recheck
from clgemm_tuner.model.roofline import Roofline, work_of
from clgemm_tuner.model.survey import Survey
from clgemm_tuner.tuning.known_failures import KnownFailures
from clgemm_tuner.tuning.scheduler import Policy
from clgemm_tuner.tuning.shape_task import ShapeTask

# Shares of the budget.
_MOST_FOR_THE_RECHECK, _FOR_A_LATE_WINNER, _GRACE = 0.25, 0.02, 0.03
_FOR_A_REPRODUCER_S = 2.5
_MARGIN = 1.2  # on the estimate for checking the entries again
_WEIGHT_IF_RARE, _PRIORITY_IF_RARE = 0.25, 0.5
# Distances from the roofline are logarithms of a ratio of times.
_LEAST_DISTANCE = 0.1
_FROM_ITS_OWN_PEAK = math.log(1.3)  # if tuned kernels set the peak, the true one may be higher


class BringUpPolicy(Policy[ShapeTask]):
    """Searches go to the problems that are furthest from the device's roofline."""

    first_share = 0.0
    most_device_errors = 3

    def __init__(
        self,
        ends_at: float,
        budget_s: float,
        survey: Survey,
        recheck: Recheck,
        failures: KnownFailures,
    ) -> None:
        super().__init__(ends_at)
        self._budget_s, self._survey = budget_s, survey
        self._recheck, self._failures = recheck, failures
        self._winners: set[ShapeTask] = set()
        self.rare: set[ShapeTask] = set()  # of the less used precisions

    def ends_at(self) -> float:
        """Keep time back for checking the entries again, and for writing reproducers."""
        late_winner_s = min(2 * self._recheck.seconds_for_one, self._budget_s * _FOR_A_LATE_WINNER)
        needed = max(self._recheck_seconds() * _MARGIN, late_winner_s)
        return self._leaving(needed + self._failures.kinds * _FOR_A_REPRODUCER_S)

    def cutoff(self, has_winner: bool) -> float:
        """Let turns overrun a little, but not into the time that checking the entries needs.

        They are cancelled even if nothing has won, since a new driver may hang on everything.
        """
        return min(self.ends_at() + self._budget_s * _GRACE, self._leaving(self._recheck_seconds()))

    def weights(self, tasks: Sequence[ShapeTask]) -> Mapping[ShapeTask, float]:
        """Give more time to a routine with many variants, which has more candidates."""
        return {
            task: len(task.target.routine.variants) * (_WEIGHT_IF_RARE if task in self.rare else 1)
            for task in tasks
        }

    def priorities(self, tasks: Sequence[ShapeTask]) -> Mapping[ShapeTask, float]:
        times = {task: task.winner.time_ms for task in tasks if task.winner}
        works = {task: work_of(task.target.routine, task.target.problem) for task in times}
        roofline = Roofline(self._survey, ((works[task], times[task]) for task in times))

        def priority(task: ShapeTask) -> float:
            work = works[task]
            is_own_peak = work.element in roofline.kernel_peaks and work.flops
            least = _FROM_ITS_OWN_PEAK if is_own_peak else _LEAST_DISTANCE
            distance = math.log(times[task] / (roofline.least_ms(work) or times[task]))
            return max(distance, least) * (_PRIORITY_IF_RARE if task in self.rare else 1)

        return {task: priority(task) for task in times}

    def can_afford(self, task: ShapeTask, seconds: float) -> bool:
        return seconds > 0

    def note_turn(self, task: ShapeTask) -> None:
        self._winners.add(task)

    def _recheck_seconds(self) -> float:
        winners = ((x.target.problem, x.winner.candidate) for x in self._winners if x.winner)
        return self._recheck.seconds_for(winners)

    def _leaving(self, seconds: float) -> float:
        """Return the time that leaves so many seconds, or the most that may be kept back."""
        return self._ends_at - min(seconds, self._budget_s * _MOST_FOR_THE_RECHECK)
