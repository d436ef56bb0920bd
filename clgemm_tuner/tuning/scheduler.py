"""Shares a run's time between its tasks. Every tuning command runs its tasks here.

A task works in turns. First every task gets a turn at its known candidates, which gives it a
winner. What is left of a budget then goes alternately to more such turns for all, and to turns of
guided search for the tasks with the highest priority.

Turns overlap. A new one starts whenever the executor has a free slot, so many problems can compile
at once while the device times one kernel at a time.
"""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from clgemm_tuner.model.errors import DeviceError, MachineError, TunerError, TuningError, UsageError
from clgemm_tuner.model.steps import Clock, Steps, Wait
from clgemm_tuner.tuning.executor import Executor
from clgemm_tuner.tuning.task import Task
from clgemm_tuner.tuning.workers.pool import workers_that_fit

T = TypeVar("T", bound=Task)
# Shares of the time that is left.
_FOR_RETRIES, _FOR_CANDIDATES, _FOR_SEARCHES = 0.25, 0.5, 0.7
_TURNS_IN_A_BUDGET, _SHORTEST_TURN_S, _LONGEST_TURN_S = 40, 4.0, 30.0
_SHORTEST_SEARCH_S = 1.0  # at the end of the budget, where a whole turn no longer fits
_MOST_WASTED = 0.05  # of the budget, after which a routine that keeps failing goes last
_GAIN, _WEIGHT_OF_A_GOOD_TURN = 0.03, 0.25


class Policy(Generic[T]):
    """Tells the scheduler what matters. This one treats all tasks alike."""

    first_share = 1.0  # of the time, for the first turns; each takes at least one candidate
    most_device_errors = 0  # that a task survives; with 0, the first ends the run

    def __init__(self, ends_at: float) -> None:
        self._ends_at = ends_at

    def ends_at(self) -> float:
        """Return the time by which turns should end. It is infinite with no budget."""
        return self._ends_at

    def cutoff(self, has_winner: bool) -> float:
        """Return the time at which unfinished turns are cancelled, given whether any task won."""
        return self.ends_at() if has_winner else math.inf

    def weights(self, tasks: Sequence[T]) -> Mapping[T, float]:
        """Return each task's share of a round of turns at known candidates."""
        return dict.fromkeys(tasks, 1.0)

    def priorities(self, tasks: Sequence[T]) -> Mapping[T, float]:
        """Return how much there is to gain from searching each of these, which have winners."""
        return dict.fromkeys(tasks, 1.0)

    def can_afford(self, task: T, seconds: float) -> bool:
        """Return whether the task should start a turn, with so many seconds left for it."""
        return True

    def note_turn(self, task: T) -> None:
        """Take note that a turn has ended."""


class _Turn(NamedTuple, Generic[T]):
    task: T
    action: Callable[[float], Steps[None]]  # takes the seconds
    seconds: float


@dataclass
class _Running(Generic[T]):
    turn: _Turn[T]
    steps: Steps[None]
    began: float
    ms_before: float
    wait: Wait = Wait(())  # noqa: RUF009 (it is immutable)


