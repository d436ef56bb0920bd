"""A bring-up on one kind of device, from its probes to the last check of its entries."""

import contextlib
import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from clgemm_tuner.diagnostics.bringup.policy import BringUpPolicy
from clgemm_tuner.diagnostics.bringup.prober import Prober
from clgemm_tuner.diagnostics.bringup.problems import Rank, ranked_shapes
from clgemm_tuner.diagnostics.bringup.recheck import Recheck
from clgemm_tuner.diagnostics.checking.checks import CheckResult
from clgemm_tuner.diagnostics.report.facts import headline
from clgemm_tuner.model.cost import Calibration
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.errors import DeviceError, MachineError, TunerError, UsageError
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.model.survey import PROBING, Survey
from clgemm_tuner.model.trial import Trial
from clgemm_tuner.model.winner import Choice
from clgemm_tuner.model.workload import Shape
from clgemm_tuner.runtime.devices import AttachedDevice
from clgemm_tuner.runtime.timing import timing_name
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.history import forget_failures
from clgemm_tuner.store.journal import Journal
from clgemm_tuner.store.selection import Selection
from clgemm_tuner.store.validation import why_unusable
from clgemm_tuner.tuning.calibration import best_times, calibrations
from clgemm_tuner.tuning.executor import Executor
from clgemm_tuner.tuning.known_failures import KnownFailures
from clgemm_tuner.tuning.progress import Progress, clock_text
from clgemm_tuner.tuning.result import nothing_worked
from clgemm_tuner.tuning.scheduler import Scheduler
from clgemm_tuner.tuning.shape_target import ShapeTarget
from clgemm_tuner.tuning.shape_task import ShapeContext, ShapeTask
from clgemm_tuner.tuning.target import setting_of
from clgemm_tuner.tuning.winner_store import WinnerStore

# Shares of the budget.
_FOR_THE_COMPILER, _FOR_THE_PROBES, _WORTH_ANOTHER_ROUND = 0.6, 0.3, 0.02
_LEAST_FOR_THE_COMPILER_S = 10


@dataclass(frozen=True)
class BringUpSettings:
    routines: Sequence[LibraryRoutine]
    precisions: Sequence[int]  # if empty, all that the device can run
    workload: Sequence[Shape]
    budget_s: float
    ends_at: float  # on the monotonic clock, before the files are written
    fresh: bool = False
    seed: int = 0

    def covers(self, problem: Problem) -> bool:
        """Return whether the problem is in the workload, or of a chosen routine and precision."""
        names = [one.name for one in self.routines]
        is_chosen = Selection(routines=names, precisions=self.precisions).holds(problem)
        return is_chosen or any(one.problem == problem for one in self.workload)


@dataclass
class BringUpResult:
    survey: Survey
    tuned: list[Problem] = field(default_factory=list)
    failed: dict[Problem, TunerError] = field(default_factory=dict)
    unreached: list[Problem] = field(default_factory=list)
    stopped: dict[Problem, TunerError] = field(default_factory=dict)  # after they got an entry
    checked: list[Entry] = field(default_factory=list)  # again, once they were stored
    unchecked: list[Entry] = field(default_factory=list)
    withdrawn: list[Entry] = field(default_factory=list)
    failed_checks: list[CheckResult] = field(default_factory=list)
    calibrations: list[Calibration] = field(default_factory=list)
    trials: int = 0  # that were not in the journal
    interrupted: bool = False
    lost_device: DeviceError | None = None


