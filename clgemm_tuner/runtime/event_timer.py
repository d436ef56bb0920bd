"""Reads events' times, and calibrates them against the host's clock.

OpenCL defines them in nanoseconds, but Apple silicon's are about 42 times too short.
"""

import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from clgemm_tuner.model.plan import Kernel
from clgemm_tuner.model.template import render
from clgemm_tuner.runtime.programs import build

_FIRST_LOOPS, _MOST_LOOPS = 1 << 15, 1 << 28
_RUNS, _LONG_RUN_MS, _LONGEST_RUN_MS = 3, 20, 300
_AGREEMENT = 1.25  # the host's time also holds the launch and the wait
_SCALES: dict[Any, float] = {}  # by device


class IdleKernel:
    """One work-item that takes a time in proportion to its loops."""

    def __init__(self, queue: Any) -> None:
        self._queue, kernel = queue, Kernel("idle", render("common/idle.mako"))
        self._kernel = cl.Kernel(build(queue.context, queue.device, kernel), kernel.name)
        self._sink = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 4)

    def enqueue(self, loops: int) -> Any:
        event = self._kernel(self._queue, (1,), (1,), self._sink, np.uint32(loops))
        self._queue.flush()
        return event


def event_time_ms(events: Sequence[Any]) -> float:
    """Return the reported time from the first start to the last end, or 0 if there is none."""
    try:
        return float(events[-1].profile.end - events[0].profile.start) / 1e6
    except cl.Error:
        return 0.0


def timer_scale(queue: Any) -> float:
    """Return the factor that makes event times true, or 0 if the device's timer does not work.

    The queue must be idle. A device is calibrated once in a process.
    """
    if not queue.properties & cl.command_queue_properties.PROFILING_ENABLE:
        return 0.0
    if (device := queue.device) not in _SCALES:
        _SCALES[device] = _calibrate(queue)
    return _SCALES[device]


def _calibrate(queue: Any) -> float:
    """Run ever longer kernels, until the clocks agree or the host's time follows the kernel's.

    On a device that other work keeps busy it never does, and the timer is trusted.
    """
    idle, loops, earlier_ms = IdleKernel(queue), _FIRST_LOOPS, math.inf

    def run() -> tuple[float, float]:
        started = time.perf_counter()
        (event := idle.enqueue(loops)).wait()
        return (time.perf_counter() - started) * 1e3, event_time_ms([event])

    idle.enqueue(1).wait()  # some drivers compile at the first launch
    while True:
        host_ms, event_ms = min(run() for _ in range(_RUNS))  # noise only ever adds time
        if host_ms > 1 and event_ms <= host_ms <= event_ms * _AGREEMENT:
            return 1.0
        if host_ms > _LONG_RUN_MS and abs(host_ms / earlier_ms - 2) < _AGREEMENT - 1:
            scale = host_ms / event_ms if event_ms > 0 else 0.0
            return 1.0 if 1 / _AGREEMENT <= scale <= _AGREEMENT else scale
        if host_ms > _LONGEST_RUN_MS or loops >= _MOST_LOOPS:
            return 1.0
        loops, earlier_ms = 2 * loops, host_ms
