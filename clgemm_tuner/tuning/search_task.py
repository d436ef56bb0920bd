"""Tunes one problem by searching its parameter spaces, as `xgemm` and `tune_kernel` do."""

import contextlib
import functools
import math
from collections.abc import Callable
from dataclasses import replace

from clgemm_tuner.interop.trials import t4, trial_table
from clgemm_tuner.model.digest import digest
from clgemm_tuner.model.entry import OWN_STEPS, Answer
from clgemm_tuner.model.errors import NoEntryError
from clgemm_tuner.model.own_kernel import OwnKernel
from clgemm_tuner.model.steps import Deadline, Steps, Wait, run_steps
from clgemm_tuner.model.trial import Candidate, Trial
from clgemm_tuner.model.winner import Comparison, best_by_variant, comparison_seconds, shortlist
from clgemm_tuner.model.workload import Timing
from clgemm_tuner.store.candidates import likely_candidates
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.fallback import EntryLookup
from clgemm_tuner.tuning.device_groups import DeviceRun, run_on_each_kind
from clgemm_tuner.tuning.evaluator import Sampling, Validation
from clgemm_tuner.tuning.options import Options
from clgemm_tuner.tuning.priors import find_priors
from clgemm_tuner.tuning.progress import Progress
from clgemm_tuner.tuning.result import Result, Timed, nothing_worked
from clgemm_tuner.tuning.scheduler import Policy, Scheduler
from clgemm_tuner.tuning.scope import Scope
from clgemm_tuner.tuning.searches import make_search
from clgemm_tuner.tuning.searches.search import Search, locate
from clgemm_tuner.tuning.searches.widening import WideningSearch
from clgemm_tuner.tuning.target import Target
from clgemm_tuner.tuning.task import Task, TaskContext
from clgemm_tuner.tuning.winner_store import WinnerStore

_MOST_OTHER_WINNERS = 8  # with which a guided search starts
_FINAL_WORKERS = 4
_MOST_FINAL_SHARE = 1 / 3  # of a budget, for selecting the winner
# These times are in units of a usual build, so they follow the speed of the machine.
_LAST_TRIALS_BUILDS, _SET_UP_BUILDS, _WORKER_EXIT_BUILDS = 1.5, 1.5, 0.2
_SPOT_CHECKED = 2  # the search's best, and perhaps another that wins the comparison


class SearchPlan:
    """What a search will try: its spaces, and the candidates with which it starts."""

    def __init__(
        self, target: Target, options: Options, store: WinnerStore | None, stock: Candidate | None
    ) -> None:
        """`stock` is what runs without an entry: a library's own choice, or a user's default."""
        self.options, self._store, self._stock = options, store, stock
        self._lookup = None
        if store:
            values = target.cases[0].values
            self._lookup = EntryLookup(target.routine, target.device, target.problem, values)
        current = self.current()
        stored_variant = current.variant if current and current.match in OWN_STEPS else None
        self.scope = Scope(target, options.variant, options.set or {}, stored_variant)
        self._priors = find_priors(target, options, {**self.scope.listings, **self.scope.unlikely})
        self.initial = [*([current.candidate] if current else []), *self.scope.starts]
        if options.strategy == "guided" and store and self._lookup:
            likely = likely_candidates(self._lookup, store.sources())
            self.initial += [x for x in likely if x not in self.initial][:_MOST_OTHER_WINNERS]

    def current(self) -> Answer | None:
        """Return what runs this problem now."""
        if self._store and self._lookup:
            with contextlib.suppress(NoEntryError):
                return self._lookup.answer(self._store.sources())
        return Answer(self._stock, "default") if self._stock else None

    def search(self, initial: list[Candidate]) -> Search:
        options, scope = self.options, self.scope
        make = functools.partial(make_search, options, initial=initial, priors=self._priors)
        return WideningSearch(
            make, scope.listings, scope.unlikely, scope.unlikely_samples, options.trials
        )


