"""The tuning of one problem: it evaluates the candidates of a search, and selects a winner.

A task never blocks. It submits jobs to the executor, and yields to the scheduler while they run.
"""

import contextlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from clgemm_tuner.model.steps import Clock, Deadline, Steps, Wait, finished
from clgemm_tuner.model.trial import Candidate, CandidateFailure, Status, Trial
from clgemm_tuner.model.winner import Choice, Comparison, select_winner
from clgemm_tuner.runtime.timing import timing_name
from clgemm_tuner.store.journal import Effort, Journal
from clgemm_tuner.tuning.evaluator import Evaluator, Sampling
from clgemm_tuner.tuning.executor import Executor
from clgemm_tuner.tuning.searches.search import Search
from clgemm_tuner.tuning.spot_checks import SpotCheck, SpotChecks
from clgemm_tuner.tuning.target import Target
from clgemm_tuner.tuning.winner_store import WinnerStore

_CLEARLY_SLOW = 2.0  # times the best so far; such a candidate gets a single sample
_MOST_RECALLED = 300


@dataclass
class TaskContext:
    """What the tasks of one run share."""

    executor: Executor
    journal_folder: Path
    store: WinnerStore | None  # None if the winner is not to be stored
    final_timeout_s: float  # for the final comparison and the spot checks
    fresh: bool = False  # whether to ignore the journal's trials
    seed: int = 0
    clock: Clock = field(default_factory=Clock)

    def __post_init__(self) -> None:
        self.spot_checks = SpotChecks(self.executor, self.final_timeout_s)


