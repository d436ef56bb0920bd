"""The one tuning loop: ask the search, hand over to the runner, tell the search."""

import math
import time
from collections.abc import Callable, Iterator

from clgemm_tuner.model.trial import Trial
from clgemm_tuner.tuning.runners.runner import Runner
from clgemm_tuner.tuning.searches.search import Search

_CLEARLY_SLOW = 2.0  # times the best so far


def explore(
    search: Search, runner: Runner, deadline: Callable[[], float] = lambda: math.inf
) -> Iterator[Trial]:
    """Yields each trial as it finishes, until the search ends or `deadline()` has passed.

    Until one trial is ok, the candidates in hand are finished whatever the time.
    """
    in_hand, best_ms, first = 0, math.inf, True
    while True:
        stop_at = deadline()
        if first or time.monotonic() < stop_at:
            for candidate in search.ask(runner.wanted()):
                runner.submit(candidate)
                in_hand += 1
        elif best_ms < math.inf:
            return
        if not in_hand:
            return
        trial = runner.collect(stop_at if best_ms < math.inf else math.inf, best_ms * _CLEARLY_SLOW)
        if trial is None:
            return
        in_hand, best_ms, first = in_hand - 1, min(best_ms, trial.time_ms), False
        search.tell(trial)
        yield trial
