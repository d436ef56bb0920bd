"""Shares a bring-up's time between its targets: first an entry for each, and then better ones."""

import contextlib
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from clgemm_tuner.bringup.alarm import cut_off
from clgemm_tuner.bringup.claims import Claims
from clgemm_tuner.bringup.target_tuning import TargetTuning
from clgemm_tuner.bringup.targets import Rank
from clgemm_tuner.model.errors import DeviceError, TunerError, TuningError, UsageError
from clgemm_tuner.model.survey import Survey
from clgemm_tuner.tuning.outcome import nothing_worked
from clgemm_tuner.tuning.request import kernels_of
from clgemm_tuner.tuning.workload.finals_queue import FinalsQueue
from clgemm_tuner.tuning.workload.shape_tuning import Setup

# Shares of the budget.
_FIRST_RACES, _WASTE_OF_A_RANK, _GRACE = 0.2, 0.05, 0.03
_TURNS_IN_A_BUDGET, _SHORTEST_TURN_S, _LONGEST_TURN_S = 60, 3.0, 30.0
_FOR_THE_FINALS = 0.2  # of a turn
_RACE_OF_A_RARE_ONE = 0.25
_MOST_DEVICE_ERRORS = 3  # of a target; a GPU may be back after its reset
_WITH_THE_AUDIT, _TO_START_S = 1.5, 1.0