class Task(ABC):
    """Tunes one problem. A turn raises TuningError or UsageError if that cannot be done."""

    def __init__(self, target: Target, context: TaskContext, runs: int) -> None:
        """A trial in the journal is reused if it has at least `runs` samples."""
        self.target, self._context, self._clock = target, context, context.clock
        self.trials: dict[Candidate, Trial] = {}
        self.winner: Trial | None = None
        self.finalists: dict[Candidate, Trial] = {}  # of the last comparison
        self.can_search = False  # whether a turn of `search` could find anything
        timeout_s = context.executor.resources.timeouts().least_s
        self._effort = Effort(runs, timeout_s, target.measures_power)
        self._journal: Journal | None = None
        self._running: dict[Future[Trial | None], Candidate] = {}
        self._best_ms = math.inf

    @abstractmethod
    def try_candidates(self, seconds: float) -> Steps[None]:
        """Take a turn at the candidates that are known, and select a winner."""

    def search(self, seconds: float) -> Steps[None]:
        """Take a turn at finding new candidates. It is called only while `can_search` is true."""
        yield from ()

    def distance(self, other: Self) -> float | None:
        """Return how unlike two problems are, in doublings, or None if they are unrelated."""
        return 0 if other is self else None

    # `select_winner` calls the next three methods.

    def compare(self, candidates: Sequence[Candidate], rules: Comparison) -> Future[list[Trial]]:
        requests = []
        for candidate in candidates:
            try:
                requests.append(self.target.request(candidate))
            except CandidateFailure as failure:
                return finished([failure.trial(candidate)])
        settings = self._best_ms, self.target.rotating_mib, self._context.final_timeout_s
        return self._context.executor.submit(Evaluator.compare, requests, rules, *settings)

    def spot_check(self, candidate: Candidate) -> Sequence[SpotCheck]:
        return self._context.spot_checks.start(self.target, candidate)

    def record(self, trial: Trial) -> None:
        self._write_to_journal(trial)

    @abstractmethod
    def _rivals(self) -> tuple[Candidate | None, Candidate | None]:
        """Return the incumbent and the baseline of a `Comparison`, as the database is now."""

    def _may_win(self, candidate: Candidate) -> bool:
        return True

    def _explore(self, search: Search, sampling: Sampling, must_try_one: bool) -> Steps[None]:
        """Evaluate the search's candidates until it ends, or until the sampling's deadline.

        With `must_try_one`, the first candidate is evaluated however late it is.
        """
        executor, self._running = self._context.executor, {}
        with self._opened_journal():
            while True:
                for trial in self._collect():
                    search.tell(trial)
                ask_until, cancel_at = self._deadlines(sampling.deadline)
                may_ask = must_try_one or self._clock.now() < ask_until
                has_room = not self._running or executor.free_slots > 0
                if may_ask and has_room and (asked := search.ask(1)):
                    own = self._for_next_trial(sampling, cancel_at, is_optional=not must_try_one)
                    must_try_one = False
                    if known := self._start(asked[0], own):
                        self._note(known)
                        search.tell(known)
                elif not self._running:
                    return
                elif self._clock.now() >= cancel_at:
                    executor.cancel()
                    return
                else:
                    yield Wait(list(self._running), cancel_at)

    def _deadlines(self, deadline: float) -> tuple[float, float]:
        """Return when to stop asking for candidates, and when to cancel all the executor's jobs."""
        return deadline, math.inf

    def _for_next_trial(self, sampling: Sampling, cancel_at: float, is_optional: bool) -> Sampling:
        """Return the sampling, which cuts a slow candidate short if its time is limited at all."""
        slow_ms = self._best_ms * _CLEARLY_SLOW if sampling.seconds < math.inf else math.inf
        deadline = Deadline(min(sampling.deadline, cancel_at))
        return replace(sampling, slow_ms=slow_ms, deadline=deadline, is_optional=is_optional)

    def _start(self, candidate: Candidate, sampling: Sampling) -> Trial | None:
        """Submit a candidate. If its result is known already, return that instead."""
        if trial := self._from_journal(candidate):
            return trial
        try:
            request = self.target.request(candidate)
        except CandidateFailure as failure:
            self._running[finished(failure.trial(candidate))] = candidate
            return None
        job = self._context.executor.submit(Evaluator.evaluate, request, sampling)
        self._running[job] = candidate
        return None

    def _collect(self) -> list[Trial]:
        """Record and return the trials that have finished."""
        trials = []
        for future in [one for one in self._running if one.done()]:
            del self._running[future]
            with contextlib.suppress(CancelledError):
                if trial := future.result():
                    self._write_to_journal(trial)
                    trials.append(self.target.scored(trial))
                    self._note(trials[-1])
        return trials

    def _note(self, trial: Trial) -> None:
        self.trials[trial.candidate] = trial
        self._best_ms = min(self._best_ms, trial.time_ms)

    def _select(self, trials: Sequence[Trial], limits: Comparison) -> Steps[Choice]:
        """Select a winner among the trials and the database's entry, and store it.

        `limits` says how long the comparison may take.
        """
        context, store, problem = self._context, self._context.store, self.target.problem
        while True:
            trials = [one for one in trials if self._may_win(one.candidate)]
            entry, (incumbent, baseline) = store and store.own(problem), self._rivals()
            candidates = [incumbent, *(one.candidate for one in trials if one.ok)]
            checked = (
                x for x in candidates if x and context.spot_checks.has_passed(self.target, x)
            )
            seconds = context.spot_checks.usual_seconds
            rules = replace(limits, incumbent=incumbent, baseline=baseline)
            rules = replace(rules, checked=frozenset(checked), check_seconds=seconds)
            choice = yield from select_winner(trials, rules, self, self._clock, self.target.scored)
            if choice.winner and not self._may_win(choice.winner.candidate):
                continue  # another task has just found it to be wrong
            # Another tuner may have stored a winner meanwhile, which must be beaten too.
            latest = store and store.own(problem)
            if not latest or latest == entry or latest.candidate in choice.finalists:
                break
        if choice.winner:
            self.winner, self.finalists = choice.winner, dict(choice.finalists)
            if store:
                facts = self.target.kernel_facts(choice.winner.candidate)
                store.keep(problem, choice.winner, timing_name(self.target.rotating_mib), facts)
        return choice

    def _write_to_journal(self, trial: Trial) -> None:
        with self._opened_journal() as journal:
            journal.record(trial, self.target.plan_key(trial.candidate), self._effort)

    def _from_journal(self, candidate: Candidate) -> Trial | None:
        if self._context.fresh:
            return None
        with self._opened_journal() as journal:
            trial = journal.find(candidate, self.target.plan_key(candidate), self._effort)
        if not trial or (trial.status is Status.WRONG and not self.target.reuses_wrong_trials):
            return None
        return self.target.scored(trial)

    def _recall(self, is_wanted: Callable[[Candidate], bool]) -> list[Trial]:
        """Return the journal's latest trials of this problem, from whichever search."""
        with self._opened_journal() as journal:
            wanted = filter(is_wanted, dict.fromkeys(journal.candidates(_MOST_RECALLED)))
            return list(filter(None, map(self._from_journal, wanted)))

    @contextlib.contextmanager
    def _opened_journal(self) -> Iterator[Journal]:
        """Open the journal, unless it is open. Thousands of tasks could not all keep it open."""
        if self._journal:
            yield self._journal
            return
        self._journal = Journal(self._context.journal_folder, self.target.setting)
        try:
            yield self._journal
        finally:
            self._journal.close()
            self._journal = None
