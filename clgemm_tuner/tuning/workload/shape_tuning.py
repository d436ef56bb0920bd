"""One shape's trials and winner, over however many turns it gets."""

import contextlib
import functools
import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from clgemm_tuner.model.entry import Answer
from clgemm_tuner.model.trial import Candidate, Trial
from clgemm_tuner.store.journal import Effort, Journal
from clgemm_tuner.tuning.finals import Finals, shortlist
from clgemm_tuner.tuning.loop import Deadlines, explore
from clgemm_tuner.tuning.outcome import nothing_worked
from clgemm_tuner.tuning.referee import Terms
from clgemm_tuner.tuning.runners.journaled import Journaled
from clgemm_tuner.tuning.runners.site import Site
from clgemm_tuner.tuning.searches.given import Given
from clgemm_tuner.tuning.searches.search import Listings, Search, locate
from clgemm_tuner.tuning.workload.lineup import Lineup
from clgemm_tuner.tuning.workload.relay import Relay
from clgemm_tuner.tuning.workload.shape_judge import ShapeJudge, SpotChecks
from clgemm_tuner.tuning.workload.shape_subject import ShapeSubject
from clgemm_tuner.tuning.workload.shelf import Shelf

_VARIANT_IN_REACH = 1.3  # times the best, for a variant's space to be worth a search
_CANDIDATES_IN_A_TURN = 30
_CLOSE = 2.0


@dataclass(frozen=True)
class Setup:
    """What the shapes of a run share."""

    site: Site
    spot_checks: SpotChecks
    shelf: Shelf
    has_budget: bool
    fresh: bool
    seed: int
    least_timing_s: float = 0  # of a candidate, however short the time


