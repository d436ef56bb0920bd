"""One tuning run from end to end: the search, the finals, and keeping the winner."""

import contextlib
import math
import time
from dataclasses import replace

from clgemm_tuner.formats import t4, trial_table
from clgemm_tuner.model.entry import Answer
from clgemm_tuner.model.errors import TuningError
from clgemm_tuner.model.plan import digest
from clgemm_tuner.model.trial import Candidate, Trial
from clgemm_tuner.store.database import Database
from clgemm_tuner.store.journal import Effort, Journal
from clgemm_tuner.tuning.finals import Finals, Terms, Verdict, racing_seconds, shortlist
from clgemm_tuner.tuning.keeper import Keeper
from clgemm_tuner.tuning.loop import explore
from clgemm_tuner.tuning.options import Options
from clgemm_tuner.tuning.progress import Progress
from clgemm_tuner.tuning.result import Result, Timed, count_by_status
from clgemm_tuner.tuning.runners.crew import Crew, default_jobs
from clgemm_tuner.tuning.runners.device_lock import DeviceLock
from clgemm_tuner.tuning.runners.journaled import Journaled
from clgemm_tuner.tuning.runners.pool import Pool
from clgemm_tuner.tuning.runners.worker_judge import WorkerJudge
from clgemm_tuner.tuning.scope import Scope
from clgemm_tuner.tuning.searches.choice import make_search
from clgemm_tuner.tuning.searches.search import Search, locate
from clgemm_tuner.tuning.subject import Subject

_BUILDS_IN_THE_FINALS = 5  # the spot checks' kernels, and the finalists' from the driver's cache


