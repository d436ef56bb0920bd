"""Shares a run's seconds between the search and the finals."""

import functools
import math

from clgemm_tuner.model.trial import Trial
from clgemm_tuner.tuning.finals import racing_seconds
from clgemm_tuner.tuning.loop import Deadlines
from clgemm_tuner.tuning.runners.site import Site
from clgemm_tuner.tuning.runners.workshop import WORKERS_IN_THE_FINALS
from clgemm_tuner.tuning.subject import Subject

_SHARE_BEFORE_LEAVING = 0.96  # the rest is for starting and ending processes
_MOST_FOR_THE_FINALS = 1 / 3
_LIKELY_TRIALS_A_SECOND = 10  # with the start, which takes longer the more workers there are
# Times in units of a usual build, which follow the speed of the machine.
_TO_FINISH_THOSE_IN_HAND = 1.5
_TO_SET_UP_THE_FINALS = 1.5
_TO_END_A_WORKER = 0.2
_SPOT_CHECKED = 2  # a challenger and the defender


def ends_at(began: float, seconds: float) -> float:
    """When the work must end, for the command to end within its budget."""
    return began + seconds * _SHARE_BEFORE_LEAVING


def likely_trials(seconds: float, devices: int, most: float = math.inf) -> int:
    """How many there may be time for. `seconds` or `most` must be finite."""
    return math.ceil(min(most, seconds * _LIKELY_TRIALS_A_SECOND * devices))


class Budget:
    """`began` is on the monotonic clock. With no `seconds`, there is no end."""

    def __init__(self, subject: Subject, seconds: float | None, began: float) -> None:
        self.seconds = seconds or math.inf
        self.ends_at = ends_at(began, self.seconds)
        self._unbuilt = functools.cache(subject.kernels_left_to_check)

    def of_the_search(self, site: Site, leaders: list[Trial]) -> Deadlines:
        """The finals race for whatever is left over, so a generous reserve ends on time too."""
        if self.seconds == math.inf or not leaders:
            return Deadlines(self.ends_at, self.ends_at)
        spot_check = self._unbuilt(leaders[0].candidate) / min(site.jobs, WORKERS_IN_THE_FINALS)
        builds = _TO_SET_UP_THE_FINALS + _TO_END_A_WORKER * site.jobs + _SPOT_CHECKED * spot_check
        finals = racing_seconds(leaders) + builds * site.build_seconds
        last = self.ends_at - min(finals, self.seconds * _MOST_FOR_THE_FINALS)
        return Deadlines(last - _TO_FINISH_THOSE_IN_HAND * site.build_seconds, last)
