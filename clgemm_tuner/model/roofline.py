"""The least time that a call could take on a device: its bytes or its flops, and a launch."""

import functools
from collections.abc import Iterable
from typing import NamedTuple

from clgemm_tuner.model.element import Element, element_from
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.model.survey import Survey
from clgemm_tuner.model.workload import Shape

_NANOSECOND_MS = 1e-6  # at which a rate is the amount itself


class Demand(NamedTuple):
    bytes: float
    flops: float
    element: Element


@functools.lru_cache(maxsize=4096)
def demand_of(routine: LibraryRoutine, problem: Problem) -> Demand:
    """A routine that counts no bytes must still move each operand once."""
    amounts = routine.rates(problem, _NANOSECOND_MS)
    moved = amounts.get("gbps") or sum(routine.cases_of(Shape(problem))[0].buffer_bytes)
    return Demand(moved, amounts.get("gflops", 0), element_from(problem.options))


class Roofline:
    """Where a kernel beats the probes' arithmetic, as on tensor cores, it sets its type's peak.

    A rate that was not probed is likewise the best of the `timed` calls, given in milliseconds.
    """

    def __init__(self, survey: Survey | None, timed: Iterable[tuple[Demand, float]]) -> None:
        timed = [(demand, time_ms) for demand, time_ms in timed if time_ms > 0]
        self._probed = survey.peak_gflops if survey else {}
        self._empty_ms = survey.empty_us / 1e3 if survey else 0
        seen = (demand.bytes / time_ms / 1e6 for demand, time_ms in timed)
        self.gbps = (survey and survey.copy_gbps) or max(seen, default=0)
        self.raised: dict[Element, float] = {}
        for demand, time_ms in timed:
            if (gflops := demand.flops / time_ms / 1e6) > self.gflops(demand.element):
                self.raised[demand.element] = gflops

    def gflops(self, element: Element) -> float:
        return self.raised.get(element) or self._probed.get(element.c_name, 0)

    def least_ms(self, demand: Demand) -> float:
        return self._empty_ms + max(self._seconds(demand)) * 1e3

    def bound_by(self, demand: Demand) -> str:
        memory, arithmetic = self._seconds(demand)
        if self._empty_ms > max(memory, arithmetic) * 1e3:
            return "launch"
        return "memory" if memory >= arithmetic else "arithmetic"

    def _seconds(self, demand: Demand) -> tuple[float, float]:
        gbps, gflops = self.gbps, self.gflops(demand.element)
        return gbps and demand.bytes / gbps / 1e9, gflops and demand.flops / gflops / 1e9
