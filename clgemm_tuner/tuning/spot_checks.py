"""Runs the spot checks of would-be winners, each only once however many problems need it."""

import time
from concurrent.futures import Future

from clgemm_tuner.model.trial import Candidate, Trial
from clgemm_tuner.tuning.evaluator import Evaluator
from clgemm_tuner.tuning.executor import Executor
from clgemm_tuner.tuning.target import Target

SpotCheck = Future[Trial | None]  # gives the failure, if there is one


class SpotChecks:
    def __init__(self, executor: Executor, timeout_s: float) -> None:
        self._executor, self._timeout_s = executor, timeout_s
        self._by_calls: dict[object, SpotCheck] = {}
        self._by_type: dict[object, list[SpotCheck]] = {}
        self.usual_seconds = 0.0  # that a new candidate's checks take

    def start(self, target: Target, candidate: Candidate) -> list[SpotCheck]:
        """Return the candidate's checks. Those that have no lasting result yet are submitted."""
        checks = self._by_type.get(key := _type_key(target, candidate))
        if checks is None or any(map(_must_run_again, checks)):
            checks = []
            for request in target.spot_requests(candidate):
                check = self._by_calls.get(calls := (candidate, request.case_keys))
                if check is None or _must_run_again(check):
                    check = self._executor.submit(Evaluator.check, request, self._timeout_s)
                checks.append(check)
                self._by_calls[calls] = check
            self._by_type[key] = checks
            if checks and not checks[-1].done():
                began = time.monotonic()
                checks[-1].add_done_callback(lambda _: self._note(time.monotonic() - began))
        return checks

    def has_passed(self, target: Target, candidate: Candidate) -> bool:
        checks = self._by_type.get(_type_key(target, candidate))
        return checks is not None and all(
            one.done() and not _must_run_again(one) and one.result() is None for one in checks
        )

    def _note(self, seconds: float) -> None:
        self.usual_seconds = (self.usual_seconds + seconds) / 2


def _type_key(target: Target, candidate: Candidate) -> object:
    """Return all that a candidate's spot checks depend on."""
    return candidate, target.problem.routine, target.problem.option_items


def _must_run_again(check: SpotCheck) -> bool:
    """Return whether a check has ended in a way that the machine may have caused."""
    if not check.done():
        return False
    if check.cancelled() or check.exception():
        return True
    failure = check.result()
    return failure is not None and failure.status.may_be_transient
