"""One target's tuning: a working entry as soon as may be, and better ones in later turns."""

import functools
import itertools
import math
import random
import time
from collections.abc import Callable, Iterable

from clgemm_tuner.bringup.hazards import ShieldedSubject
from clgemm_tuner.bringup.targets import Rank
from clgemm_tuner.model.trial import Candidate, Status, Trial
from clgemm_tuner.tuning.finals import shortlist
from clgemm_tuner.tuning.moment import Moment
from clgemm_tuner.tuning.referee import Terms, beats, has_usual_rounds
from clgemm_tuner.tuning.searches.search import Listings, Search, locate
from clgemm_tuner.tuning.workload.shape_judge import ShapeJudge
from clgemm_tuner.tuning.workload.shape_tuning import Setup, ShapeTuning

_WORTH_THE_CHECKS = 0.98  # times the winner's time
_VARIANT_IN_REACH = 1.5
_MOST_STEPS = 12  # from a variant's best, with which a turn of search opens
_MOST_FAILURES = 40  # of a target with no entry
_FOR_CERTAIN = (Status.WRONG, Status.BUILD_ERROR)  # the machine can cause the other failures


class TargetTuning(ShapeTuning):
    subject: ShieldedSubject

    def __init__(
        self,
        subject: ShieldedSubject,
        setup: Setup,
        rank: Rank,
        noted: Callable[["TargetTuning", Trial], None],
    ) -> None:
        super().__init__(subject, setup)
        self.rank, self._noted, self._hazards = rank, noted, subject.hazards
        self.is_exhausted = False
        self._searches = 0

    @property
    def is_open(self) -> bool:
        leader, winner = self.leader, self.winner
        if not (leader and winner):
            return bool(leader)
        return leader.candidate != winner.candidate and _gains(leader, winner)

    @property
    def is_hopeless(self) -> bool:
        failures = sum(x.status.is_fault for x in self.trials.values())
        return not (self.winner or self.leader) and (
            self.is_exhausted or failures >= _MOST_FAILURES
        )

    def untried(self, only_likely: bool) -> list[Candidate]:
        return [
            one
            for one in super().untried(only_likely)
            if not (only_likely and self._hazards.is_shunned(self.subject, one.variant))
        ]

    def adopt(self) -> None:
        """The entry of an earlier run under this driver, which the audit will check again."""
        own = self._setup.shelf.own(self.subject.problem)
        is_current = own and own.driver == self.subject.device.driver and not self._setup.fresh
        if own and is_current and self.subject.fits(own.candidate):
            self.winner = Trial(own.candidate, Status.OK, (own.time_ms,), reused=True)

    def seek_a_leader(self, deadline: float) -> None:
        """First among the likely. If all of those fail, in the rest of the pool and the spaces."""
        if not self.trials:
            self.race(deadline)
            self._measure_the_default()
            if self.trials:
                return
        while not self.leader and (rest := self.untried(only_likely=False)):
            self._try(self._least_blamed(rest))
            if time.monotonic() >= deadline:
                return
        if not self.leader:
            self.is_exhausted = not self.search(deadline)

    def improve(self, deadline: float) -> None:
        """A turn at the likely of its pool, or of guided search once none of those is left."""
        if self.untried(only_likely=True):
            self.race(deadline)
            self._measure_the_default()
        else:
            self._guided = None  # a new one opens around the new best
            self.is_exhausted = not self.search(deadline)

    def screen(self, deadline: float) -> None:
        """Times the leaders beside the winner, since a lucky sample is not worth spot checks."""
        assert self.winner
        defender, setup = self.winner.candidate, self._setup
        rivals = [one.candidate for one in shortlist(self._field) if _gains(one, self.winner)]
        judge = ShapeJudge(self.subject, setup.site, setup.spot_checks, self.trials)
        enough = functools.partial(has_usual_rounds, Moment(deadline))
        raced = judge.race(list(dict.fromkeys([defender, *rivals])), enough)
        times = {one.candidate: one.samples_ms for one in raced if one.ok}
        if defender in times:
            beaten = {x for x in times if x != defender and not beats(times[x], times[defender])}
            self._losers |= beaten
            # Those behind them had no better times.
            if beaten == set(rivals) - {defender}:
                self._losers |= self.trials.keys() - {defender}

    def decide(self, deadline: float) -> None:
        """Runs the finals. A stored entry that fails them goes, even with none to follow it."""
        self._hold_finals(self._field, deadline)
        own = self._setup.shelf.own(self.subject.problem)
        if own and (trial := self.trials.get(own.candidate)) and not trial.ok:
            self.unseat(own.candidate)

    def disqualify(self, trial: Trial) -> None:
        """For a failure outside its own turns."""
        with self._runner(math.inf, 1) as runner:
            runner.record(trial)
        self._note(trial)
        self.unseat(trial.candidate)

    def unseat(self, candidate: Candidate) -> None:
        own = self._setup.shelf.own(self.subject.problem)
        if own and own.candidate == candidate:
            self._setup.shelf.withdraw(own)
        if self.winner and self.winner.candidate == candidate:
            self.winner, self._losers, self.is_exhausted = None, {candidate}, False

    def _measure_the_default(self) -> None:
        """For the report."""
        default = self.subject.default
        if default not in self.trials and not self._hazards.is_shunned(
            self.subject, default.variant
        ):
            self._try(default)

    def _note(self, trial: Trial) -> None:
        super()._note(trial)
        self._hazards.note(self.subject, trial)
        self._noted(self, trial)

    @property
    def _field(self) -> list[Trial]:
        was_wrong = self._hazards.was_wrong
        return [one for one in super()._field if not was_wrong(self.subject.problem, one.candidate)]

    def _least_blamed(self, candidates: list[Candidate]) -> Candidate:
        return min(candidates, key=lambda one: self._hazards.blame(self.subject, one.variant))

    def _terms(self, deadline: float) -> Terms:
        """Only an entry for this very problem defends its place."""
        entry = self._setup.shelf.own(self.subject.problem)
        entry = entry or (self.before.entry if self.before.match == "exact" else None)
        if not entry or not self.subject.fits(entry.candidate):
            return Terms(deadline=deadline)
        trial = self.trials.get(entry.candidate)
        is_out = trial and trial.status in _FOR_CERTAIN
        is_out = is_out or self._hazards.was_wrong(self.subject.problem, entry.candidate)
        return Terms(None if is_out else entry.candidate, deadline=deadline)

    def _make_search(self) -> Search:
        from clgemm_tuner.tuning.searches.guided import Guided  # SciPy is slow to import

        subject, self._searches = self.subject, self._searches + 1
        sound = sorted((x for x in self.trials.values() if x.ok), key=lambda x: -x.time_ms)
        bests = {one.candidate.variant: one for one in sound}
        names: Iterable[str] = [
            name
            for name, best in bests.items()
            if best.time_ms <= sound[-1].time_ms * _VARIANT_IN_REACH
            and not self._hazards.is_shunned(subject, name)
        ]
        if not self.winner:
            names = {one.variant for one in self.trials}
        listings, seed = self._listings(names), self._setup.seed + self._searches
        nearest = sorted((bests[x] for x in names if x in bests), key=lambda one: one.time_ms)
        steps = [self._steps_from(one.candidate, listings, seed) for one in nearest]
        opening = filter(None, itertools.chain.from_iterable(itertools.zip_longest(*steps)))
        return Guided(listings, opening, None, seed)

    def _steps_from(self, candidate: Candidate, listings: Listings, seed: int) -> list[Candidate]:
        if (index := locate(listings, candidate)) is None:
            return []
        listing = listings[candidate.variant]
        near = (
            Candidate.of(candidate.variant, listing.config(x)) for x in listing.steps_from(index)
        )
        untried = [one for one in near if one not in self.trials]
        return random.Random(seed).sample(untried, min(len(untried), _MOST_STEPS))


def _gains(trial: Trial, winner: Trial) -> bool:
    return trial.time_ms < winner.time_ms * _WORTH_THE_CHECKS
