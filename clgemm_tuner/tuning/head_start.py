"""Keeps a GPU busy while the host queues a burst.

A launch that finds the GPU idle takes some microseconds longer, which would decide a race of small
calls, and always against those of two launches.
"""

from typing import Any

import numpy as np
import pyopencl as cl

from clgemm_tuner.model.plan import Kernel
from clgemm_tuner.model.template import render
from clgemm_tuner.runtime.programs import build
from clgemm_tuner.runtime.timing import device_time_ms

_HOST_MS_A_LAUNCH = 0.03
_GAUGED_TURNS, _MOST_TURNS = 20_000, 5_000_000


class HeadStart:
    def __init__(self, queue: Any) -> None:
        self._queue, kernel = queue, Kernel("idle", render("idle.mako"))
        self._kernel = cl.Kernel(build(queue.context, queue.device, kernel), kernel.name)
        self._sink = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 4)
        self._kernel.set_arg(0, self._sink)
        gauged = [self._idle(_GAUGED_TURNS) for _ in range(2)]
        queue.finish()
        ms = device_time_ms(gauged[1:])
        self._turns_a_ms = _GAUGED_TURNS / ms if ms > 0 else 0

    def give(self, launches: int) -> Any:
        """Time enough to queue so many. The event is of its end."""
        return self._idle(int((launches + 1) * _HOST_MS_A_LAUNCH * self._turns_a_ms))

    def _idle(self, turns: int) -> Any:
        self._kernel.set_arg(1, np.uint32(min(turns, _MOST_TURNS)))
        event = cl.enqueue_nd_range_kernel(self._queue, self._kernel, (1,), (1,))
        self._queue.flush()
        return event
