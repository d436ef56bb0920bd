"""Times a GEMM's candidates on many shapes, much more quickly than the tuner can."""

import functools
import itertools
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import pyopencl as cl
from device_clock import OpenClClock
from workload_operands import GEMM, Operands

from clgemm_tuner import catalog
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.runtime import eventless
from clgemm_tuner.runtime.bound_plan import BoundPlan, Signature
from clgemm_tuner.runtime.timing import interleave

_BURST_SECONDS, _MAX_CALLS = 5e-4, 8


def bind(queue: Any, device: Device, problem: Problem, candidate: Candidate) -> BoundPlan:
    values = GEMM.dense_values(problem) | {"alpha": 1, "beta": 0}
    plan = catalog.shared_plan(device, problem.sizeless, candidate).for_call(values)
    return BoundPlan(queue, plan, values, Signature("abc"))


class CandidateTimer:
    """Times by the device's clock on a GPU, and by the host's on a CPU."""

    def __init__(self, device: Device, operands: Operands) -> None:
        self._queue, self._operands = operands.queue, operands
        self._clock = None if device.is_cpu else OpenClClock(self._queue)
        self._is_eventless = eventless.is_faster_on(self._queue)
        self._scratch: dict[str, Any] = {}

    def seconds(
        self, problem: Problem, plans: dict[Candidate, BoundPlan], rounds: int
    ) -> dict[Candidate, float]:
        """Return each candidate's median time, after checking its result."""
        operands, timers = self._operands, dict[Candidate, Callable[[], float]]()
        check = operands.checker(problem)
        places = [operands.buffers_of(problem, x) for x in operands.starts_of_a(problem)]
        turns = itertools.cycle(places)
        for candidate, bound in plans.items():
            scratch = self._scratch_for(bound)
            launch = functools.partial(bound.enqueue, self._queue, is_eventless=self._is_eventless)
            try:
                check(operands.buffers[2], functools.partial(launch, places[0] + scratch))
            except ArithmeticError as error:
                raise ArithmeticError(f"{error}, with {candidate}") from None

            def enqueue(launch: Any = launch, scratch: Sequence[Any] = scratch) -> None:
                launch([*next(turns), *scratch])

            calls = min(int(_BURST_SECONDS / self._host_seconds(enqueue, 1)) + 1, _MAX_CALLS)
            timer = self._clock.seconds if self._clock else self._host_seconds
            timers[candidate] = functools.partial(timer, enqueue, calls)
        samples = interleave(timers, lambda taken: min(map(len, taken.values())) >= rounds)
        return {one: statistics.median(seconds) for one, seconds in samples.items()}

    def _scratch_for(self, bound: BoundPlan) -> list[Any]:
        for name, size in bound.scratch_bytes.items():
            if name not in self._scratch or self._scratch[name].size < size:
                self._scratch[name] = cl.Buffer(self._queue.context, cl.mem_flags.READ_WRITE, size)
        return [self._scratch[name] for name in bound.scratch_bytes]

    def _host_seconds(self, enqueue: Callable[[], object], calls: int) -> float:
        began = time.perf_counter()
        for _ in range(calls):
            enqueue()
            self._queue.finish()
        return (time.perf_counter() - began) / calls