class SearchTask(Task):
    """Takes a single turn, in which it keeps back enough of the budget to select the winner."""

    def __init__(
        self, target: Target, context: TaskContext, plan: SearchPlan, progress: Progress
    ) -> None:
        super().__init__(target, context, plan.options.runs)
        self._plan, self._progress = plan, progress
        self._spot_check_builds = functools.cache(target.spot_check_builds)
        self._leaders: list[Trial] = []
        self._path_name: str | None = None
        self._before: Answer | None = None
        self._was_cut_short = False
        self.strategy = self._resumed_search()

    def try_candidates(self, seconds: float) -> Steps[None]:
        options, deadline = self._plan.options, Deadline(self._clock.now() + seconds)
        sampling = Sampling(Timing(1, options.runs), seconds=options.timeout / 2, deadline=deadline)
        yield from self._explore(self.strategy, sampling, must_try_one=True)
        self._was_cut_short = self._clock.now() >= self._deadlines(deadline)[0]
        yield from self._finish(deadline)

    def finish_early(self) -> Steps[None]:
        """Select a winner among the trials so far. Raise KeyboardInterrupt if none has worked."""
        self._context.executor.cancel(keep_built=not self._leaders)  # a hang may hold them up
        while not self._leaders and self._running:
            yield Wait(list(self._running))
            self._collect()
        if not self._leaders:
            raise KeyboardInterrupt
        self._progress.say("Interrupted: checking the best so far. Ctrl-C again skips that.")
        self._was_cut_short = False
        yield from self._finish(Deadline(0))

    @property
    def records(self) -> list[Trial]:
        """The search's trials. A finalist's has its time or failure in the final comparison."""
        return [
            replace(self.finalists.get(candidate, trial), reused=trial.reused)
            for candidate, trial in self.trials.items()
        ]

    def result(self, interrupted: bool) -> Result:
        assert self.winner
        ranked = sorted(self.finalists.values(), key=lambda one: one.cost)
        finalists = {trial.candidate: self._timed(trial) for trial in ranked if trial.ok}
        # The variants are ranked by their times in the search, which all of them have.
        working = (self.trials[one.candidate] for one in self.records if one.ok)
        by_variant = best_by_variant(one for one in working if one.ok)
        return Result(
            best=finalists[self.winner.candidate],
            before=finalists.get(self._before.candidate) if self._before else None,
            space_size=self.strategy.space_size,
            device=self.target.device,
            problem=self.target.problem,
            finalists=list(finalists.values()),
            by_variant=list(map(self._timed, by_variant.values())),
            records=self.records,
            interrupted=interrupted,
        )

    def _finish(self, deadline: Deadline) -> Steps[None]:
        # Ending workers takes time on a GPU, so do it now, while the budget counts it.
        self._context.executor.restart(keep_workers=_FINAL_WORKERS)
        self._progress.stage("timing the best again")
        limits = Comparison(deadline=deadline, use_all_time=self._was_cut_short)
        choice = yield from self._select(list(self.trials.values()), limits)
        self.finalists = dict(choice.finalists)
        if not choice.winner:
            raise nothing_worked(self.records)

    def _resumed_search(self) -> Search:
        """Return the search. A guided one first retraces the path that it took in earlier runs."""
        plan, options = self._plan, self._plan.options
        if options.strategy != "guided":
            return plan.search(plan.initial)
        pins = sorted((name, str(value)) for name, value in (options.set or {}).items())
        self._path_name = digest(options.seed, options.variant, pins)
        with self._opened_journal() as journal:
            if options.fresh:
                journal.forget_path(self._path_name)
            path = journal.path_of(self._path_name)
        # Other searches' trials train the model for free, and their best may still win.
        own, listings = set(path), plan.scope.listings
        recalled = self._recall(lambda one: one not in own and locate(listings, one) is not None)
        search = plan.search([*path, *plan.initial, *(x.candidate for x in shortlist(recalled))])
        for trial in recalled:
            search.tell(trial)
        return search

    def _start(self, candidate: Candidate, sampling: Sampling) -> Trial | None:
        if self._path_name:
            with self._opened_journal() as journal:
                journal.extend_path(self._path_name, candidate)
        return super()._start(candidate, sampling)

    def _note(self, trial: Trial) -> None:
        super()._note(trial)
        self._leaders = shortlist([*self._leaders, trial])
        self._progress.count(trial)

    def _deadlines(self, deadline: float) -> tuple[float, float]:
        """Keep time back. The comparison uses what is left over, so the run still ends on time."""
        if deadline == math.inf or not self._leaders:
            return deadline, math.inf
        executor = self._context.executor
        workers = min(executor.jobs, _FINAL_WORKERS)
        builds = _SPOT_CHECKED * self._spot_check_builds(self._leaders[0].candidate) / workers
        builds += _SET_UP_BUILDS + _WORKER_EXIT_BUILDS * executor.jobs
        needed = comparison_seconds(self._leaders) + builds * executor.build_seconds
        cancel_at = deadline - min(needed, executor.resources.budget_s * _MOST_FINAL_SHARE)
        return cancel_at - _LAST_TRIALS_BUILDS * executor.build_seconds, cancel_at

    def _rivals(self) -> tuple[Candidate | None, Candidate | None]:
        self._before = before = self._plan.current()
        if before is None:
            return None, None
        # A pinned search may replace a default with a slower kernel, but never the user's entry.
        is_outside = locate(self._plan.scope.listings, before.candidate) is None
        is_excluded = self._plan.scope.pinned and is_outside and not _is_users_entry(before)
        if is_excluded or before.variant not in self.target.routine.variants:
            return None, before.candidate
        return before.candidate, None

    def _timed(self, trial: Trial) -> Timed:
        candidate, before, origin = trial.candidate, self._before, "search"
        if before and candidate == before.candidate and _is_users_entry(before):
            origin = "stored"
        elif candidate in self._plan.initial or candidate not in self.trials:
            origin = "start"
        return Timed(
            candidate.variant,
            candidate.parameters,
            trial.time_ms,
            self.target.rates(trial.time_ms),
            origin,
            trial.samples_ms,
            dict(trial.metrics),
        )


