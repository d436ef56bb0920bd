"""Checks the entries as the database's file has them, in workers that took no part in tuning."""

import contextlib
import time
from collections.abc import Callable, Sequence

from clgemm_tuner.checking.duties import Duty, WarySubject, duties_of
from clgemm_tuner.checking.findings import Finding, carry_out
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Candidate, CandidateFailure
from clgemm_tuner.tuning.runners.site import Site

_FIRST_GUESS_S = 1.5  # for an entry, in one worker
_MARGIN = 1.2
_MOST_AT_ONCE = 4  # in effect, since their operands go through one memory


class Audit:
    """Entries that differ only in their sizes have the same awkward calls, and share a verdict."""

    def __init__(self, site: Site) -> None:
        self._site = site
        self._passed: set[tuple[Problem, Candidate]] = set()
        self._seconds_each = _FIRST_GUESS_S / min(site.jobs, _MOST_AT_ONCE)
        self.seconds_for_one = 2 * self._seconds_each  # with the workers' start
        self.findings: list[Finding] = []  # the failures

    def has_passed(self, problem: Problem, candidate: Candidate) -> bool:
        return (problem.sizeless, candidate) in self._passed

    def seconds_for(self, winners: Sequence[tuple[Problem, Candidate]]) -> float:
        owed = {(problem.sizeless, candidate) for problem, candidate in winners} - self._passed
        return bool(owed) * (self.seconds_for_one + (len(owed) - 1) * self._seconds_each) * _MARGIN

    def run(
        self,
        entries: Sequence[tuple[WarySubject, Entry]],
        told: Callable[[Entry, Finding | None, float], None],
    ) -> None:
        """`told` gets each entry, its failure if any, and the share of the work that is done."""
        began, kinds = time.monotonic(), dict[tuple[Problem, Candidate], list[Entry]]()
        duties: dict[tuple[Problem, Candidate], list[Duty]] = {}
        for subject, entry in entries:
            if (kind := (entry.problem.sizeless, entry.candidate)) not in self._passed:
                kinds.setdefault(kind, []).append(entry)
                duties[kind] = duties.get(kind) or duties_of(subject, entry.candidate)
                if entry.driver != subject.device.driver:  # else it has run at its own size
                    with contextlib.suppress(CandidateFailure):
                        duties[kind].append(Duty(entry.problem, subject.request(entry.candidate)))
        if not kinds:
            return
        self._site.restart()
        findings = carry_out(self._site, [duty for some in duties.values() for duty in some])
        for done, (kind, some) in enumerate(duties.items(), 1):
            failed = [finding for _ in some if (finding := next(findings)).trial]
            if done == 1:
                self.seconds_for_one = time.monotonic() - began
            self._passed |= set() if failed else {kind}
            self.findings += (failed := [one for one in failed if one.has_run])
            for entry in kinds[kind]:
                told(entry, next(iter(failed), None), done / len(kinds))
        self._seconds_each = (time.monotonic() - began) / (len(kinds) + 1)
