"""The roofline model: the shortest possible time of a call, from its bytes, flops and launch."""

import functools
from collections.abc import Iterable
from typing import NamedTuple

from clgemm_tuner.model.element import Element, element_from
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.model.survey import Survey
from clgemm_tuner.model.workload import Shape

_NANOSECOND_MS = 1e-6  # with this time, a rate in GB/s or GFLOPS equals the amount


class Work(NamedTuple):
    bytes: float
    flops: float
    element: Element


@functools.lru_cache(maxsize=4096)
def work_of(routine: LibraryRoutine, problem: Problem) -> Work:
    """Return the bytes and flops of a call. By default each operand is moved once."""
    amounts = routine.rates(problem, _NANOSECOND_MS)
    moved = amounts.get("gbps") or sum(routine.cases_of(Shape(problem))[0].buffer_bytes)
    return Work(moved, amounts.get("gflops", 0), element_from(problem.options))


class Roofline:
    """A device's peak rates, from its probes and from `timed` calls with their milliseconds.

    If a kernel is faster than the arithmetic probe, as on tensor cores, it sets the peak for its
    type. A rate that was not probed is also taken from the fastest call.
    """

    def __init__(self, survey: Survey | None, timed: Iterable[tuple[Work, float]]) -> None:
        timed = [(work, time_ms) for work, time_ms in timed if time_ms > 0]
        self._probed = survey.peak_gflops if survey else {}
        self._empty_ms = survey.empty_us / 1e3 if survey else 0
        seen = (work.bytes / time_ms / 1e6 for work, time_ms in timed)
        self.gbps = (survey and survey.copy_gbps) or max(seen, default=0)
        self.kernel_peaks: dict[Element, float] = {}
        for work, time_ms in timed:
            if (gflops := work.flops / time_ms / 1e6) > self.gflops(work.element):
                self.kernel_peaks[work.element] = gflops

    def gflops(self, element: Element) -> float:
        return self.kernel_peaks.get(element) or self._probed.get(element.c_name, 0)

    def least_ms(self, work: Work) -> float:
        return self._empty_ms + max(self._seconds(work)) * 1e3

    def bound_by(self, work: Work) -> str:
        memory, arithmetic = self._seconds(work)
        if self._empty_ms > max(memory, arithmetic) * 1e3:
            return "launch"
        return "memory" if memory >= arithmetic else "arithmetic"

    def _seconds(self, work: Work) -> tuple[float, float]:
        gbps, gflops = self.gbps, self.gflops(work.element)
        return gbps and work.bytes / gbps / 1e9, gflops and work.flops / gflops / 1e9