class BringUp:
    def __init__(
        self,
        attached: AttachedDevice,
        database: DatabaseFolder,
        executor: Executor,
        settings: BringUpSettings,
        progress: Progress,
    ) -> None:
        self._attached, self._database, self._executor = attached, database, executor
        self._settings, self._progress = settings, progress
        self._store, self._recheck = WinnerStore(database, attached.device), Recheck(executor)
        limits = executor.resources.timeout_s, settings.fresh, settings.seed
        self._context = ShapeContext(executor, database.folder, self._store, *limits)
        self._context.on_trial, self._context.on_choice = self._on_trial, self._on_choice
        self._result = BringUpResult(Survey(attached.device))
        self._tuned: list[ShapeTask] = []
        self._tasks = self._context.tasks  # also for entries that are only checked
        self._stopped: dict[ShapeTask, TunerError] = {}
        self._trials = self._faults = 0

    def run(self) -> BringUpResult:
        try:
            survey = self._result.survey = self._probe()
            self._progress.say(headline(survey))
            if survey.compiler_works:
                self._tune(survey)
                self._calibrate()
        except KeyboardInterrupt:
            self._result.interrupted = True
            self._executor.restart()
        except MachineError:  # the disk may be full, so nothing more is written but the winners
            raise
        except DeviceError as error:
            self._result.lost_device = error
        finally:
            self._store.flush()
        return self._completed_result()

    def _probe(self) -> Survey:
        settings, setting = self._settings, setting_of(self._attached, PROBING)
        with contextlib.closing(Journal(self._database.folder, setting)) as journal:
            known = None if settings.fresh else journal.survey()
            prober = Prober(self._attached.device, self._executor, known)
            self._show("probing the compiler")
            seconds = max(settings.budget_s * _FOR_THE_COMPILER, _LEAST_FOR_THE_COMPILER_S)
            began = time.monotonic()
            prober.probe_compiler(seconds, settings.ends_at)
            self._recheck.note_worker_start(time.monotonic() - began)
            until = min(time.monotonic() + settings.budget_s * _FOR_THE_PROBES, settings.ends_at)
            for subject in prober.probe_the_rest(until):
                self._show(f"probing {subject}")
            journal.record_survey(prober.survey)
        return prober.survey

    def _tune(self, survey: Survey) -> None:
        settings, context = self._settings, self._context
        context.failures = self._earlier_failures(survey)
        context.withdraw_wrong_entries()
        limits = settings.ends_at, settings.budget_s
        policy = BringUpPolicy(*limits, survey, self._recheck, context.failures)
        precisions = settings.precisions or survey.precisions
        for shape, rank in ranked_shapes(survey, settings.routines, precisions, settings.workload):
            try:
                self._tuned.append(task := self._task_for(shape))
            except UsageError as error:
                self._result.failed[shape.problem] = error
                continue
            task.adopt_entry()
            policy.note_turn(task)
            policy.rare |= {task} if rank >= Rank.RARE else set()
        scheduler = Scheduler(self._tuned, self._executor, policy, context.clock)
        self._stopped, earlier = scheduler.failures, set(self._entries_to_check())
        scheduler.find_winners()
        self._check_entries(earlier.__contains__)  # while there is time to replace them
        while True:
            has_more, withdrawn = scheduler.improve(), len(self._store.withdrawn)
            self._check_entries()
            has_more |= len(self._store.withdrawn) > withdrawn
            left = policy.ends_at() - time.monotonic()
            if not has_more or left < max(settings.budget_s * _WORTH_ANOTHER_ROUND, 3):
                return

    def _calibrate(self) -> None:
        """Refine the calibration that was in use, with the trials of today's kernels."""
        self._show("calibrating the cost model")
        device, prior = self._attached.device, self._store.at_first
        warm = (one for one in self._tuned if not one.target.rotating_mib)
        times = best_times({one.target.problem: one.trials.values() for one in warm})
        for routine in self._settings.routines:
            self._result.calibrations += calibrations(routine, device, times, timing_name(), prior)
        if self._result.calibrations:
            self._database.store_calibrations(device, self._result.calibrations)

    def _earlier_failures(self, survey: Survey) -> KnownFailures:
        group = survey.limits.get("group")
        if self._settings.fresh:
            forget_failures(self._database.folder, self._attached.device, self._settings.covers)
        is_overstated = group and group.worked and not group.holds
        failures = KnownFailures(group.worked if group and is_overstated else math.inf)
        failures.recall(self._attached, self._database)
        return failures

    def _task_for(self, shape: Shape) -> ShapeTask:
        target = ShapeTarget.for_tuning(self._attached, shape, True, self._database)
        return ShapeTask(target, self._context)

    def _on_trial(self, task: ShapeTask, trial: Trial) -> None:
        self._result.trials += not trial.reused
        self._trials += 1
        self._faults += trial.status.is_fault
        entries = f"{sum(bool(one.winner) for one in self._tuned)}/{len(self._tuned)} entries"
        failed = f" ({self._faults:,} failed)" * bool(self._faults)
        self._show(f"{entries}, {self._trials:,} tried{failed}, {task.target.routine.name}")

    def _on_choice(self, task: ShapeTask, choice: Choice) -> None:
        """Withdraw an entry that has failed in the comparison, even if nothing replaces it."""
        own = self._store.own(task.target.problem)
        if own and (trial := choice.finalists.get(own.candidate)) and not trial.ok:
            self._context.withdraw(own)

    def _entries_to_check(self) -> list[Entry]:
        """Return the tuned problems' entries, and those that only another driver has checked."""
        device = self._attached.device
        kept = [x for x in self._database.own_entries(device) if x not in self._store.withdrawn]
        return [
            entry
            for problem, entry in {one.problem: one for one in reversed(kept)}.items()
            if problem in self._tasks
            or (entry.driver != device.driver and self._settings.covers(problem))
            if not entry.kernel and not why_unusable(device, entry)
        ]

    def _check_entries(self, is_due: Callable[[Entry], bool] = lambda _: True) -> None:
        self._store.flush()
        due = []
        for entry in filter(is_due, self._entries_to_check()):
            with contextlib.suppress(UsageError):
                task = self._tasks.get(entry.problem) or self._task_for(Shape(entry.problem))
                due.append((task.target, entry))
        for entry, failure, share in self._recheck.run(due, self._settings.ends_at):
            self._show(f"checking the stored entries, {share:.0%}")
            if failure:
                self._context.withdraw(entry)
                self._tasks[entry.problem].record(failure)

    def _completed_result(self) -> BringUpResult:
        result = self._result
        for task in self._tuned:
            problem, trials = task.target.problem, list(task.trials.values())
            has_only_failed = trials and not (task.winner or any(one.ok for one in trials))
            error = self._stopped.get(task) or (nothing_worked(trials) if has_only_failed else None)
            if task.winner:
                result.tuned.append(problem)
            elif not error:
                result.unreached.append(problem)
            if error:
                (result.stopped if task.winner else result.failed)[problem] = error
        for entry in self._entries_to_check() if result.survey.compiler_works else ():
            (result.checked if self._recheck.has_passed(entry) else result.unchecked).append(entry)
        result.failed_checks, result.withdrawn = self._recheck.failed, self._store.withdrawn
        return result

    def _show(self, text: str) -> None:
        def state(now: float) -> tuple[float, str]:
            budget_s, left = self._settings.budget_s, max(self._settings.ends_at - now, 0)
            return 1 - left / budget_s, f"{clock_text(left)} left, {text}"

        self._progress.show(state)
