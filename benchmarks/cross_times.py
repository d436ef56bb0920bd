"""Times the winners of a tuned workload on each other's shapes."""

import functools
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import pyopencl as cl
from device_clock import OpenClClock
from workload_operands import GEMM, Operands

from clgemm_tuner import catalog
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.runtime.bound_plan import BoundPlan, Signature
from clgemm_tuner.runtime.timing import interleave

_BURST_SECONDS, _MOST_CALLS = 2e-3, 10


class CrossTimer:
    """By the device's clock on a GPU, and by the host's on a CPU."""

    def __init__(self, queue: Any, device: Device, problems: Sequence[Problem]) -> None:
        self._queue, self._device = queue, device
        self._operands = Operands(queue, device.is_cpu, problems)
        self._clock = None if device.is_cpu else OpenClClock(queue)
        self._scratch: dict[str, Any] = {}

    def seconds(
        self, problem: Problem, candidates: Sequence[Candidate], rounds: int
    ) -> Mapping[Candidate, float]:
        """Each result is checked."""
        check, calls = self._operands.checker(problem), {}
        values = GEMM.dense_values(problem) | {"alpha": 1, "beta": 0}
        sizeless = Problem(GEMM.name, (), problem.option_items)
        for candidate in candidates:
            plan = catalog.shared_plan(self._device, sizeless, candidate).for_call(values)
            calls[candidate] = self._enqueuer(
                BoundPlan(self._queue, plan, values, Signature("abc"))
            )
            check(self._operands.flat[2], calls[candidate])
        count = min(max(int(_BURST_SECONDS / self._time(calls[candidates[0]], 1)), 1), _MOST_CALLS)
        timers = {one: functools.partial(self._time, call, count) for one, call in calls.items()}
        samples = interleave(timers, lambda taken: len(taken[candidates[0]]) >= rounds)
        return {one: statistics.median(seconds) for one, seconds in samples.items()}

    def _enqueuer(self, bound: BoundPlan) -> Callable[[], object]:
        buffers = [one.data for one in self._operands.flat]
        for name, size in bound.scratch_bytes.items():
            if name not in self._scratch or self._scratch[name].size < size:
                self._scratch[name] = cl.Buffer(self._queue.context, cl.mem_flags.READ_WRITE, size)
            buffers.append(self._scratch[name])
        return functools.partial(bound.enqueue, self._queue, buffers)

    def _time(self, enqueue: Callable[[], object], calls: int) -> float:
        if self._clock:
            return self._clock.seconds(enqueue, calls)
        began = time.perf_counter()
        for _ in range(calls):
            enqueue()
            self._queue.finish()
        return (time.perf_counter() - began) / calls
