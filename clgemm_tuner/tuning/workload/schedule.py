"""Shares a run's time between a workload's shapes: first the pool, and then guided search."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from clgemm_tuner.model.errors import TunerError, TuningError, UsageError
from clgemm_tuner.tuning.progress import Progress, clock_text
from clgemm_tuner.tuning.workload.estimate import Estimate
from clgemm_tuner.tuning.workload.finals_queue import FinalsQueue
from clgemm_tuner.tuning.workload.shape_tuning import Setup, ShapeTuning

# Shares of the time that is left.
_FIRST_RACES, _LATER_RACES, _SEARCHES = 0.6, 0.5, 0.7
_BEFORE_THE_FINALS = 0.7  # of a shape's turn
_TURNS_IN_A_BUDGET, _SHORTEST_TURN_S = 30, 4.0


class Schedule:
    """`ends_at` is on the monotonic clock, and infinite with no budget."""

    def __init__(
        self,
        tunings: Sequence[ShapeTuning],
        setup: Setup,
        ends_at: float,
        progress: Progress,
        settled: Callable[[ShapeTuning], None],
    ) -> None:
        self._setup, self._ends_at = setup, ends_at
        self._progress, self._settled = progress, settled
        self._began, self._count = time.monotonic(), len(tunings)
        # Those with no entry come first, so that a run that was too short can be run again.
        self._tunings = sorted(tunings, key=lambda one: (one.was_tuned, -_load(one)))
        self.failures: dict[ShapeTuning, TunerError] = {}
        self._finals = FinalsQueue(setup.spot_checks, self._settle)
        self._searched: dict[ShapeTuning, float] = dict.fromkeys(tunings, 0.0)  # in turns
        self.estimate = Estimate(setup.shelf.device)

    def run(self) -> None:
        self._race_all(_FIRST_RACES)
        if self._setup.has_budget:
            self._race_all(_LATER_RACES)
            while self._search_some():
                self._race_all(_LATER_RACES)
            self._race_all(1)

    @property
    def _left(self) -> float:
        return self._ends_at - time.monotonic()

    def _race_all(self, share: float) -> None:
        """Half of the time is shared evenly, and half by the shapes' loads."""
        tunings = [one for one in self._tunings if one not in self.failures]
        until, total = time.monotonic() + self._left * share, sum(map(_load, tunings))
        weights = [1 / len(tunings) + _load(one) / total for one in tunings]
        weight_left = sum(weights)
        lacking = (one.subject for one in tunings if not (one.winner or one.was_tuned))
        bulks = self.estimate.with_the_cheaper(lacking)
        for tuning, weight in zip(tunings, weights, strict=True):
            seconds = (until - time.monotonic()) * weight / max(weight_left, weight)
            weight_left -= weight
            # A shape may not starve cheaper ones of their entries, beyond its share of the load.
            need, bulk = self.estimate.seconds_of(tuning.subject), bulks.get(tuning.subject)
            is_fair = not bulk or self.estimate.seconds(bulk) < self._left
            allowed = self._left * (1 if is_fair else _load(tuning) / total)
            if need < allowed and (seconds > 0 or not tuning.winner):
                with self._minding(tuning):
                    deadline = time.monotonic() + seconds * _BEFORE_THE_FINALS
                    tuning.race(deadline)
                    self._enter_finals(tuning, seconds * (1 - _BEFORE_THE_FINALS))
                self._finals.settle_the_ready()
        self._finals.settle_all()

    def _search_some(self) -> bool:
        """Turns go by the shapes' times. One shape's turn counts for its neighbours too, in part,
        since they will race its winner."""
        turn = max((self._ends_at - self._began) / _TURNS_IN_A_BUDGET, _SHORTEST_TURN_S)
        until, has_searched = time.monotonic() + self._left * _SEARCHES, False
        while (seconds := min(turn, until - time.monotonic())) >= _SHORTEST_TURN_S / 2 + self._owed:
            claims = {
                one: one.subject.shape.count * one.winner.time_ms / (1 + turns)
                for one, turns in self._searched.items()
                if one.winner
                and one not in self.failures
                and self.estimate.seconds_of(one.subject) < seconds / 3
            }
            if not claims:
                break
            tuning, has_searched = max(claims, key=claims.__getitem__), True
            with self._minding(tuning):
                self._note_turn(tuning)
                if not tuning.search(time.monotonic() + seconds):
                    del self._searched[tuning]
                self._enter_finals(tuning, seconds * (1 - _BEFORE_THE_FINALS))
            self._finals.settle_the_ready()
        self._finals.settle_all()
        return has_searched

    @property
    def _owed(self) -> float:
        """What a new winner will take."""
        return self._setup.spot_checks.usual_seconds

    def _note_turn(self, tuning: ShapeTuning) -> None:
        subject = tuning.subject
        for other in self._searched:
            if other.subject.routine is subject.routine:
                distance = subject.routine.distance(subject.problem, other.subject.problem)
                self._searched[other] += 0 if distance is None else 2**-distance

    def _enter_finals(self, tuning: ShapeTuning, seconds: float) -> None:
        if leader := tuning.leader:
            self.estimate.learn(tuning.subject, leader.time_ms)
        self._finals.enter(tuning, seconds)

    def _settle(self, tuning: ShapeTuning, seconds: float) -> None:
        if tuning in self.failures or (self._left <= 0 and tuning.winner):
            return
        lacking = sum(not (one.winner or one in self.failures) for one in self._tunings)
        is_hurried = self._left < self._owed * min(1 + lacking, 4)
        with self._minding(tuning):
            tuning.settle(min(time.monotonic() + seconds, self._ends_at), is_hurried)
            self._settled(tuning)

    @contextmanager
    def _minding(self, tuning: ShapeTuning) -> Iterator[None]:
        try:
            yield
        except (TuningError, UsageError) as error:
            self.failures[tuning] = error
        self._progress.show(self._state)

    def _state(self, now: float) -> tuple[float, str]:
        done = sum(bool(one.winner) for one in self._tunings)
        trials = sum(len(one.trials) for one in self._tunings)
        text = f"{done}/{self._count} shapes tuned, {trials:,} trials"
        if self._ends_at == math.inf:
            return done / self._count, text
        share = (now - self._began) / max(self._ends_at - self._began, now - self._began)
        return share, f"{text}, {clock_text(max(self._ends_at - now, 0))} left"


def _load(tuning: ShapeTuning) -> float:
    return tuning.subject.shape.count * tuning.subject.work