class Scheduler(Generic[T]):
    """Gives turns to the tasks, in the order in which they are listed."""

    def __init__(
        self, tasks: Sequence[T], executor: Executor, policy: Policy[T], clock: Clock
    ) -> None:
        self._tasks, self._executor, self._policy, self._clock = tasks, executor, policy, clock
        self.failures: dict[T, TunerError] = {}  # these get no more turns
        self._budget_s = policy.ends_at() - clock.now()
        turn_s = max(self._budget_s / _TURNS_IN_A_BUDGET, _SHORTEST_TURN_S)
        self._turn_s = min(turn_s, _LONGEST_TURN_S)
        self._running: dict[T, _Running[T]] = {}
        self._has_winner = False
        self._wasted_s = defaultdict[str, float](float)  # by routine, in turns with no winner
        self._halvings = defaultdict[T, float](float)  # of each task's priority
        self._device_errors = Counter[T]()

    def find_winners(self, leaders: Sequence[T] = ()) -> None:
        """Give each task that has no winner a turn, and more while its candidates keep failing.

        The `leaders` share the time of a whole round before any other task starts.
        """
        self._has_winner = any(task.winner for task in self._tasks)
        self._run(self._candidate_turns(leaders, self._policy.first_share))
        self._run(self._candidate_turns(self._without_winner(), self._policy.first_share))
        until = self._clock.now() + self._left * _FOR_RETRIES
        while self._left > 0 and (self._clock.now() < until or not self._has_winner):
            tasks = sorted(self._without_winner(), key=self._wasted_by)
            if not self._run(self._candidate_turns(tasks, _FOR_RETRIES, self._turn_s)):
                break

    def improve(self) -> bool:
        """Spend the rest of the budget. Return False if the tasks ran out of things to try."""
        self._run(self._candidate_turns(self._tasks, _FOR_CANDIDATES))
        while self._run(self._search_turns()):
            # Each task now tries the winners that the searches found for its neighbours.
            self._run(self._candidate_turns(self._tasks, _FOR_CANDIDATES))
        self._run(self._candidate_turns(self._tasks, 1))
        return any(task.can_search and task not in self.failures for task in self._tasks)

    @property
    def _left(self) -> float:
        return self._policy.ends_at() - self._clock.now()

    def _without_winner(self) -> list[T]:
        return [task for task in self._tasks if not (task.winner or task in self.failures)]

    def _wasted_by(self, task: T) -> float:
        return self._wasted_s[task.target.routine.name]

    def _candidate_turns(
        self, tasks: Sequence[T], share: float, most_s: float = math.inf
    ) -> Iterator[_Turn[T]]:
        """Yield a turn for each task. Time that one does not use goes to the later ones."""
        queue = deque(task for task in tasks if task not in self.failures)
        weights, postponed = self._policy.weights(list(queue)), set[T]()
        weight_left, left = sum(weights.values()), self._left
        until = self._clock.now() + (left if left == math.inf else left * share)
        while queue:
            task = queue.popleft()
            if task not in postponed and self._wasted_by(task) > self._budget_s * _MOST_WASTED:
                postponed.add(task)
                queue.append(task)
                continue
            seconds = (until - self._clock.now()) * weights[task] / max(weight_left, weights[task])
            weight_left -= weights[task]
            if (seconds > 0 or not task.winner) and self._policy.can_afford(task, self._left):
                yield _Turn(task, task.try_candidates, min(seconds, most_s))

    def _search_turns(self) -> Iterator[_Turn[T]]:
        """Yield turns of guided search, each for the task with the highest priority."""
        until = self._clock.now() + self._left * _FOR_SEARCHES
        while (seconds := min(self._turn_s, until - self._clock.now())) >= _SHORTEST_SEARCH_S:
            tuned = [task for task in self._tasks if task.winner and task not in self.failures]
            ranks = {
                task: priority * 0.5 ** self._halvings[task]
                for task, priority in self._policy.priorities(tuned).items()
                if task.can_search
                and task not in self._running
                and self._policy.can_afford(task, seconds / 3)
            }
            best = max(ranks, key=ranks.__getitem__, default=None)
            if best is None:
                return
            yield _Turn(best, best.search, seconds)

    def _run(self, turns: Iterable[_Turn[T]]) -> int:
        """Run turns until all have ended, or until the cutoff. Return how many were started."""
        turns, started = iter(turns), 0
        upcoming: _Turn[T] | None = None
        try:
            while self._cutoff() > self._clock.now():
                with self._executor.host_work():
                    for running in list(self._running.values()):
                        self._resume(running)
                    if self._has_free_slot():
                        upcoming = upcoming or next(turns, None)
                        if upcoming and self._has_memory_for(upcoming.task):
                            self._start(upcoming)
                            started, upcoming = started + 1, None
                            continue
                if not self._running:
                    return started
                waits = [one.wait for one in self._running.values()]
                futures = [future for wait in waits for future in wait.futures]
                until = min(self._cutoff(), *(wait.until for wait in waits))  # a task may have won
                self._clock.wait(Wait(futures, until))
            self._executor.cancel()
            return 0
        finally:
            while self._running:
                self._running.popitem()[1].steps.close()

    def _cutoff(self) -> float:
        return self._policy.cutoff(self._has_winner)

    def _has_free_slot(self) -> bool:
        has_room = self._executor.free_slots > 0 and len(self._running) < self._executor.slots
        return has_room or not self._running

    def _has_memory_for(self, task: T) -> bool:
        """Return whether the task's operands fit beside those of the running turns."""
        if not self._running:
            return True
        footprints = [one.target.footprint for one in (task, *self._running)]
        fitting = workers_that_fit(task.target.device, sum(footprints) // len(footprints))
        return fitting >= len(footprints)

    def _start(self, turn: _Turn[T]) -> None:
        task = turn.task
        before = task.winner.time_ms if task.winner else math.inf
        self._running[task] = _Running(turn, self._steps_of(turn), self._clock.now(), before)
        self._resume(self._running[task])

    def _steps_of(self, turn: _Turn[T]) -> Steps[None]:
        with self._executor.keep_loaded(tuple(case.key for case in turn.task.target.cases)):
            yield from turn.action(min(turn.seconds, self._left))

    def _resume(self, running: _Running[T]) -> None:
        task = running.turn.task
        try:
            running.wait = next(running.steps)
            return
        except StopIteration:
            pass
        except (TuningError, UsageError) as error:
            self.failures[task] = error
        except DeviceError as error:  # a GPU may be back after its reset
            if isinstance(error, MachineError) or not self._policy.most_device_errors:
                raise
            self._device_errors[task] += 1
            if self._device_errors[task] >= self._policy.most_device_errors:
                self.failures[task] = error
        del self._running[task]
        self._account_for(running)

    def _account_for(self, running: _Running[T]) -> None:
        task = running.turn.task
        self._policy.note_turn(task)
        if not task.winner:
            self._wasted_s[task.target.routine.name] += self._clock.now() - running.began
            return
        self._has_winner = True
        if running.turn.action == task.search:
            # A search that gains nothing halves the priority. It lowers that of the neighbours
            # too, since they will try its winner.
            has_gained = task.winner.time_ms < running.ms_before * (1 - _GAIN)
            weight = _WEIGHT_OF_A_GOOD_TURN if has_gained else 1
            for other in self._tasks:
                if (distance := task.distance(other)) is not None:
                    self._halvings[other] += weight * 0.5**distance