class Campaign:
    """`ends_at` gives when its turns must end, on the monotonic clock."""

    def __init__(
        self, setup: Setup, survey: Survey, budget_s: float, ends_at: Callable[[], float]
    ) -> None:
        self._setup, self._budget_s, self._ends_at = setup, budget_s, ends_at
        self.tunings: list[TargetTuning] = []
        self._failures: dict[TargetTuning, TunerError] = {}
        self._claims, self._finals = Claims(survey), FinalsQueue(setup.spot_checks, self._decide)
        self._turn_s = min(max(budget_s / _TURNS_IN_A_BUDGET, _SHORTEST_TURN_S), _LONGEST_TURN_S)
        self._wasted_s = defaultdict[str, float](float)  # by routine
        self._turns_in_vain = Counter[TargetTuning]()
        self._set_aside: set[TargetTuning] = set()  # those that still lacked an entry last time
        self._device_errors = Counter[TargetTuning]()
        self._checking_s = defaultdict[str, float](float)  # the last finals of each routine

    def give_each_an_entry(self) -> None:
        """Once each has had a turn, those that keep failing get half of what is left."""
        until, racing_s = None, self._budget_s * _FIRST_RACES
        seconds = racing_s / max(sum(map(_weight, self.tunings)), 1)
        while self._left > 0 and (lacking := self._lacking() or self._lacking_after_the_finals()):
            tuning, *others = sorted(lacking, key=self._lateness)
            if all(self._turns_in_vain[one] for one in lacking):
                until = until or time.monotonic() + self._left / 2
                if time.monotonic() >= until and any(one.winner for one in self.tunings):
                    break
            began, is_first = time.monotonic(), not tuning.trials
            with self._turn(tuning):
                self._prefetch([tuning, *others[:1]])
                turn_s = min(seconds * _weight(tuning), self._turn_s) if is_first else self._turn_s
                if not tuning.leader:
                    tuning.seek_a_leader(began + min(turn_s, self._left / len(lacking)))
                self._claims.note_race(tuning)
            if not tuning.leader:
                self._note_in_vain(tuning, began)
            self._enter_the_finals(tuning, 0)
        self._finals.settle_all()
        self._set_aside = set(self._lacking())

    def improve(self) -> bool:
        """False if it ran out of things to try rather than of time."""
        while self._left > _SHORTEST_TURN_S / 3:
            sound = [one for one in self.tunings if one not in self._failures]
            ranked = [one for one in self._claims.ranked(sound) if one not in self._finals]
            lacking = set(self._lacking())
            if lacking - self._set_aside or (lacking and not ranked):
                self.give_each_an_entry()
            elif ranked:
                self._improve(next(filter(self._can_finish, ranked), ranked[0]))
            elif any(one in self._finals for one in sound):
                self._finals.settle_all()
            else:
                return False
        self._finals.settle_all()
        return True

    def trouble_of(self, tuning: TargetTuning) -> TunerError | None:
        """Why it has no entry or got no more turns, unless there was just no time."""
        trials = list(tuning.trials.values())
        has_only_failed = trials and not (tuning.winner or any(one.ok for one in trials))
        return self._failures.get(tuning) or (nothing_worked(trials) if has_only_failed else None)

    def _improve(self, tuning: TargetTuning) -> None:
        assert tuning.winner
        before_ms, can_finish = tuning.winner.time_ms, self._can_finish(tuning)
        seconds = min(self._turn_s, self._left - can_finish * self._owed_s(tuning))
        finals_s = seconds * _FOR_THE_FINALS
        with self._turn(tuning):
            tuning.improve(time.monotonic() + seconds - can_finish * finals_s)
            if tuning.winner and tuning.is_open and can_finish:
                tuning.screen(time.monotonic() + finals_s / 2)
        if can_finish:  # else the journal keeps its leader for the next run
            self._enter_the_finals(tuning, finals_s / 2)
        with self._minding(tuning):
            self._claims.note_turn(tuning, before_ms)

    @property
    def _left(self) -> float:
        return self._ends_at() - time.monotonic()

    def _owed_s(self, tuning: TargetTuning) -> float:
        """What a new winner would take, in its finals and in the audit."""
        return self._checking_s[tuning.subject.routine.name] * _WITH_THE_AUDIT + _TO_START_S

    def _can_finish(self, tuning: TargetTuning) -> bool:
        return self._left > _SHORTEST_TURN_S / 2 + self._owed_s(tuning)

    def _lacking(self) -> list[TargetTuning]:
        lacking = (x for x in self.tunings if not (x.winner or x.is_hopeless))
        return [one for one in lacking if one not in self._failures and one not in self._finals]

    def _lacking_after_the_finals(self) -> list[TargetTuning]:
        self._finals.settle_all()
        return self._lacking()

    def _note_in_vain(self, tuning: TargetTuning, began: float) -> None:
        self._turns_in_vain[tuning] += 1
        self._wasted_s[tuning.subject.routine.name] += time.monotonic() - began

    def _enter_the_finals(self, tuning: TargetTuning, seconds: float) -> None:
        with self._minding(tuning):
            self._finals.enter(tuning, seconds)
        self._finals.settle_the_ready()

    def _lateness(self, tuning: TargetTuning) -> float:
        """A routine that keeps failing must not hold up the others."""
        wasted = self._wasted_s[tuning.subject.routine.name] / (self._budget_s * _WASTE_OF_A_RANK)
        return tuning.rank + int(wasted) + self._turns_in_vain[tuning] / 2

    def _prefetch(self, tunings: Sequence[TargetTuning]) -> None:
        """Beside a GPU, the next target's kernels compile while this one's run."""
        site = self._setup.site
        for tuning in (one for one in tunings if not (one.trials or one.subject.device.is_cpu)):
            with contextlib.suppress(TunerError):  # its own turn will say why
                likely = tuning.untried(only_likely=True)[: site.jobs]
                site.foresee(x for one in likely for x in kernels_of(tuning.subject.request, one))

    def _decide(self, tuning: TargetTuning, seconds: float) -> None:
        began = time.monotonic()
        with self._turn(tuning):
            tuning.decide(began + seconds)
        if not tuning.winner:
            self._note_in_vain(tuning, began)
        name = tuning.subject.routine.name
        self._checking_s[name] = max(time.monotonic() - began, self._checking_s[name] / 2)

    @contextlib.contextmanager
    def _turn(self, tuning: TargetTuning) -> Iterator[None]:
        at = self._ends_at() + self._budget_s * _GRACE
        with self._minding(tuning), cut_off(self._setup.site, at):
            yield

    @contextlib.contextmanager
    def _minding(self, tuning: TargetTuning) -> Iterator[None]:
        try:
            yield
        except (TuningError, UsageError) as error:
            self._failures[tuning] = error
        except DeviceError as error:
            self._setup.site.restart()
            self._device_errors[tuning] += 1
            if self._device_errors[tuning] >= _MOST_DEVICE_ERRORS:
                self._failures[tuning] = error


def _weight(tuning: TargetTuning) -> float:
    """A routine of many variants has a large pool."""
    rarity = _RACE_OF_A_RARE_ONE if tuning.rank >= Rank.RARE else 1
    return len(tuning.subject.routine.variants) * rarity
