"""A bring-up from its probes to its last check."""

import contextlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from clgemm_tuner.bringup.alarm import cut_off
from clgemm_tuner.bringup.audit import Audit
from clgemm_tuner.bringup.campaign import Campaign
from clgemm_tuner.bringup.display import Display
from clgemm_tuner.bringup.hazards import Hazards, ShieldedSubject
from clgemm_tuner.bringup.surveyor import Surveyor
from clgemm_tuner.bringup.target_tuning import TargetTuning
from clgemm_tuner.bringup.targets import Rank, targets_of
from clgemm_tuner.checking.findings import Finding
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.errors import TunerError, UsageError
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.model.survey import PROBING, Survey
from clgemm_tuner.model.trial import Status, Trial
from clgemm_tuner.model.workload import Shape
from clgemm_tuner.runtime.devices import Attached
from clgemm_tuner.store.database import Database
from clgemm_tuner.store.journal import Journal
from clgemm_tuner.store.vetting import objection
from clgemm_tuner.tuning.subject import setting_of
from clgemm_tuner.tuning.workload.shape_judge import SpotChecks
from clgemm_tuner.tuning.workload.shape_tuning import Setup
from clgemm_tuner.tuning.workload.shelf import Shelf
from clgemm_tuner.tuning.workload.workshop import Workshop

# Shares of the budget.
_MOST_FOR_THE_PROBES, _MOST_FOR_THE_AUDIT, _WORTH_ANOTHER_ROUND = 0.3, 0.25, 0.02
_LEAST_TIMING_S = 0.05


@dataclass(frozen=True)
class Orders:
    routines: Sequence[LibraryRoutine]
    precisions: Sequence[int]  # none: all that the device can run
    workload: Sequence[Shape]
    budget_s: float
    ends_at: float  # of the work, on the monotonic clock
    fresh: bool
    seed: int


@dataclass
class Outcome:
    survey: Survey
    tuned: list[Problem] = field(default_factory=list)
    failed: dict[Problem, TunerError] = field(default_factory=dict)
    unreached: list[Problem] = field(default_factory=list)
    checked: list[Entry] = field(default_factory=list)
    unchecked: list[Entry] = field(default_factory=list)  # again, once they were stored
    withdrawn: list[Entry] = field(default_factory=list)  # by the audit
    findings: list[Finding] = field(default_factory=list)  # why
    trials: int = 0
    interrupted: bool = False


