"""Tunes every shape of a workload. The shapes that take the most time get the most of it.

With a budget, one shape of each group of similar ones is tuned first, and stands for the group.
"""

import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from clgemm_tuner import catalog
from clgemm_tuner.interop.hipblaslt import bench_log, logic_folder
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.errors import TunerError, UsageError
from clgemm_tuner.model.steps import Clock
from clgemm_tuner.model.trial import Trial
from clgemm_tuner.model.workload import Shape, Unrunnable
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.shape_groups import with_leaders
from clgemm_tuner.store.sources import Sources
from clgemm_tuner.tuning.device_groups import DeviceRun, with_features
from clgemm_tuner.tuning.progress import Progress, clock_text
from clgemm_tuner.tuning.scheduler import Policy, Scheduler
from clgemm_tuner.tuning.shape_target import ShapeTarget
from clgemm_tuner.tuning.shape_task import ShapeContext, ShapeTask
from clgemm_tuner.tuning.solutions import solution_index, solutions
from clgemm_tuner.tuning.winner_store import WinnerStore

USUAL_CANDIDATES = 60  # of a shape
_SHORTEST_FIRM_BUDGET_S, _FOR_THE_FIRST_WINNER = 10, 0.08
_FOR_GROUPING = 0.1  # of the budget
# For the estimate of a shape's shortest turn.
_FEWEST_CALLS = 5  # for its reference, its checks and one timing
_GUESSED_WORK_A_SECOND = 50.0  # of one compute unit, until a kernel has been timed
_CPU_BYTES_A_SECOND, _GPU_BYTES_A_SECOND = 1.5e8, 2e10  # of operands: made, filled and compared
_HOST_SECONDS = 0.1
_LEAST_MS_FOR_A_RATE = 1  # a shorter call is mostly its launch
_FEWEST_SHAPES_FOR_A_PACE = 10


class _Cost(NamedTuple):
    """What decides the time of some shapes' shortest turns."""

    shapes: int = 0
    work: float = 0
    bytes: int = 0

    def plus(self, task: ShapeTask) -> "_Cost":
        target = task.target
        size = sum(target.cases[0].buffer_bytes)
        return _Cost(self.shapes + 1, self.work + target.work, self.bytes + size)


