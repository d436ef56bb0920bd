"""Scratch buffers, which the calls on one queue share however many of them are waiting."""

import functools
import threading
from typing import Any

import pyopencl as cl

from clgemm_tuner.runtime.bound_plan import BoundPlan

_QUEUES_KEPT = 16


class ScratchPool:
    def __init__(self, context: Any) -> None:
        self._context = context
        self._buffers: dict[str, Any] = {}
        self._sizes: dict[str, int] = {}
        self.last_use: list[Any] = []  # a queue may run out of order
        self.lock = threading.Lock()

    def buffers_of(self, bound: BoundPlan) -> list[Any]:
        for name, size in bound.scratch_bytes.items():
            if self._sizes.get(name, 0) < size:
                # OpenCL keeps the smaller one until the calls that use it have ended.
                self._buffers[name] = cl.Buffer(self._context, cl.mem_flags.READ_WRITE, size)
                self._sizes[name] = size
        return [self._buffers[name] for name in bound.scratch_bytes]


@functools.lru_cache(maxsize=_QUEUES_KEPT)
def _scratch_of(context: Any, queue_address: int) -> ScratchPool:
    return ScratchPool(context)


def enqueue_with_scratch(
    bound: BoundPlan, queue: Any, buffers: list[Any], factors: tuple[Any, ...], wait_for: list[Any]
) -> Any:
    """The event that ends the call."""
    scratch = _scratch_of(queue.context, queue.int_ptr)
    with scratch.lock:
        buffers = buffers + scratch.buffers_of(bound)
        scratch.last_use = bound.enqueue(queue, buffers, factors, wait_for + scratch.last_use)[-1:]
        return scratch.last_use[0]
