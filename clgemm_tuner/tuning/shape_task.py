"""Tunes one of many shapes, in as many turns as it gets. `workload` and `bringup` use this."""

import functools
import itertools
import math
import random
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Self

from clgemm_tuner.interop.trials.recording import Recording
from clgemm_tuner.model.entry import Answer, Entry
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.steps import Deadline, Steps, finished
from clgemm_tuner.model.trial import Candidate, Status, Trial
from clgemm_tuner.model.unlikely import few_of, is_small_enough
from clgemm_tuner.model.winner import LEAST_GAIN, Choice, Comparison, best_by_variant
from clgemm_tuner.store.related_trials import RelatedTrials
from clgemm_tuner.store.validation import is_known
from clgemm_tuner.tuning.evaluator import Sampling
from clgemm_tuner.tuning.known_failures import KnownFailures
from clgemm_tuner.tuning.priors import journal_priors
from clgemm_tuner.tuning.result import nothing_worked
from clgemm_tuner.tuning.searches.search import Listings, ListSearch, Search, locate
from clgemm_tuner.tuning.shape_target import ShapeTarget
from clgemm_tuner.tuning.solutions import selected_solutions
from clgemm_tuner.tuning.task import Task, TaskContext
from clgemm_tuner.tuning.winner_store import WinnerStore

_FOR_THE_TRIALS = 0.7  # of a turn; the rest is for selecting the winner
_LEAST_TIMING_S = 0.01  # for a candidate, however short the turn
_LEAST_COMPARISON_S = 0.2  # if the turn had room for that, though its trials have overrun
_TRIALS_IN_A_SEARCH = 30  # that one turn can be expected to have
_VARIANT_IN_REACH = 1.5  # times the best, for a variant's space to be worth searching
_MOST_NEIGHBOURS = 12  # of a variant's best configuration, with which a search starts
_MOST_PRIOR_TRIALS = 100  # of each other shape, since every turn of search reads them again
_MOST_FAILURES = 40  # before a shape with no winner is given up
_MOST_BASELINE_RATIO = 2.0  # times the best, for the earlier kernel to be compared again


@dataclass
class ShapeContext(TaskContext):
    """What the shapes of one run share. `on_trial` and `on_choice` let the run follow them."""

    store: WinnerStore
    failures: KnownFailures = field(default_factory=KnownFailures)
    # For a routine and one of its unlikely variants, the one problem on which that is tried.
    unlikely_tried_on: dict[tuple[str, str], Problem] = field(default_factory=dict)
    on_trial: Callable[["ShapeTask", Trial], None] = lambda _task, _trial: None
    on_choice: Callable[["ShapeTask", Choice], None] = lambda _task, _choice: None
    tasks: dict[Problem, "ShapeTask"] = field(default_factory=dict)
    _related: dict[str, RelatedTrials] = field(default_factory=dict)  # by the routine's name

    def priors(self, target: ShapeTarget, listings: Listings) -> list[Recording]:
        """Return the journal's trials of the nearest other shapes and devices."""
        if self.fresh:
            return []
        name = target.problem.routine
        related = self._related.setdefault(name, RelatedTrials(self.journal_folder, name))
        return journal_priors(related, target, listings, _MOST_PRIOR_TRIALS)

    def withdraw(self, entry: Entry) -> None:
        """Remove an entry that has failed, and let its task look for another winner."""
        self.store.withdraw(entry)
        if task := self.tasks.get(entry.problem):
            task.drop_winner(entry.candidate)

    def withdraw_wrong_entries(self) -> None:
        """Remove the user's entries whose kernel has given a wrong result at any size."""
        for entry in self.store.sources().entries:
            is_own = not entry.shipped and is_known(entry.problem)
            if is_own and self.failures.was_wrong(entry.problem, entry.candidate):
                self.withdraw(entry)


