"""Scratch buffers, which the calls on one queue share however many of them are waiting."""

import functools
import threading
from typing import Any

import pyopencl as cl

from clgemm_tuner.runtime.bound_plan import BoundPlan

_QUEUES_KEPT = 16


class _Scratch:
    def __init__(self) -> None:
        self.buffers: dict[str, Any] = {}
        self.sizes: dict[str, int] = {}
        self.last_use: list[Any] = []  # a queue may run out of order
        self.lock = threading.Lock()


@functools.lru_cache(maxsize=_QUEUES_KEPT)
def _scratch_of(context_address: int, queue_address: int) -> _Scratch:
    return _Scratch()


def enqueue_with_scratch(
    bound: BoundPlan, queue: Any, buffers: list[Any], factors: tuple[Any, ...], wait_for: list[Any]
) -> Any:
    """The event that ends the call. It extends `buffers`."""
    # A buffer keeps its context alive, and so its address taken.
    scratch = _scratch_of(queue.context.int_ptr, queue.int_ptr)
    with scratch.lock:
        for name, size in bound.scratch_bytes.items():
            if scratch.sizes.get(name, 0) < size:
                # OpenCL keeps the smaller one until the calls that use it have ended.
                scratch.buffers[name] = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, size)
                scratch.sizes[name] = size
            buffers.append(scratch.buffers[name])
        scratch.last_use = bound.enqueue(queue, buffers, factors, wait_for + scratch.last_use)[-1:]
        return scratch.last_use[0]
