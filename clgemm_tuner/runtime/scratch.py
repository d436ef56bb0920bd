"""Scratch buffers, which the calls on one queue share however many of them are waiting."""

import functools
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import pyopencl as cl

from clgemm_tuner.runtime.bound_plan import BoundPlan

_QUEUES_KEPT = 16


class _Scratch:
    def __init__(self) -> None:
        self.buffers: dict[str, Any] = {}
        self.last_use: list[Any] = []  # a queue may run out of order
        self.lock = threading.Lock()


@functools.lru_cache(maxsize=_QUEUES_KEPT)
def _scratch_of(context: Any, queue_address: int) -> _Scratch:
    return _Scratch()


def enqueue_with_scratch(
    bound: BoundPlan,
    queue: Any,
    buffers: Mapping[str, Any],
    factors: dict[str, Any],
    wait_for: Sequence[Any],
) -> Any:
    """The event that ends the call."""
    if not bound.scratch_bytes:
        return bound.enqueue(queue, buffers, factors, wait_for)[-1]
    scratch = _scratch_of(queue.context, queue.int_ptr)
    with scratch.lock:
        for name, size in bound.scratch_bytes.items():
            if name not in scratch.buffers or scratch.buffers[name].size < size:
                # OpenCL keeps the smaller one until the calls that use it have ended.
                scratch.buffers[name] = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, size)
        everything = {**scratch.buffers, **buffers}
        event = bound.enqueue(queue, everything, factors, [*wait_for, *scratch.last_use])[-1]
        scratch.last_use = [event]
    return event
