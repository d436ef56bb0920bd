"""The one tuning loop: ask the search, hand over to the runner, tell the search."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from clgemm_tuner.model.trial import Trial
from clgemm_tuner.tuning.runners.runner import Runner
from clgemm_tuner.tuning.searches.search import Search

_CLEARLY_SLOW = 2.0  # times the best so far


@dataclass(frozen=True)
class Deadlines:
    """On the monotonic clock."""

    to_ask: float = math.inf
    to_finish: float = math.inf  # the candidates that are in hand


def explore(
    search: Search,
    runner: Runner,
    deadlines: Callable[[], Deadlines] = Deadlines,
    best_ms: float = math.inf,
) -> Iterator[Trial]:
    """Yields each trial as it finishes, until the search ends or `deadlines()` have passed.

    Until one trial is ok, here or at `best_ms` before, the candidates in hand are finished
    whatever the time.
    """
    in_hand, first = 0, True
    while True:
        due = deadlines()
        if first or time.monotonic() < due.to_ask:
            for candidate in search.ask(runner.wanted()):
                runner.submit(candidate)
                in_hand += 1
        stop_at = due.to_finish if best_ms < math.inf else math.inf
        if not in_hand or (time.monotonic() >= stop_at and not runner.has_finished_one()):
            return
        trial = runner.collect(stop_at, best_ms * _CLEARLY_SLOW)
        if trial is None:
            return
        in_hand, best_ms, first = in_hand - 1, min(best_ms, trial.time_ms), False
        search.tell(trial)
        yield trial