class WorkloadPolicy(Policy[ShapeTask]):
    first_share = 0.6

    def __init__(self, ends_at: float, budget_s: float, device: Device, clock: Clock) -> None:
        super().__init__(ends_at)
        self.group_loads: Mapping[ShapeTask, float] = {}  # of each leader's whole group
        self._budget_s, self._clock = budget_s, clock
        self._guessed_rate, self._best_rate = _GUESSED_WORK_A_SECOND * device.compute_units, 0.0
        self._bytes_a_second = _CPU_BYTES_A_SECOND if device.is_cpu else _GPU_BYTES_A_SECOND
        self._total_load = 0.0
        self._cumulative_cost: dict[ShapeTask, _Cost] = {}  # of a shape and all cheaper ones
        self._won_at: dict[ShapeTask, float] = {}

    def cutoff(self, has_winner: bool) -> float:
        """Allow a little longer for the first winner, or any time if the budget is very short."""
        if has_winner or self._budget_s < _SHORTEST_FIRM_BUDGET_S:
            return super().cutoff(has_winner)
        return self.ends_at() + self._budget_s * _FOR_THE_FIRST_WINNER

    def weights(self, tasks: Sequence[ShapeTask]) -> Mapping[ShapeTask, float]:
        """Share half of the time evenly, and half by the shapes' loads."""
        self._total_load = total = sum(map(self._load, tasks))
        untuned = (x for x in tasks if not (x.winner or x.was_tuned))
        ranked = sorted(untuned, key=lambda task: self._seconds(_Cost().plus(task)))
        _, *costs = itertools.accumulate(ranked, _Cost.plus, initial=_Cost())
        self._cumulative_cost = dict(zip(ranked, costs, strict=True))
        return {task: 1 / len(tasks) + self._load(task) / total for task in tasks}

    def priorities(self, tasks: Sequence[ShapeTask]) -> Mapping[ShapeTask, float]:
        """Return the time of all each shape's calls, and for a leader those of its group."""
        return {x: self._load(x) / x.target.work * x.winner.time_ms for x in tasks if x.winner}

    def can_afford(self, task: ShapeTask, seconds: float) -> bool:
        """Let no shape take the time that much cheaper ones need, beyond its share of the load."""
        need = self._seconds(_Cost().plus(task))
        if not task.winner and (cost := self._cumulative_cost.get(task)):
            all_need = self._seconds(cost)
            if all_need >= seconds and need > 2 * all_need / cost.shapes:
                seconds *= self._load(task) / self._total_load
        return need < seconds

    def note_turn(self, task: ShapeTask) -> None:
        if task.winner:
            self._won_at.setdefault(task, self._clock.now())
            if task.winner.time_ms >= _LEAST_MS_FOR_A_RATE:
                rate = task.target.work / task.winner.time_ms * 1e3
                self._best_rate = max(self._best_rate, rate)

    def budget_for(self, tasks: Iterable[ShapeTask], began: float) -> float:
        """Return the seconds that another run would need for these, at the pace of this one."""
        start_s = min(self._won_at.values(), default=self._clock.now()) - began
        pace, won = 1.0, list(self._won_at)
        if len(won) >= _FEWEST_SHAPES_FOR_A_PACE:  # the earlier half also waited for the compiler
            first, *later = won[len(won) // 2 :]
            pace = (self._won_at[won[-1]] - self._won_at[first]) / self._seconds_of(later)
        return start_s + pace * self._seconds_of(tasks)

    def _load(self, task: ShapeTask) -> float:
        return self.group_loads.get(task) or _load(task)

    def _seconds_of(self, tasks: Iterable[ShapeTask]) -> float:
        return sum(self._seconds(_Cost().plus(task)) for task in tasks)

    def _seconds(self, cost: _Cost) -> float:
        calls = _FEWEST_CALLS * cost.work / (self._best_rate or self._guessed_rate)
        return cost.shapes * _HOST_SECONDS + calls + cost.bytes / self._bytes_a_second


@dataclass
class WorkloadResult:
    """The tasks are in the file's order. One with no winner was not reached."""

    tasks: list[ShapeTask] = field(default_factory=list)
    unrunnable: list[Unrunnable] = field(default_factory=list)
    withdrawn: list[Entry] = field(default_factory=list)  # since their kernel was wrong
    leaders: dict[ShapeTask, ShapeTask] = field(default_factory=dict)  # of each shape's group
    interrupted: bool = False
    seconds_for_the_rest: float = 0  # the budget that the untuned shapes are likely to need

    @property
    def kept(self) -> list[ShapeTask]:
        """The shapes that only an earlier run has tuned."""
        return [one for one in self.tasks if self._has_earlier_entry(one) and not one.winner]

    @property
    def untuned(self) -> list[ShapeTask]:
        """The shapes that have no entry of the user's, from this run or an earlier one."""
        return [one for one in self.tasks if not (one.winner or self._has_earlier_entry(one))]

    @property
    def grouped(self) -> list[ShapeTask]:
        """The untuned shapes whose group's leader has an entry."""
        untuned = dict.fromkeys(self.untuned)
        tuned = set(self.tasks) - untuned.keys()
        return [one for one in untuned if self.leaders.get(one) in tuned]

    def _has_earlier_entry(self, task: ShapeTask) -> bool:
        return task.was_tuned and all(x.problem != task.target.problem for x in self.withdrawn)


def tune_shapes(shapes: Sequence[Shape], run: DeviceRun, output: Path | None) -> WorkloadResult:
    """Tune the shapes, and store their winners. `output` gets each one's log, as hipBLASLt's."""
    options, attached, result = run.options, with_features(run.group.attached), WorkloadResult()
    database = DatabaseFolder(options.database)
    store = WinnerStore(database, attached.device)
    names = logic_folder.result_names(shapes) if output else {}
    tasks: dict[ShapeTask, Shape] = {}

    def write_log(task: ShapeTask, _: object = None) -> None:
        if output and task.winner and (name := names.get(task.target.problem)):
            text = _bench_log(task, tasks[task], store)
            logic_folder.write_result(output, name, text)

    most_trials = math.inf if options.budget else len(shapes) * USUAL_CANDIDATES
    with run.executor(most_trials) as executor, Progress(shown=True) as progress:
        context = ShapeContext(
            executor, database.folder, store, run.final_timeout_s, options.fresh, options.seed
        )
        context.on_trial = lambda *_: progress.show(lambda now: _progress(list(tasks), run, now))
        context.on_choice = write_log
        for shape in shapes:
            try:
                target = ShapeTarget.for_tuning(attached, shape, database=database)
                tasks[ShapeTask(target, context)] = shape
            except UsageError as error:
                result.unrunnable.append(unrunnable(shape, error))
        progress.say(f"Tuning {len(tasks):,} shape{'s' * (len(tasks) != 1)} on {run.group}")
        # Shapes with no entry come first, so that a run that was too short can be run again.
        ordered = sorted(tasks, key=lambda one: (one.was_tuned, -_load(one)))
        policy = WorkloadPolicy(run.ends_at, run.budget_s, attached.device, context.clock)
        scheduler = Scheduler(ordered, executor, policy, context.clock)
        try:
            if options.budget:
                until = context.clock.now() + run.budget_s * _FOR_GROUPING
                result.leaders = _leaders(list(tasks), store.at_first, context.clock, until)
            policy.group_loads = loads = _group_loads(result.leaders)
            untuned = [x for x in loads if not x.was_tuned] if len(loads) < len(tasks) else []
            scheduler.find_winners(sorted(untuned, key=loads.__getitem__, reverse=True))
            if options.budget:
                scheduler.improve()
        except KeyboardInterrupt:
            result.interrupted = True
        finally:
            store.flush()
    for task, shape in tasks.items():
        write_log(task)  # again, with the trials since its last comparison
        if task in scheduler.failures:
            result.unrunnable.append(unrunnable(shape, scheduler.failures[task]))
        else:
            result.tasks.append(task)
    result.withdrawn = store.withdrawn
    result.seconds_for_the_rest = policy.budget_for(result.untuned, run.began)
    return result


def unrunnable(shape: Shape, error: TunerError) -> Unrunnable:
    description = catalog.routine(shape.problem.routine).describe(shape.problem)
    return Unrunnable(description, shape.line, str(error), error.log)


def _load(task: ShapeTask) -> float:
    return task.target.shape.count * task.target.work


def _leaders(
    tasks: Sequence[ShapeTask], sources: Sources, clock: Clock, until: float
) -> dict[ShapeTask, ShapeTask]:
    """Return each shape's leader: the one of its group with the most load. Stop at `until`."""
    by_problem = {one.target.problem: one for one in sorted(tasks, key=_load, reverse=True)}
    in_time = itertools.takewhile(lambda _: clock.now() < until, by_problem.values())
    shapes = ((one.target.routine, one.target.problem) for one in in_time)
    pairs = with_leaders(shapes, tasks[0].target.device, sources) if tasks else ()
    return {by_problem[problem]: by_problem[leader] for problem, leader in pairs}


def _group_loads(leaders: Mapping[ShapeTask, ShapeTask]) -> dict[ShapeTask, float]:
    loads = defaultdict[ShapeTask, float](float)
    for task, leader in leaders.items():
        loads[leader] += _load(task)
    return dict(loads)


def _progress(tasks: Sequence[ShapeTask], run: DeviceRun, now: float) -> tuple[float, str]:
    done, trials = sum(bool(one.winner) for one in tasks), sum(len(one.trials) for one in tasks)
    text = f"{done}/{len(tasks)} shapes tuned, {trials:,} trials"
    if run.ends_at == math.inf:
        return done / len(tasks), text
    share = min((now - run.began) / (run.ends_at - run.began), 1)
    return share, f"{text}, {clock_text(max(run.ends_at - now, 0))} left"


def _bench_log(task: ShapeTask, shape: Shape, store: WinnerStore) -> str:
    numbered = solutions(task.target.lookup, store.sources())

    def solution(trial: Trial) -> bench_log.Solution:
        us = statistics.fmean(trial.samples_ms) * 1e3 if trial.ok else 0
        index = solution_index(numbered, trial.candidate)
        return bench_log.Solution(index, trial.candidate, us, trial.ok)

    assert task.winner
    rows = [solution(trial) for trial in (task.trials | task.finalists).values()]
    return bench_log.render(shape, rows, task.target.device.name, solution(task.winner))