class ShapeTuning:
    """Its methods raise TuningError or UsageError if the shape cannot be run."""

    def __init__(self, subject: ShapeSubject, setup: Setup) -> None:
        self.subject, self._setup = subject, setup
        self.trials: dict[Candidate, Trial] = {}
        self.winner: Trial | None = None
        self.finalists: dict[Candidate, Trial] = {}  # of its last finals
        self.was_tuned = subject.problem in setup.shelf.tuned_at_first
        self.before_ms: float | None = None  # none if that kernel failed
        self._losers: set[Candidate] = set()
        self._guided: Search | None = None

    @functools.cached_property
    def before(self) -> Answer:
        """What the runtime launched when the run began."""
        return self.subject.question.answer(self._setup.shelf.at_first)

    @property
    def leader(self) -> Trial | None:
        """The fastest of those that have lost no finals."""
        return next(iter(shortlist(self._field)), None)

    @property
    def is_open(self) -> bool:
        """Whether its finals are still to run, or to run again."""
        return not self.winner or bool(
            self.leader and self.leader.candidate != self.winner.candidate
        )

    def untried(self, only_likely: bool) -> list[Candidate]:
        """Of the pool, the likeliest first."""
        lineup = Lineup(self.subject, self._setup.shelf.sources()).selected(only_likely)
        return [one for one in lineup if one not in self.trials]

    def race(self, deadline: float) -> None:
        """Those of the pool that it has not tried, for as long as there is time."""
        setup, is_first = self._setup, not self.trials
        untried = self.untried(only_likely=setup.has_budget)
        if time.monotonic() >= deadline:
            del untried[int(is_first) :]
        if untried:
            with self._runner(deadline, len(untried)) as runner:
                if is_first and setup.has_budget:  # what an earlier run's search found
                    for trial in runner.recall(self._could_be_searched):
                        self._note(trial)
                self._explore(Given(untried), runner, deadline)

    def search(self, deadline: float) -> bool:
        """A turn of guided search. False if there is nothing left to try."""
        if self._is_pinned:
            return False
        count, self._guided = len(self.trials), self._guided or self._make_search()
        for trial in self.trials.values():
            if locate(self._guided.listings, trial.candidate) is not None:
                self._guided.tell(trial)
        with self._runner(deadline, _CANDIDATES_IN_A_TURN) as runner:
            self._explore(self._guided, runner, deadline)
        return len(self.trials) > count or time.monotonic() >= deadline

    def settle(self, deadline: float, is_hurried: bool) -> None:
        """Runs the finals, and keeps their winner. In a hurry, no new spot check is begun."""
        setup, subject, field = self._setup, self.subject, self._field
        if is_hurried:
            checked = [
                x for x in field if x.ok and setup.spot_checks.has_passed(subject, x.candidate)
            ]
            field = checked or field
        if not self._hold_finals(field, deadline):
            if not (is_hurried or self._find_one_that_works()):
                raise nothing_worked(list(self.trials.values()))
            self.settle(deadline, is_hurried=False)

    def _hold_finals(self, field: list[Trial], deadline: float) -> bool:
        """Whether they had a winner."""
        setup, subject = self._setup, self.subject
        judge = ShapeJudge(subject, setup.site, setup.spot_checks, self.trials)
        with self._runner(deadline, 1) as runner:

            def correct(trial: Trial) -> None:
                runner.record(trial)
                self._note(trial)

            verdict = Finals(judge, self._terms(deadline), correct).decide(field)
        if not verdict.winner:
            return False
        if (before := verdict.raced.get(self.before.candidate)) is not None:
            self.before_ms = before.time_ms if before.ok else None
        self.winner, self.finalists = verdict.winner, dict(verdict.raced)
        self.trials.setdefault(verdict.winner.candidate, verdict.winner)
        self._losers = (self._losers | verdict.raced.keys()) - {verdict.winner.candidate}
        setup.shelf.keep(subject.problem, verdict.winner)
        return True

    def _note(self, trial: Trial) -> None:
        self.trials[trial.candidate] = trial

    @property
    def _field(self) -> list[Trial]:
        return [one for one in self.trials.values() if one.candidate not in self._losers]

    @property
    def _is_pinned(self) -> bool:
        return self.subject.shape.selection.method == "index"

    def _find_one_that_works(self) -> bool:
        """In the rest of the pool, whatever the time. Variants that have not failed come first."""
        while rest := self.untried(only_likely=False):
            if self._try(self._least_blamed(rest)).ok:
                return True
        return False

    def _least_blamed(self, candidates: list[Candidate]) -> Candidate:
        failures = Counter(x.variant for x, trial in self.trials.items() if not trial.ok)
        return min(candidates, key=lambda one: failures[one.variant])

    def _try(self, candidate: Candidate) -> Trial:
        """Whatever the time."""
        with self._runner(time.monotonic() if self._setup.has_budget else math.inf, 1) as runner:
            (trial,) = explore(Given([candidate]), runner)
        self._note(trial)
        return trial

    def _could_be_searched(self, candidate: Candidate) -> bool:
        splits = self.subject.shape.selection.splits
        has_the_split = 0 in splits or candidate.parameters.get("split_k", splits[0]) in splits
        return not self._is_pinned and has_the_split and self.subject.fits(candidate)

    def _terms(self, deadline: float) -> Terms:
        """A file's selection may shut out a default, but never undoes an earlier tuning."""
        own, before = self._setup.shelf.own(self.subject.problem), self.before.candidate
        if own and self.subject.fits(own.candidate):
            # Machines drift, so a small gain can only be told side by side.
            is_close = self.before_ms and self.before_ms < self._best_ms * _CLOSE
            return Terms(own.candidate, before if is_close else None, deadline)
        selection = self.subject.shape.selection
        if before not in self.trials and (self._is_pinned or 0 not in selection.splits):
            return Terms(bystander=before, deadline=deadline)
        return Terms(before, deadline=deadline)

    def _make_search(self) -> Search:
        from clgemm_tuner.tuning.searches.guided import Guided  # SciPy is slow to import

        reach = self._best_ms * _VARIANT_IN_REACH
        names = {one.candidate.variant for one in self.trials.values() if one.time_ms <= reach}
        return Guided(self._listings(names), (), None, self._setup.seed)

    def _listings(self, names: Iterable[str]) -> Listings:
        subject, listings = self.subject, {}
        splits = subject.shape.selection.splits
        for name in sorted(names):
            space = subject.routine.variants[name].space(subject.device, subject.problem)
            if 0 not in splits and "split_k" in space.parameters:
                space = space.with_parameter("split_k", space.parameters["split_k"], splits)
            listings[name] = space.listing()
        return listings

    @property
    def _best_ms(self) -> float:
        return self.leader.time_ms if self.leader else math.inf

    def _explore(self, search: Search, runner: Journaled, deadline: float) -> None:
        for trial in explore(search, runner, lambda: Deadlines(deadline, deadline), self._best_ms):
            self._note(trial)

    @contextlib.contextmanager
    def _runner(self, deadline: float, candidates: int) -> Iterator[Journaled]:
        setup, subject = self._setup, self.subject
        seconds_each = (deadline - time.monotonic()) / candidates / 2
        make = functools.partial(Relay, subject.staging, seconds_each, setup.least_timing_s)
        relay = setup.site.runner(subject.request, make)
        runs = 1 if setup.has_budget else subject.shape.timing.timed
        effort = Effort(runs, setup.site.timeout_s)
        journal = Journal(setup.shelf.folder, subject.setting)
        with contextlib.closing(journal), setup.site.exclusive():
            yield Journaled(relay, journal, subject, effort, setup.fresh)
            relay.abandon()
