"""What an evaluator is asked to run. It is plain data, which can be sent to another machine."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from clgemm_tuner.model.case import Case
from clgemm_tuner.model.plan import Kernel, Plan
from clgemm_tuner.model.trial import Candidate


@dataclass(frozen=True)
class Request:
    """A candidate's plan, to be checked on every case, and perhaps timed on the first."""

    candidate: Candidate
    plan: Plan
    cases: Sequence[Case]
    # The same cases with NumPy as the reference, for a device on which the reference kernel fails.
    fallback_cases: Sequence[Case] = ()
    measures_power: bool = False  # as well as the time

    @functools.cached_property
    def kernels(self) -> tuple[Kernel, ...]:
        """The kernels that the cases launch."""
        launches = (self.plan.launches_for(case.values) for case in self.cases)
        return tuple(dict.fromkeys(launch.kernel for some in launches for launch in some))

    @functools.cached_property
    def case_keys(self) -> tuple[str, ...]:
        return tuple(case.key for case in self.cases)