def run_search(
    target: Target,
    run: DeviceRun,
    title: str,
    show_progress: bool | None,
    store: WinnerStore | None = None,
    stock: Candidate | None = None,
    validate: Validation | None = None,
) -> Result:
    """Search, and return the result. After Ctrl-C it is marked `interrupted`, if there is one."""
    options, interrupted = run.options, False
    plan = SearchPlan(target, options, store, stock)
    length = plan.search(plan.initial).length
    with (
        run.executor(length, footprint=target.footprint, validate=validate) as executor,
        Progress(show_progress, target.rates) as progress,
    ):
        folder = DatabaseFolder(options.database).folder
        context = TaskContext(executor, folder, store, run.final_timeout_s, options.fresh)
        task = SearchTask(target, context, plan, progress)
        progress.say(f"Tuning {title} on {run.group}")
        progress.say(f"{options.strategy} search of {task.strategy.space_size:,} configurations")
        progress.expect(task.strategy.length, run.ends_at)
        scheduler = Scheduler([task], executor, Policy(run.ends_at), context.clock)
        try:
            scheduler.find_winners()
        except KeyboardInterrupt:
            interrupted = True
            run_steps(task.finish_early(), context.clock)
        if store:
            store.flush()
    if options.csv:
        trial_table.write(options.csv, task.records)
    if options.t4:
        t4.write(
            options.t4, task.records, target.objective, not isinstance(target.routine, OwnKernel)
        )
    if task in scheduler.failures:
        raise scheduler.failures[task]
    return task.result(interrupted)


def search_everywhere(
    options: Options, began: float, search: Callable[[DeviceRun], Result]
) -> Result:
    """Search on each kind of device that the options name, and return the best kind's result."""
    done = run_on_each_kind(options, began, search, lambda result: result.interrupted)
    first, *others = (result.unless_interrupted() for result in done.results)
    if done.interrupted:
        raise KeyboardInterrupt
    done.raise_failures()
    return replace(first, others=others)


def _is_users_entry(answer: Answer) -> bool:
    return answer.match == "exact" and answer.entry is not None and not answer.entry.shipped
