"""Checks the entries as the database's file has them, in workers that took no part in tuning."""

import contextlib
import itertools
import time
from collections.abc import Iterable, Iterator, Sequence

from clgemm_tuner.diagnostics.checking.checks import (
    CheckResult,
    KernelCheck,
    checks_of_a_winner,
    run_checks,
)
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Candidate, CandidateFailure, Trial
from clgemm_tuner.tuning.executor import Executor
from clgemm_tuner.tuning.shape_target import ShapeTarget

_FIRST_GUESS_S = 1.5  # for an entry, in one worker
_MOST_AT_ONCE = 4  # in effect, since their operands go through one memory

_Kernel = tuple[Problem, Candidate]  # a problem without its sizes, and its winner


class Recheck:
    """Checks stored entries. Those that differ only in their sizes share one run of the checks."""

    def __init__(self, executor: Executor) -> None:
        self._executor = executor
        self._passed: set[_Kernel] = set()
        self._seconds_each = _FIRST_GUESS_S / min(executor.jobs, _MOST_AT_ONCE)
        self.seconds_for_one = 2 * self._seconds_each  # with the start of the workers
        self.failed: list[CheckResult] = []

    def note_worker_start(self, seconds: float) -> None:
        """Allow for the time that a new worker took to run its first kernel on this device."""
        self.seconds_for_one = max(self.seconds_for_one, seconds + _FIRST_GUESS_S)

    def has_passed(self, entry: Entry) -> bool:
        return (entry.problem.sizeless, entry.candidate) in self._passed

    def seconds_for(self, winners: Iterable[tuple[Problem, Candidate]]) -> float:
        """Return how long it would take to check those of the winners that have not passed yet."""
        count = len({(problem.sizeless, one) for problem, one in winners} - self._passed)
        return count and self.seconds_for_one + (count - 1) * self._seconds_each

    def run(
        self, entries: Sequence[tuple[ShapeTarget, Entry]], deadline: float
    ) -> Iterator[tuple[Entry, Trial | None, float]]:
        """Yield each entry with its failure, if any, and the share of the work that is done."""
        began, sharing = time.monotonic(), dict[_Kernel, list[Entry]]()
        checks: dict[_Kernel, list[KernelCheck]] = {}
        for target, entry in entries:
            if (kernel := (entry.problem.sizeless, entry.candidate)) not in self._passed:
                sharing.setdefault(kernel, []).append(entry)
                checks[kernel] = checks.get(kernel) or checks_of_a_winner(target, entry.candidate)
                if entry.driver != target.device.driver:  # otherwise it has run at its own size
                    with contextlib.suppress(CandidateFailure):
                        checks[kernel].append(
                            KernelCheck(entry.problem, target.request(entry.candidate))
                        )
        if not checks:
            return
        self._executor.restart()
        everything = [check for some in checks.values() for check in some]
        results = run_checks(self._executor, everything, confirm=True, deadline=deadline)
        for done, (kernel, some) in enumerate(checks.items(), 1):
            if len(own := list(itertools.islice(results, len(some)))) < len(some):
                return
            if done == 1:
                self.seconds_for_one = time.monotonic() - began
            if not any(one.trial for one in own):
                self._passed.add(kernel)
            self.failed += (failed := [one for one in own if one.trial and one.has_run])
            for entry in sharing[kernel]:
                yield entry, failed[0].trial if failed else None, done / len(checks)
        self._seconds_each = (time.monotonic() - began) / (len(checks) + 1)