class BringUp:
    def __init__(
        self,
        attached: Attached,
        database: Database,
        workshop: Workshop,
        orders: Orders,
        display: Display,
    ) -> None:
        self._attached, self._database, self._workshop = attached, database, workshop
        self._orders, self._display = orders, display
        self._shelf, self._audit = Shelf(database, attached.device), Audit(workshop)
        checks = SpotChecks(workshop, workshop.timeout_s)
        self._setup = Setup(
            workshop, checks, self._shelf, True, orders.fresh, orders.seed, _LEAST_TIMING_S
        )
        self._outcome = Outcome(Survey(attached.device))
        self._tunings: dict[Problem, TargetTuning] = {}  # also of entries that are only checked
        self._campaign: Campaign | None = None

    def run(self) -> Outcome:
        try:
            survey = self._outcome.survey = self._survey()
            self._display.surveyed(survey)
            if survey.compiler_works:
                self._tune(survey)
        except KeyboardInterrupt:
            self._outcome.interrupted = True
            self._workshop.restart()
        finally:
            self._shelf.store()
        return self._completed()

    def _survey(self) -> Survey:
        orders, setting = self._orders, setting_of(self._attached, PROBING)
        with contextlib.closing(Journal(self._database.folder, setting)) as journal:
            if not orders.fresh and (known := journal.survey()) and known.is_whole:
                return known
            surveyor = Surveyor(self._attached.device, self._workshop)
            until = time.monotonic() + orders.budget_s * _MOST_FOR_THE_PROBES
            with self._workshop.lock.held(), cut_off(self._workshop, until):
                surveyor.run(self._display.probing)
            journal.record_survey(surveyor.survey)
        return surveyor.survey

    def _tune(self, survey: Survey) -> None:
        orders, self._hazards = self._orders, Hazards(survey)
        campaign = self._campaign = Campaign(
            self._setup, survey, orders.budget_s, self._tuning_ends_at
        )
        precisions = orders.precisions or survey.precisions
        for target in targets_of(survey, orders.routines, precisions, orders.workload):
            try:
                campaign.tunings.append(self._tuning_of(target.shape, target.rank))
            except UsageError as error:
                self._outcome.failed[target.shape.problem] = error
        for tuning in campaign.tunings:
            tuning.adopt()
        earlier = set(self._to_check())
        campaign.give_each_an_entry()
        self._check_the_stored(earlier.__contains__)  # while there is time to replace them
        while True:
            campaign.give_each_an_entry()
            has_more = campaign.improve()
            failures = len(self._audit.findings)
            self._check_the_stored()
            has_more |= len(self._audit.findings) > failures
            left = self._tuning_ends_at() - time.monotonic()
            if not has_more or left < max(orders.budget_s * _WORTH_ANOTHER_ROUND, 1):
                return

    def _tuning_of(self, shape: Shape, rank: Rank) -> TargetTuning:
        subject = ShieldedSubject.for_tuning(self._attached, shape)
        subject.hazards = self._hazards
        self._tunings[shape.problem] = TargetTuning(subject, self._setup, rank, self._noted)
        return self._tunings[shape.problem]

    def _tuning_ends_at(self) -> float:
        winners = [(x, one.winner.candidate) for x, one in self._tunings.items() if one.winner]
        most = self._orders.budget_s * _MOST_FOR_THE_AUDIT
        return self._orders.ends_at - min(self._audit.seconds_for(winners), most)

    def _noted(self, tuning: TargetTuning, trial: Trial) -> None:
        if trial.status is Status.WRONG:
            for other in self._tunings.values():
                if self._hazards.was_wrong(other.subject, trial.candidate):
                    other.unseat(trial.candidate)
        self._outcome.trials += not trial.reused
        assert self._campaign
        tunings = self._campaign.tunings
        entries = sum(bool(one.winner) for one in tunings)
        self._display.tuning(tuning.subject.problem, trial, entries, len(tunings))

    def _to_check(self) -> list[Entry]:
        """The targets' entries, and those that would be shipped on another driver's word."""
        device, names = self._attached.device, {one.name for one in self._orders.routines}
        return [
            entry
            for entry in self._database.own_entries(device)
            if entry.problem in self._tunings
            or (entry.driver != device.driver and entry.problem.routine in names)
            if not objection(device, entry)
        ]

    def _check_the_stored(self, is_due: Callable[[Entry], bool] = lambda _: True) -> None:
        def told(entry: Entry, finding: Finding | None, share: float) -> None:
            self._display.checking(share)
            if finding and finding.trial:
                self._outcome.withdrawn.append(entry)
                self._tunings[entry.problem].disqualify(finding.trial)

        self._shelf.store()
        with cut_off(self._workshop, self._orders.ends_at):
            for entry in (one for one in self._to_check() if one.problem not in self._tunings):
                with contextlib.suppress(UsageError):
                    self._tuning_of(Shape(entry.problem), Rank.RARE_SIZE)
            known = (
                one for one in self._to_check() if one.problem in self._tunings and is_due(one)
            )
            self._audit.run([(self._tunings[one.problem].subject, one) for one in known], told)

    def _completed(self) -> Outcome:
        outcome, campaign = self._outcome, self._campaign
        for tuning in campaign.tunings if campaign else ():
            problem = tuning.subject.problem
            if tuning.winner:
                outcome.tuned.append(problem)
            elif campaign and (error := campaign.why_not(tuning)):
                outcome.failed[problem] = error
            else:
                outcome.unreached.append(problem)
        for entry in self._to_check() if campaign else ():
            has_passed = self._audit.has_passed(entry.problem, entry.candidate)
            (outcome.checked if has_passed else outcome.unchecked).append(entry)
        outcome.findings = self._audit.findings
        return outcome
