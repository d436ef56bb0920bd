"""A bring-up from its probes to its last check."""

import contextlib
import time
from collections.abc import Callable

from clgemm_tuner.bringup.alarm import cut_off
from clgemm_tuner.bringup.audit import Audit
from clgemm_tuner.bringup.campaign import Campaign
from clgemm_tuner.bringup.display import Display
from clgemm_tuner.bringup.hazards import Hazards, ShieldedSubject
from clgemm_tuner.bringup.orders import Orders, Outcome
from clgemm_tuner.bringup.surveyor import Surveyor
from clgemm_tuner.bringup.target_tuning import TargetTuning
from clgemm_tuner.bringup.targets import Rank, targets_of
from clgemm_tuner.checking.findings import Finding
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.errors import DeviceError, UsageError
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.survey import PROBING, Survey
from clgemm_tuner.model.trial import Status, Trial
from clgemm_tuner.model.workload import Shape
from clgemm_tuner.runtime.devices import Attached
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.history import forget_failures, history_of
from clgemm_tuner.store.journal import Journal
from clgemm_tuner.store.vetting import is_known, objection
from clgemm_tuner.tuning.runners.site import Site
from clgemm_tuner.tuning.subject import setting_of
from clgemm_tuner.tuning.workload.shape_judge import SpotChecks
from clgemm_tuner.tuning.workload.shape_tuning import Setup
from clgemm_tuner.tuning.workload.shelf import Shelf

# Shares of the budget.
_FOR_THE_COMPILER, _FOR_THE_PROBES, _FOR_THE_AUDIT, _WORTH_ANOTHER_ROUND = 0.6, 0.3, 0.25, 0.02
_FOR_A_LATE_WINNER = 0.02  # to check one that the last turn brings
_LEAST_FOR_THE_COMPILER_S, _LEAST_TIMING_S, _FOR_A_REPRODUCER_S = 10, 0.05, 0.7


