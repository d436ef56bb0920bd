"""What is being tuned: a routine's problem on a device, with the calls that check it."""

import functools
import itertools
import json
from collections.abc import Sequence

from clgemm_tuner.model.case import Case
from clgemm_tuner.model.digest import digest
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.plan import Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Routine
from clgemm_tuner.model.trial import Candidate, CandidateFailure
from clgemm_tuner.runtime.devices import Attached
from clgemm_tuner.store.journal import Setting
from clgemm_tuner.tuning.guarded_buffer import GUARD_BYTES
from clgemm_tuner.tuning.request import Request
from clgemm_tuner.tuning.runners.site import Errand

_DEAR_BYTES, _MOST_DEAR = 32 << 20, 3  # a tamer call this large is added only to a small group


def setting_of(attached: Attached, problem: Problem, cases: Sequence[Case] = ()) -> Setting:
    key = digest(*attached.likeness, problem, [case.key for case in cases])
    return Setting(key, attached.device, json.dumps(problem.to_json()))


class Subject:
    def __init__(
        self, routine: Routine, attached: Attached, problem: Problem, cases: Sequence[Case]
    ) -> None:
        self.routine, self.attached, self.problem, self.cases = routine, attached, problem, cases
        self.device = attached.device
        self.request = functools.lru_cache(maxsize=256)(self._request)

    @property
    def setting(self) -> Setting:
        return setting_of(self.attached, self.problem, self.cases)

    @property
    def footprint(self) -> int:
        """The bytes of device memory that a worker needs. The last operand is kept twice."""
        return sum(sum(case.buffer_bytes) + case.buffer_bytes[-1] for case in self.cases)

    @property
    def vetting(self) -> Errand[None] | None:
        """What makes sure that another machine has the rest of its setting."""
        return None

    @functools.cached_property
    def other_calls(self) -> Sequence[Case]:
        """Which a winner must pass."""
        return self.routine.spot_checks(self.problem)

    def rates(self, time_ms: float) -> dict[str, float]:
        return self.routine.rates(self.problem, time_ms)

    def require_memory(self) -> None:
        largest = max(max(case.buffer_bytes) for case in self.cases) + 2 * GUARD_BYTES
        for need, limit, what in (
            (largest, self.device.max_buffer_bytes, "in one buffer"),
            (self.footprint, self.device.global_bytes, "in all"),
        ):
            if need > limit:
                raise UsageError(
                    f"the problem does not fit in memory: it needs {need / 2**30:,.1f} GiB {what}, "
                    f"and {self.device.name} offers {limit / 2**30:,.1f}; choose smaller sizes"
                )

    def plan_key(self, candidate: Candidate) -> str:
        try:
            return digest(self.request(candidate).plan)
        except CandidateFailure as failure:
            return digest(failure.log)

    def spot_requests(self, candidate: Candidate) -> list[Request]:
        """One for each plan, since a plan follows a problem's options but not its sizes."""
        groups: dict[object, list[Case]] = {}
        for check in self.other_calls:
            if case := self._as_taken(check, candidate):
                group = groups.setdefault(case.problem.option_items, [])
                is_dear = case is not check and sum(case.buffer_bytes) > _DEAR_BYTES
                if case not in group and not (is_dear and group[_MOST_DEAR - 1 :]):
                    group.append(case)
        return [
            Request(candidate, self._plan(cases[0].problem, candidate), cases)
            for cases in groups.values()
        ]

    def kernels_left_to_check(self, candidate: Candidate) -> int:
        """How many kernels the candidate's spot checks build that its trial has not."""
        spotted = [request.kernels for request in self.spot_requests(candidate)]
        return len(set().union(*spotted) - self.request(candidate).kernels)

    def _as_taken(self, check: Case, candidate: Candidate) -> Case | None:
        """A plugin that takes only round sizes must still meet offsets, strides and factors."""
        variant = self.routine.variants.get(candidate.variant)
        tamer = check.tamer(self.problem) if variant and variant.is_foreign else ()
        for case in itertools.chain([check], tamer):
            if not self.routine.misfit(self.device, case.problem, candidate, case.values):
                return case
        return None

    def _request(self, candidate: Candidate) -> Request:
        """Raises CandidateFailure if the candidate has no plan."""
        return Request(candidate, self._plan(self.problem, candidate), self.cases)

    def _plan(self, problem: Problem, candidate: Candidate) -> Plan:
        return self.routine.plan(self.device, problem, candidate)
