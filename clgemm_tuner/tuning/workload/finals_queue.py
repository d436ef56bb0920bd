"""Shapes that wait for their finals. On a GPU, others race while a leader's spot checks compile."""

from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

from clgemm_tuner.tuning.runners.forge import Builds, are_done
from clgemm_tuner.tuning.workload.shape_judge import SpotChecks
from clgemm_tuner.tuning.workload.shape_tuning import ShapeTuning

Tuning = TypeVar("Tuning", bound=ShapeTuning)


class FinalsQueue(Generic[Tuning]):
    """`settle` runs a shape's finals, in about so many seconds."""

    def __init__(self, spot_checks: SpotChecks, settle: Callable[[Tuning, float], None]) -> None:
        self._spot_checks, self._settle = spot_checks, settle
        self._waiting: deque[tuple[Tuning, Builds, float]] = deque()

    def __contains__(self, tuning: Tuning) -> bool:
        return any(tuning is one for one, *_ in self._waiting)

    def enter(self, tuning: Tuning, seconds: float) -> None:
        if not tuning.is_open or tuning in self:
            return
        orders: Builds = ()
        if (leader := tuning.leader) and not tuning.subject.device.is_cpu:
            orders = self._spot_checks.foresee(tuning.subject, leader.candidate)
        if are_done(orders):
            self._settle(tuning, seconds)
        else:
            self._waiting.append((tuning, orders, seconds))

    def settle_the_ready(self) -> None:
        while self._waiting and are_done(self._waiting[0][1]):
            self._settle_the_first()

    def settle_all(self) -> None:
        while self._waiting:
            self._settle_the_first()

    def _settle_the_first(self) -> None:
        tuning, _, seconds = self._waiting.popleft()
        self._settle(tuning, seconds)
