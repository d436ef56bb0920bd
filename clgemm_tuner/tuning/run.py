"""One tuning run from end to end: the search, the finals, and keeping the winner."""

import contextlib
import functools
import math
import time
from dataclasses import replace

from clgemm_tuner.formats import t4, trial_table
from clgemm_tuner.model.digest import digest
from clgemm_tuner.model.entry import Answer
from clgemm_tuner.model.trial import Candidate, Trial
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.journal import Effort, Journal
from clgemm_tuner.tuning.budget import Budget, likely_trials
from clgemm_tuner.tuning.finals import Finals, shortlist
from clgemm_tuner.tuning.keeper import Keeper
from clgemm_tuner.tuning.loop import explore
from clgemm_tuner.tuning.options import USUAL_TIMEOUT_S
from clgemm_tuner.tuning.outcome import RunOutcome, is_own_exact
from clgemm_tuner.tuning.progress import Progress
from clgemm_tuner.tuning.referee import Terms
from clgemm_tuner.tuning.result import Result
from clgemm_tuner.tuning.runners.journaled import Journaled
from clgemm_tuner.tuning.runners.pool import Pool
from clgemm_tuner.tuning.runners.runner import Judge
from clgemm_tuner.tuning.runners.site import Needs, Site
from clgemm_tuner.tuning.runners.worker_judge import WorkerJudge
from clgemm_tuner.tuning.scope import Scope
from clgemm_tuner.tuning.searches.choice import make_search
from clgemm_tuner.tuning.searches.search import Search, locate
from clgemm_tuner.tuning.subject import Subject
from clgemm_tuner.tuning.tour import Visit


class Run:
    def __init__(self, subject: Subject, keeper: Keeper, visit: Visit) -> None:
        self._subject, self._keeper, self._fleet = subject, keeper, visit.fleet
        self._options = options = visit.options
        self._budget = Budget(subject, options.budget, visit.began)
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
            journal = Journal(DatabaseFolder(options.database).folder, subject.setting)
            stack.callback(journal.close)
            needs = self._needs()
            site = stack.enter_context(contextlib.closing(self._fleet.open(needs)))
            pool = site.runner(subject.request, functools.partial(Pool, options.runs))
            stack.callback(pool.abandon)
            effort = Effort(options.runs, needs.patience().least_s)
            runner = Journaled(pool, journal, subject, effort, options.fresh)
            progress = stack.enter_context(Progress(show_progress, subject.rates))
            search = self._search(runner)
            progress.say(f"Tuning {title} on {self._fleet}")
            progress.say(f"{options.strategy} search of {search.space_size:,} configurations")
            progress.expect(search.length, self._budget.ends_at)

            # A short timeout is for the search, and must not unseat the stored entry.
            judge = WorkerJudge(subject, site, max(options.timeout, USUAL_TIMEOUT_S))
            interrupted = cut_short = False
            while True:
                try:
                    if not interrupted:
                        cut_short = self._explore(search, runner, site, progress)
                    pool.abandon()
                    site.wind_down()  # now, while the budget counts it
                    progress.stage("timing the best again")
                    terms = Terms(
                        deadline=0 if interrupted else self._budget.ends_at, use_all_time=cut_short
                    )
                    outcome = self._finals(judge, runner, terms)
                    break
                except KeyboardInterrupt:
                    if not (interrupted or self._leaders):  # a hang may hold up the first batch
                        for _ in range(pool.keep_only_built()):
                            self._note(runner.collect(math.inf, math.inf))
                    if interrupted or not self._leaders:
                        raise
                    interrupted = True
                    progress.say("Interrupted: checking the best so far. Ctrl-C again skips that.")
        self._export(outcome.records)
        return outcome.result(search.space_size, interrupted)

    def _needs(self) -> Needs:
        options, budget, subject = self._options, self._budget, self._subject
        length = make_search(options, self._scope.listings, self._opening).length
        trials = likely_trials(budget.seconds, self._fleet.count, length)
        limits = (options.timeout, options.jobs, budget.seconds, subject.footprint, budget.ends_at)
        return Needs(trials, *limits, subject.vetting)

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

    def _explore(self, search: Search, runner: Journaled, site: Site, progress: Progress) -> bool:
        """Whether the budget ended the search."""
        deadlines = functools.partial(self._budget.of_the_search, site)
        for trial in explore(search, runner, lambda: deadlines(self._leaders)):
            self._note(trial)
            progress.count(trial)
        return time.monotonic() >= deadlines(self._leaders).to_ask

    def _note(self, trial: Trial | None) -> None:
        if trial:
            self._trials[trial.candidate] = trial
            self._leaders = shortlist([*self._leaders, trial])

    def _finals(self, judge: Judge, runner: Journaled, terms: Terms) -> RunOutcome:
        # One turn on the device, so that no other tuner's winner slips in unraced.
        with judge.exclusive():
            standing = self._keeper.standing()
            finals = Finals(judge, self._with_standing(terms, standing), runner.record)
            verdict = finals.decide([*self._trials.values()])
            if verdict.winner:
                self._keeper.keep(verdict.winner)
        return RunOutcome(self._subject, self._opening, self._trials, standing, verdict)

    def _with_standing(self, terms: Terms, standing: Answer | None) -> Terms:
        if standing is None:
            return terms
        if standing.variant not in self._subject.routine.variants:  # as a library's stock is not
            return replace(terms, bystander=standing.candidate)
        # A pin asks for that kernel rather than a default, but never undoes an earlier tuning.
        outside = locate(self._scope.listings, standing.candidate) is None
        if self._scope.pinned and outside and not is_own_exact(standing):
            return replace(terms, bystander=standing.candidate)
        return replace(terms, defender=standing.candidate)

    def _export(self, records: list[Trial]) -> None:
        if self._options.csv:
            trial_table.write(self._options.csv, records)
        if self._options.t4:
            t4.write(self._options.t4, records)
