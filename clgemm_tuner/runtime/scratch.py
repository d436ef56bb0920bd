"""Pools the scratch buffers of calls, within one memory limit for each device."""

import threading
from collections.abc import Sequence
from typing import Any

import pyopencl as cl

from clgemm_tuner.runtime.bound_plan import BoundPlan
from clgemm_tuner.runtime.ordering import is_pending

_MEMORY_DIVISOR = 4  # the pool may use a quarter of the device's memory
_MAX_SETS = 256  # scratch sets in one context, for calls that are independent


class ScratchSet:
    """A set of scratch buffers, one for each name that plans use. It serves one call at a time."""

    def __init__(self, context: Any) -> None:
        self.context = context
        self.last_use: Any = None  # the event that ends the last call
        self.may_stall = False  # that call waits for an event, which may be a user event
        self._buffers: dict[str, Any] = {}
        self._sizes: dict[str, int] = {}
        self._last_request: tuple[object, list[Any]] = None, []  # a plan's sizes, and its buffers

    @property
    def size(self) -> int:
        return sum(self._sizes.values())

    @property
    def is_idle(self) -> bool:
        return self.last_use is None or not is_pending(self.last_use)

    def size_with(self, bound: BoundPlan) -> int:
        """Return the size in bytes that the set would have after growing to serve the plan."""
        sizes = bound.scratch_bytes.items()
        return self.size + sum(max(size - self._sizes.get(name, 0), 0) for name, size in sizes)

    def held_for(self, bound: BoundPlan) -> list[Any] | None:
        """Return the plan's buffers, or None if one of them would have to grow."""
        sizes, buffers = self._last_request
        if sizes is bound.scratch_bytes:
            return buffers
        for name, size in bound.scratch_bytes.items():
            if self._sizes.get(name, 0) < size:
                return None
        return self.buffers_of(bound)

    def buffers_of(self, bound: BoundPlan) -> list[Any]:
        """Return the plan's buffers, after replacing any that are too small."""
        for name, size in bound.scratch_bytes.items():
            if self._sizes.get(name, 0) < size:
                # OpenCL keeps the smaller one until the calls that use it have ended.
                self._buffers[name] = cl.Buffer(self.context, cl.mem_flags.READ_WRITE, size)
                self._sizes[name] = size
        buffers = [self._buffers[name] for name in bound.scratch_bytes]
        self._last_request = bound.scratch_bytes, buffers
        return buffers


class ScratchPool:
    """All the scratch on one device, which is kept within a quarter of its memory.

    The calls on an in-order queue share one `ScratchSet`. Any other call gets an idle set or a new
    one, so that independent calls do not wait for each other. They share only at the limit.
    """

    def __init__(self, device: Any) -> None:
        self._limit = device.global_mem_size // _MEMORY_DIVISOR
        self._lock = threading.Lock()
        # Each set is keyed by its last user: a (context, in-order queue) pair, or a single call.
        # The oldest comes first.
        self.by_user: dict[object, ScratchSet] = {}

    def take(
        self, context: Any, user: object, bound: BoundPlan, waits: Sequence[Any]
    ) -> ScratchSet:
        """Return a set for a call that waits for `waits`. The call must wait for `last_use` too.

        The caller holds the context's lock until it has set `last_use`.
        """
        with self._lock:
            scratch = self.by_user.pop(user, None) or self._for_new_user(context, bound, waits)
            excess = self._size + scratch.size_with(bound) - self._limit
            # Idle sets are dropped first. OpenCL frees a busy one when its calls have finished.
            others = self.by_user if excess > 0 else {}
            for other in sorted(others, key=lambda one: not others[one].is_idle):
                if excess > 0:
                    excess -= self.by_user.pop(other).size
            was_stalled = scratch.may_stall and not scratch.is_idle
            scratch.may_stall = was_stalled or any(map(is_pending, waits))
            self.by_user[user] = scratch
            return scratch

    def clear(self) -> None:
        with self._lock:
            self.by_user.clear()

    @property
    def _size(self) -> int:
        return sum(scratch.size for scratch in self.by_user.values())

    def _for_new_user(self, context: Any, bound: BoundPlan, waits: Sequence[Any]) -> ScratchSet:
        """Return a set that causes no extra wait, or a new set, or at the limit a busy one."""
        usable = [user for user, scratch in self.by_user.items() if scratch.context == context]
        for user in usable:
            if self.by_user[user].is_idle or self.by_user[user].last_use in waits:
                return self.by_user.pop(user)
        busy = sum(scratch.size for scratch in self.by_user.values() if not scratch.is_idle)
        is_full = busy + sum(bound.scratch_bytes.values()) > self._limit
        if usable and (is_full or len(usable) >= _MAX_SETS):
            return self.by_user.pop(min(usable, key=lambda one: self.by_user[one].may_stall))
        return ScratchSet(context)
