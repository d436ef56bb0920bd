"""`check` from end to end, but for its files."""

from dataclasses import dataclass, field

from clgemm_tuner import catalog
from clgemm_tuner.checking.brief import Brief
from clgemm_tuner.checking.duties import (
    Duty,
    WarySubject,
    answers_to_awkward_calls,
    duties_of,
    without_repeats,
)
from clgemm_tuner.checking.findings import Finding, carry_out, failed, try_the_compiler
from clgemm_tuner.checking.speed import Speed, speed_of
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.errors import TuningError, UsageError
from clgemm_tuner.model.fault import Failure
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Candidate, CandidateFailure
from clgemm_tuner.model.workload import Shape
from clgemm_tuner.runtime.devices import Attached
from clgemm_tuner.store.kinship import Sources
from clgemm_tuner.store.vetting import objection
from clgemm_tuner.tuning.progress import Progress
from clgemm_tuner.tuning.runners.workshop import Workshop


@dataclass
class Results:
    findings: list[Finding] = field(default_factory=list)
    speeds: dict[Entry, Speed] = field(default_factory=dict)
    skipped: list[tuple[Problem, str]] = field(default_factory=list)  # with the reason

    @property
    def failures(self) -> list[Failure]:
        return [one.failure for one in self.findings if one.failure]

    @property
    def slower(self) -> list[Speed]:
        return [one for one in self.speeds.values() if one.is_slower]


@dataclass(frozen=True)
class _WholeCall:
    """A kernel at its own size, which may be large."""

    subject: WarySubject
    candidate: Candidate
    entry: Entry | None


class Inspection:
    def __init__(
        self, attached: Attached, sources: Sources, workshop: Workshop, progress: Progress
    ) -> None:
        self._attached, self._sources = attached, sources
        self._workshop, self._progress = workshop, progress
        self._results = Results()

    def run(self, brief: Brief, with_speed: bool) -> Results:
        results = self._results
        if (compiler := try_the_compiler(self._workshop)).trial:
            return Results([compiler])
        whole_calls = self._whole_calls(brief)
        duties = [duty for problem in brief.usual for duty in self._answers(problem)]
        duties += [x for one in whole_calls for x in duties_of(one.subject, one.candidate)]
        duties = list(without_repeats(duties))
        count = len(duties) + len(whole_calls)
        for finding in carry_out(self._workshop, duties):
            self._note(finding, count)
        self._workshop.crew.dismiss(keep=0)
        for call in whole_calls:
            with self._workshop.lock.held():
                self._note(self._at_its_own_size(call, with_speed), count)
        self._time_the_slower_again(whole_calls)
        return results

    def _time_the_slower_again(self, calls: list[_WholeCall]) -> None:
        """Later and in a new process, since a busy neighbour or unlucky memory may be the cause."""
        self._workshop.restart()
        for call in calls:
            if call.entry in [one.entry for one in self._results.slower]:
                with self._workshop.lock.held():
                    finding = self._at_its_own_size(call, with_speed=True)
                self._results.findings += [finding] if finding.trial else []

    def _answers(self, problem: Problem) -> list[Duty]:
        device = self._attached.device
        try:
            catalog.routine(problem.routine).require(device, problem)
            return list(answers_to_awkward_calls(device, problem, self._sources))
        except UsageError as error:
            self._results.skipped.append((problem, str(error)))
            return []

    def _whole_calls(self, brief: Brief) -> list[_WholeCall]:
        calls = []
        for entry in brief.entries:
            try:
                if reason := objection(self._attached.device, entry):
                    raise UsageError(f"the runtime passes it over, since {reason}")
                subject = WarySubject.for_tuning(self._attached, Shape(entry.problem))
                calls.append(_WholeCall(subject, entry.candidate, entry))
            except UsageError as error:
                self._results.skipped.append((entry.problem, str(error)))
        for shape in brief.shapes:
            subject = WarySubject.for_timing(self._attached, shape, verify=True)
            answer = subject.question.answer(self._sources)
            exact = answer.entry if answer.match == "exact" else None
            calls.append(_WholeCall(subject, answer.candidate, exact))
        return calls

    def _at_its_own_size(self, call: _WholeCall, with_speed: bool) -> Finding:
        subject, timekeeper = call.subject, self._workshop.timekeeper
        duty = Duty(subject.problem, subject.request(call.candidate))
        try:
            timekeeper.enter(subject.staging, 0, duty.request)
            if with_speed and call.entry:
                self._results.speeds[call.entry] = speed_of(timekeeper, subject.device, call.entry)
        except (CandidateFailure, TuningError) as error:
            return Finding(duty, failed(call.candidate, error))
        return Finding(duty)

    def _note(self, finding: Finding, count: int) -> None:
        findings = self._results.findings
        findings.append(finding)
        text = f"{len(findings)}/{count} checks, {len(self._results.failures)} failed"
        self._progress.show(lambda _: (len(findings) / count, text))