class Run:
    """`began` is when the budget started, on the monotonic clock."""

    def __init__(self, subject: Subject, keeper: Keeper, options: Options, began: float) -> None:
        self._subject, self._keeper, self._options = subject, keeper, options
        self._ends_at = began + (options.budget or math.inf)
        self._effort = Effort(options.runs, options.timeout)
        self._scope = Scope(subject, options.variant, options.set or {})
        standing = keeper.standing()
        self._opening = [*([standing.candidate] if standing else []), *self._scope.starts]
        if options.strategy == "guided":
            self._opening += keeper.winners()
        self._trials: dict[Candidate, Trial] = {}
        self._leaders: list[Trial] = []

    def finish(self, title: str, show_progress: bool | None) -> Result:
        """After Ctrl-C, the result is marked `interrupted`; with nothing to show, it propagates."""
        subject, options = self._subject, self._options
        with contextlib.ExitStack() as stack:
            journal = Journal(Database(options.database).folder, subject.setting)
            stack.callback(journal.close)
            length = make_search(options, self._scope.listings, self._opening).length
            crew = Crew(subject, options.jobs or default_jobs(subject, length), options.timeout)
            stack.callback(crew.close)
            lock = DeviceLock(subject.attached)
            pool = Pool(subject, crew, lock, self._effort)
            stack.callback(pool.abandon)
            runner = Journaled(pool, journal, subject, self._effort, options.fresh)
            progress = stack.enter_context(Progress(show_progress, self._rates))
            search = self._search(runner)
            progress.say(f"Tuning {title} on {subject.device.name}")
            progress.say(f"{options.strategy} search of {search.space_size:,} configurations")
            progress.expect(search.length, self._ends_at)

            judge = WorkerJudge(subject, crew, lock, options.timeout)
            interrupted = cut_short = False
            while True:
                try:
                    if not interrupted:
                        cut_short = self._explore(search, runner, crew, progress)
                    pool.abandon()
                    progress.stage("timing the best again")
                    # One turn on the device, so that no other tuner's winner slips in unraced.
                    with judge.exclusive():
                        standing = self._keeper.standing()
                        terms = self._terms(standing, interrupted, cut_short)
                        verdict = Finals(judge, terms, runner.record).decide(
                            [*self._trials.values()]
                        )
                        if verdict.winner:
                            self._keeper.keep(verdict.winner)
                    break
                except KeyboardInterrupt:
                    if interrupted or not self._leaders:
                        raise
                    interrupted = True
                    progress.say("Interrupted: checking the best so far. Ctrl-C again skips that.")
        return self._result(search, standing, verdict, interrupted)

    def _search(self, runner: Journaled) -> Search:
        options, listings = self._options, self._scope.listings
        if options.strategy != "guided":
            return make_search(options, listings, self._opening)
        pins = sorted((name, str(value)) for name, value in (options.set or {}).items())
        path = runner.follow_path(digest(options.seed, options.variant, pins))
        # Other searches' trials teach the model for nothing, and their best may still win.
        own = set(path)
        recalled = runner.recall(lambda one: one not in own and locate(listings, one) is not None)
        best = [trial.candidate for trial in shortlist(recalled)]
        search = make_search(options, listings, [*path, *self._opening, *best])
        for trial in recalled:
            search.tell(trial)
        return search

    def _explore(self, search: Search, runner: Journaled, crew: Crew, progress: Progress) -> bool:
        """Whether the budget ended the search."""

        def deadline() -> float:
            finals = racing_seconds(self._leaders) + _BUILDS_IN_THE_FINALS * crew.build_seconds
            return self._ends_at - min(finals, (self._options.budget or 0) / 2)

        for trial in explore(search, runner, deadline):
            self._trials[trial.candidate] = trial
            self._leaders = shortlist([*self._leaders, trial])
            progress.count(trial)
        return bool(self._options.budget) and time.monotonic() >= deadline()

    def _terms(self, standing: Answer | None, interrupted: bool, cut_short: bool) -> Terms:
        terms = Terms(deadline=0 if interrupted else self._ends_at, use_all_time=cut_short)
        if standing is None:
            return terms
        # A pin asks for that kernel rather than a default, but never undoes an earlier tuning.
        if _is_own_exact(standing) or locate(self._scope.listings, standing.candidate) is not None:
            return replace(terms, defender=standing.candidate)
        role = "bystander" if self._scope.pinned else "defender"
        return replace(terms, **{role: standing.candidate})

    def _result(
        self, search: Search, standing: Answer | None, verdict: Verdict, interrupted: bool
    ) -> Result:
        records = [
            replace(verdict.raced.get(candidate, trial), reused=trial.reused)
            for candidate, trial in self._trials.items()
        ]
        if self._options.csv:
            trial_table.write(self._options.csv, records)
        if self._options.t4:
            t4.write(self._options.t4, records)
        if verdict.winner is None:
            raise _nothing_worked(records)

        def timed(trial: Trial) -> Timed:
            candidate, origin = trial.candidate, "search"
            if standing and candidate == standing.candidate and _is_own_exact(standing):
                origin = "stored"
            elif candidate in self._opening or candidate not in self._trials:
                origin = "start"
            rates = self._rates(trial.time_ms)
            return Timed(candidate.variant, candidate.parameters, trial.time_ms, rates, origin)

        finishers = {one: timed(trial) for one, trial in verdict.raced.items() if trial.ok}
        return Result(
            best=finishers[verdict.winner.candidate],
            before=finishers.get(standing.candidate) if standing else None,
            space_size=search.space_size,
            device=self._subject.device,
            problem=self._subject.problem,
            finalists=sorted(finishers.values(), key=lambda one: one.time_ms),
            records=records,
            interrupted=interrupted,
        )

    def _rates(self, time_ms: float) -> dict[str, float]:
        return self._subject.routine.rates(self._subject.problem, time_ms)


def _is_own_exact(answer: Answer) -> bool:
    return answer.match == "exact" and answer.entry is not None and not answer.entry.shipped


def _nothing_worked(trials: list[Trial]) -> TuningError:
    counts = ", ".join(f"{count} {status}" for status, count in count_by_status(trials).items())
    mend = "mend what the log shows"
    if any(trial.reused for trial in trials):
        mend += ", and pass --fresh to try the journal's failures again"
    first = trials[0]
    return TuningError(
        f"no candidate worked ({counts}); {mend}", f"{first.candidate}:\n{first.log}"
    )