class ShapeTask(Task):
    target: ShapeTarget
    _context: ShapeContext

    def __init__(self, target: ShapeTarget, context: ShapeContext) -> None:
        self._has_budget = context.executor.resources.budget_s < math.inf
        super().__init__(target, context, 1 if self._has_budget else target.shape.timing.timed)
        self._store, self._failures = context.store, context.failures
        self._selection = target.shape.selection
        self.can_search = self._has_budget and self._selection.method != "index"
        self.was_tuned = target.problem in self._store.tuned_at_first
        self.before_ms: float | None = None  # the time of `before`, unless that kernel failed
        self._losers: set[Candidate] = set()  # of final comparisons
        self._searches = 0
        context.tasks[target.problem] = self

    @functools.cached_property
    def before(self) -> Answer:
        """What the runtime launched when the run began."""
        return self.target.lookup.answer(self._store.at_first)

    def try_candidates(self, seconds: float) -> Steps[None]:
        ends_at = self._clock.now() + seconds
        if not self.trials and self._has_budget:  # what an earlier run's search has found
            for trial in self._recall(self._could_be_searched):
                self._note(trial)
        if untried := self._untried(only_likely=self._has_budget):
            sampling, has_nothing = self._sampling(seconds, len(untried)), not self.winner
            yield from self._explore(ListSearch(untried), sampling, has_nothing and not self.trials)
        yield from self._select_if_due(ends_at, seconds)
        while not self.winner:
            yield from self._try_another(ends_at)
            yield from self._select_if_due(ends_at, seconds)
            if self._clock.now() >= ends_at:
                break

    def search(self, seconds: float) -> Steps[None]:
        ends_at = self._clock.now() + seconds
        yield from self._search(seconds, None)
        yield from self._select_if_due(ends_at, seconds)

    def distance(self, other: Self) -> float | None:
        target, routine = self.target, other.target.routine
        is_related = routine is target.routine
        return routine.distance(target.problem, other.target.problem) if is_related else None

    def adopt_entry(self) -> None:
        """Take as the winner an entry that an earlier run has stored under this driver."""
        own = self._store.own(self.target.problem)
        is_current = own and own.driver == self.target.device.driver and not self._context.fresh
        if own and is_current and self.target.fits(own.candidate):
            self.winner = Trial(own.candidate, Status.OK, (own.time_ms,), reused=True)

    def drop_winner(self, candidate: Candidate) -> None:
        """Start again without this candidate if it is the winner, since it has failed elsewhere."""
        if self.winner and self.winner.candidate == candidate:
            self.winner, self._losers = None, {candidate}

    def compare(self, candidates: Sequence[Candidate], rules: Comparison) -> Future[list[Trial]]:
        trial = self.trials.get(candidates[0])
        if len(candidates) == 1 and trial and trial.ok and not trial.reused:
            return finished([trial])  # it has just been checked and timed, and has no rival
        return super().compare(candidates, rules)

    def record(self, trial: Trial) -> None:
        super().record(trial)
        self._note(trial)

    def _start(self, candidate: Candidate, sampling: Sampling) -> Trial | None:
        if reason := self._failures.reason_to_skip(self.target, candidate):
            return Trial(candidate, Status.REJECTED, log=reason)
        return super()._start(candidate, sampling)

    def _note(self, trial: Trial) -> None:
        self._failures.note(self.target, trial)
        super()._note(trial)
        if not trial.ok:  # it may have been the best
            self._best_ms = min((one.time_ms for one in self.trials.values()), default=math.inf)
        if trial.status is Status.WRONG:
            self._context.withdraw_wrong_entries()
        self._context.on_trial(self, trial)

    def _sampling(self, seconds: float, candidates: int) -> Sampling:
        """Return how to time so many candidates in a turn. With no budget, each gets every call."""
        timing = self.target.shape.timing
        if not self._has_budget:
            return Sampling(timing)
        seconds *= _FOR_THE_TRIALS
        each, deadline = seconds / candidates / 2, Deadline(self._clock.now() + seconds)
        return Sampling(timing, seconds=each, deadline=deadline, least_seconds=_LEAST_TIMING_S)

    def _untried(self, only_likely: bool) -> list[Candidate]:
        """Return the known candidates that have no trial yet, the likeliest first."""
        target, failures = self.target, self._failures
        known = selected_solutions(
            target.lookup, self._store.sources(), self._selection, only_likely
        )
        return [
            one
            for one in dict.fromkeys(known + self._unlikely())
            if one not in self.trials
            and not (only_likely and failures.hangs_often(target, one.variant))
        ]

    def _unlikely(self) -> list[Candidate]:
        """Return a few of each unlikely variant: on one shape, or on all once it has won there."""
        target, few = self.target, list[Candidate]()
        routine, device, problem = target.routine, target.device, target.problem
        if self._selection.method != "all" or 0 not in self._selection.splits:
            return few
        for name, variant in routine.variants.items():
            if variant.suits(device, problem) or not is_small_enough(routine, device, problem):
                continue
            first = self._context.unlikely_tried_on.get((routine.name, name), problem)
            won = None if first == problem else self._store.own(first)
            if first == problem or (won and won.candidate.variant == name):
                starts = self.target.routine.starting_configs(variant, device, problem)
                if starts := [one for one in starts if target.fits(Candidate.of(name, one))]:
                    self._context.unlikely_tried_on.setdefault((routine.name, name), problem)
                    few += few_of(name, starts)
        return few

    def _try_another(self, ends_at: float) -> Steps[None]:
        """Look for any candidate that works. Raise TuningError if there is no hope of one."""
        target, seconds = self.target, ends_at - self._clock.now()
        failures = sum(trial.status.is_fault for trial in self.trials.values())
        if failures < _MOST_FAILURES and (rest := self._untried(only_likely=False)):
            best = min(rest, key=lambda one: self._failures.failure_rate(target, one.variant))
            yield from self._explore(
                ListSearch([best]), self._sampling(seconds, 1), must_try_one=True
            )
        elif failures < _MOST_FAILURES and self.can_search:
            yield from self._search(seconds, most=self._context.executor.jobs)
        else:
            raise nothing_worked(list(self.trials.values()))

    def _select_if_due(self, ends_at: float, turn_s: float) -> Steps[None]:
        """Select a winner if there is none yet, or if a trial looks faster than it."""
        target, context, now = self.target, self._context, self._clock.now()
        trials = [
            trial
            for one, trial in self.trials.items()
            if one not in self._losers and self._may_win(one)
        ]
        if context.executor.resources.ends_at - now < 2 * context.spot_checks.usual_seconds:
            # There is no time for new spot checks.
            passed = [x for x in trials if context.spot_checks.has_passed(target, x.candidate)]
            trials = passed if self.winner or any(one.ok for one in passed) else trials
        winner = self.winner
        to_beat = winner.time_ms * (1 - LEAST_GAIN) if winner else math.inf
        if not any(
            x.time_ms < to_beat for x in trials if not winner or x.candidate != winner.candidate
        ):
            return
        least_s = min(turn_s * (1 - _FOR_THE_TRIALS), _LEAST_COMPARISON_S)
        limits = Comparison(deadline=Deadline(ends_at), least_seconds=least_s)
        choice = yield from self._select(trials, limits)
        if (before := choice.finalists.get(self.before.candidate)) is not None:
            self.before_ms = before.time_ms if before.ok else None
        if choice.winner:
            self.trials.setdefault(choice.winner.candidate, choice.winner)
            # One that was faster, but not beyond the noise, gets another chance in a later turn.
            to_beat = choice.winner.time_ms * (1 - LEAST_GAIN)
            self._losers |= {x for x, trial in choice.finalists.items() if trial.time_ms >= to_beat}
            self._losers.discard(choice.winner.candidate)
        context.on_choice(self, choice)

    def _rivals(self) -> tuple[Candidate | None, Candidate | None]:
        target, before = self.target, self.before.candidate
        entry = self._store.own(target.problem)
        entry = entry or (self.before.entry if self.before.match == "exact" else None)
        # A timeout or a crash in the search does not cost an entry for this problem its place.
        is_sound = (
            entry and target.fits(entry.candidate) and not self._surely_fails(entry.candidate)
        )
        if entry and is_sound and not entry.shipped:
            # Machines drift, so a small gain over `before` shows only side by side.
            is_close = self.before_ms and self.before_ms < self._best_ms * _MOST_BASELINE_RATIO
            return entry.candidate, before if is_close else None
        trial = self.trials.get(before)
        has_failed = (trial and not trial.ok) or self._failures.reason_to_skip(target, before)
        if has_failed and not is_sound:
            return None, None
        # A file's choice of solutions or splits may replace a default with a slower kernel.
        if not trial and (self._selection.method == "index" or 0 not in self._selection.splits):
            return None, before
        return before, None

    def _may_win(self, candidate: Candidate) -> bool:
        return not self._failures.was_wrong(self.target.problem, candidate)

    def _surely_fails(self, candidate: Candidate) -> bool:
        trial = self.trials.get(candidate)
        does_not_build = trial is not None and trial.status is Status.BUILD_ERROR
        return does_not_build or not self._may_win(candidate)

    def _could_be_searched(self, candidate: Candidate) -> bool:
        splits = self._selection.splits
        has_the_split = 0 in splits or candidate.parameters.get("split_k", splits[0]) in splits
        return self._selection.method != "index" and has_the_split and self.target.fits(candidate)

    def _search(self, seconds: float, most: int | None) -> Steps[None]:
        def trials_inside() -> list[Trial]:
            return [x for one, x in self.trials.items() if locate(search.listings, one) is not None]

        sampling, search = self._sampling(seconds, _TRIALS_IN_A_SEARCH), self._new_search(most)
        for trial in trials_inside():
            search.tell(trial)
        yield from self._explore(search, sampling, must_try_one=not self.winner)
        self.can_search = len(trials_inside()) < search.space_size

    def _new_search(self, most: int | None) -> Search:
        """Return a guided search of the promising variants, which starts around their best."""
        from clgemm_tuner.tuning.searches.guided import GuidedSearch  # SciPy is slow to import

        self._searches += 1
        seed, bests = self._context.seed + self._searches, best_by_variant(self.trials.values())
        if self.winner:
            bests.setdefault(self.winner.candidate.variant, self.winner)
            reach = min(one.time_ms for one in bests.values()) * _VARIANT_IN_REACH
            hangs_often = functools.partial(self._failures.hangs_often, self.target)
            bests = {
                x: one for x, one in bests.items() if one.time_ms <= reach and not hangs_often(x)
            }
        listings = self._listings(sorted(bests))
        near = [self._neighbours(x.candidate, listings, seed) for x in bests.values() if x.ok]
        initial = filter(None, itertools.chain.from_iterable(itertools.zip_longest(*near)))
        return GuidedSearch(
            listings, initial, most, seed, self._context.priors(self.target, listings)
        )

    def _listings(self, variants: Sequence[str]) -> Listings:
        target, splits, listings = self.target, self._selection.splits, {}
        for name in variants:
            space = target.routine.space(
                target.routine.variants[name], target.device, target.problem
            )
            if 0 not in splits and "split_k" in space.parameters:
                space = space.with_parameter("split_k", space.parameters["split_k"], splits)
            listings[name] = space.listing()
        return listings

    def _neighbours(self, candidate: Candidate, listings: Listings, seed: int) -> list[Candidate]:
        """Return some untried configurations that are one step from the candidate's."""
        if (index := locate(listings, candidate)) is None:
            return []
        name, listing = candidate.variant, listings[candidate.variant]
        near = (Candidate.of(name, listing.config(one)) for one in listing.steps_from(index))
        untried = [one for one in near if one not in self.trials]
        return random.Random(seed).sample(untried, min(len(untried), _MOST_NEIGHBOURS))