class BringUp:
    def __init__(
        self,
        attached: Attached,
        database: DatabaseFolder,
        site: Site,
        orders: Orders,
        display: Display,
    ) -> None:
        self._attached, self._database, self._site = attached, database, site
        self._orders, self._display = orders, display
        self._shelf, self._audit = Shelf(database, attached.device), Audit(site)
        checks = SpotChecks(site, site.timeout_s)
        self._setup = Setup(
            site, checks, self._shelf, True, orders.fresh, orders.seed, _LEAST_TIMING_S
        )
        self._outcome = Outcome(Survey(attached.device))
        self._tunings: dict[Problem, TargetTuning] = {}  # also of entries that are only checked
        self._campaign: Campaign | None = None

    def run(self) -> Outcome:
        try:
            survey = self._outcome.survey = self._survey()
            self._display.surveyed(survey)
            if survey.compiler_works:
                self._tune(self._plan(survey))
        except KeyboardInterrupt:
            self._outcome.interrupted = True
            self._site.restart()
        except DeviceError as error:
            self._outcome.lost_device = error
        finally:
            self._shelf.store()
        return self._completed(self._campaign) if self._campaign else self._outcome

    def _survey(self) -> Survey:
        orders, site, setting = (
            self._orders,
            self._site,
            setting_of(self._attached, PROBING),
        )
        with contextlib.closing(Journal(self._database.folder, setting)) as journal:
            known = None if orders.fresh else journal.survey()
            surveyor = Surveyor(self._attached.device, site, self._display.probing, known)
            with cut_off(site, orders.ends_at), site.exclusive():
                surveyor.compiler(
                    max(orders.budget_s * _FOR_THE_COMPILER, _LEAST_FOR_THE_COMPILER_S)
                )
            until = min(time.monotonic() + orders.budget_s * _FOR_THE_PROBES, orders.ends_at)
            with cut_off(site, until), site.exclusive():
                surveyor.the_rest()
            journal.record_survey(surveyor.survey)
        return surveyor.survey

    def _plan(self, survey: Survey) -> Campaign:
        orders, folder, device = self._orders, self._database.folder, self._attached.device
        if orders.fresh:
            forget_failures(folder, device, orders.covers)
        self._hazards = Hazards(survey)
        self._hazards.recall(self._attached, history_of(folder, device))
        self._withdraw_the_wrong()
        campaign = self._campaign = Campaign(self._setup, survey, orders.budget_s, self._ends_at)
        precisions = orders.precisions or survey.precisions
        for target in targets_of(survey, orders.routines, precisions, orders.workload):
            try:
                campaign.tunings.append(self._tuning_of(target.shape, target.rank))
                campaign.tunings[-1].adopt()
            except UsageError as error:
                self._outcome.failed[target.shape.problem] = error
        return campaign

    def _tune(self, campaign: Campaign) -> None:
        earlier = set(self._to_check())
        campaign.give_each_an_entry()
        self._check_the_stored(earlier.__contains__)  # while there is time to replace them
        while True:
            has_more, withdrawn = campaign.improve(), len(self._shelf.withdrawn)
            self._check_the_stored()
            has_more |= len(self._shelf.withdrawn) > withdrawn
            left = self._ends_at() - time.monotonic()
            if not has_more or left < max(self._orders.budget_s * _WORTH_ANOTHER_ROUND, 1):
                return

    def _tuning_of(self, shape: Shape, rank: Rank) -> TargetTuning:
        subject = ShieldedSubject.for_tuning(self._attached, shape)
        subject.hazards = self._hazards
        self._tunings[shape.problem] = TargetTuning(subject, self._setup, rank, self._noted)
        return self._tunings[shape.problem]

    def _ends_at(self) -> float:
        """Of the tuning, so that the audit and the reproducers have their time."""
        winners = [(x, one.winner.candidate) for x, one in self._tunings.items() if one.winner]
        budget_s, audit = self._orders.budget_s, self._audit
        for_a_late_winner = min(2 * audit.seconds_for_one, budget_s * _FOR_A_LATE_WINNER)
        owed = max(audit.seconds_for(winners), for_a_late_winner)
        owed += self._hazards.kinds * _FOR_A_REPRODUCER_S
        return self._orders.ends_at - min(owed, budget_s * _FOR_THE_AUDIT)

    def _noted(self, tuning: TargetTuning, trial: Trial) -> None:
        if trial.status is Status.WRONG:
            self._withdraw_the_wrong()
        self._outcome.trials += not trial.reused
        assert self._campaign
        tunings = self._campaign.tunings
        entries = sum(bool(one.winner) for one in tunings)
        self._display.tuning(tuning.subject.problem, trial, entries, len(tunings))

    def _withdraw_the_wrong(self) -> None:
        for entry in self._shelf.sources().entries:
            is_own = not entry.shipped and is_known(entry.problem)
            if is_own and self._hazards.was_wrong(entry.problem, entry.candidate):
                self._withdraw(entry)

    def _withdraw(self, entry: Entry) -> None:
        self._shelf.withdraw(entry)
        if tuning := self._tunings.get(entry.problem):
            tuning.unseat(entry.candidate)

    def _to_check(self) -> list[Entry]:
        """The targets' entries, and those that would be shipped on another driver's word."""
        device = self._attached.device
        sound = (x for x in self._database.own_entries(device) if x not in self._shelf.withdrawn)
        return [
            entry
            for problem, entry in {one.problem: one for one in reversed(list(sound))}.items()
            if problem in self._tunings
            or (entry.driver != device.driver and self._orders.covers(problem))
            if not objection(device, entry)
        ]

    def _check_the_stored(self, is_due: Callable[[Entry], bool] = lambda _: True) -> None:
        def told(entry: Entry, finding: Finding | None, share: float) -> None:
            self._display.checking(share)
            if finding and finding.trial:
                self._withdraw(entry)
                self._tunings[entry.problem].disqualify(finding.trial)

        self._shelf.store()
        with cut_off(self._site, self._orders.ends_at):
            due = list(filter(is_due, self._to_check()))
            for entry in (one for one in due if one.problem not in self._tunings):
                with contextlib.suppress(UsageError):
                    self._tuning_of(Shape(entry.problem), Rank.RARE_SIZE)
            known = (one for one in due if one.problem in self._tunings)
            self._audit.run([(self._tunings[one.problem].subject, one) for one in known], told)

    def _completed(self, campaign: Campaign) -> Outcome:
        outcome = self._outcome
        for tuning in campaign.tunings:
            problem, error = tuning.subject.problem, campaign.trouble_of(tuning)
            if tuning.winner:
                outcome.tuned.append(problem)
            elif not error:
                outcome.unreached.append(problem)
            if error:
                (outcome.stopped if tuning.winner else outcome.failed)[problem] = error
        for entry in self._to_check():
            has_passed = self._audit.has_passed(entry.problem, entry.candidate)
            (outcome.checked if has_passed else outcome.unchecked).append(entry)
        outcome.findings, outcome.withdrawn = self._audit.findings, self._shelf.withdrawn
        return outcome
