"""Makes calls that share memory take effect in the order in which they were made.

An array's own events cover only writes through that array. They do not cover reads, other arrays on
the same buffer, or a block that a memory pool has handed out again. So each context has a record of
the memory that its unfinished calls use.

While all of those calls are on one in-order queue, the queue itself orders them, and they are only
listed. They are indexed by allocation when a call arrives on any other queue.
"""

import bisect
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import pyopencl as cl

HOST = 0  # shared virtual memory is in the host's address space
LOCATION_ATTRIBUTE = "_clgemm_tuner_location"
_MIN_COUNT_TO_PRUNE = 128  # calls or uses


class BufferLocation:
    """The allocation that a buffer object lies in, and its offset there.

    Locations compare by identity, so equal locations mean the same buffer object.
    """

    __slots__ = ("allocation", "offset")

    def __init__(self, allocation: int, offset: int) -> None:
        self.allocation = allocation  # the address of its `cl_mem` or its parent's, or HOST
        self.offset = offset  # in bytes


class Access(NamedTuple):
    """The byte range of its buffer that an operand spans, and whether the call writes to it."""

    start: int
    end: int
    writes: bool


class _Use(NamedTuple):
    """A byte range of an allocation that an unfinished call reads or writes."""

    start: int  # in the allocation
    end: int
    event: Any
    in_order_queue: int | None


def location_of(buffer: Any) -> BufferLocation:
    """Return a buffer's location, and cache it as an attribute of the buffer object."""
    if known := getattr(buffer, LOCATION_ATTRIBUTE, None):
        return cast(BufferLocation, known)
    if buffer is None:  # an empty array has no buffer
        return BufferLocation(HOST, 0)
    if type(buffer) is not cl.Buffer and isinstance(buffer, cl.SVMPointer):  # isinstance is slow
        location = BufferLocation(HOST, buffer.svm_ptr)
    elif parent := buffer.get_info(cl.mem_info.ASSOCIATED_MEMOBJECT):
        location = BufferLocation(parent.int_ptr, buffer.get_info(cl.mem_info.OFFSET))
    else:
        location = BufferLocation(buffer.int_ptr, 0)
    if hasattr(buffer, "__dict__"):
        setattr(buffer, LOCATION_ATTRIBUTE, location)
    return location


def is_pending(event: Any) -> bool:
    """Return whether the event's command has neither completed nor failed."""
    return bool(event.command_execution_status > cl.command_execution_status.COMPLETE)


class CallOrder:
    """Tracks the unfinished calls of one context.

    Hold `lock` from `conflicts` until `add`. An in-order queue is identified by its address, and an
    out-of-order queue by None.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.only_queue = 0  # the in-order queue that has all the unfinished calls, or else 0
        # The calls on `only_queue` that are not indexed, by the `id` of their events.
        self.unindexed: dict[int, tuple[Any, Sequence[Access], Sequence[BufferLocation]]] = {}
        self.prune_at = _MIN_COUNT_TO_PRUNE
        self._uses: dict[tuple[int, bool], list[_Use]] = {}  # keyed by (allocation, is a write)
        self._queues: set[int | None] = set()  # the queues of those uses
        self._use_count = 0  # the uses added, including those replaced since the last `prune`

    def conflicts(
        self, queue: int | None, accesses: Sequence[Access], locations: Sequence[BufferLocation]
    ) -> list[Any]:
        """Return the events that a call must wait for, on a queue other than `only_queue`."""
        if self.only_queue or self._use_count >= self.prune_at:
            self.prune()
            for call in self.unindexed.values():
                self.add(self.only_queue, *call)
            self.only_queue, self.unindexed = 0, {}
        if queue and self._queues <= {queue}:
            self.only_queue = queue
            return []
        return [
            use.event
            for (start, end, writes), location in zip(accesses, locations, strict=True)
            for wrote in ((True, False) if writes else (True,))
            for use in self._uses.get((location.allocation, wrote), ())
            if use.start < location.offset + end and location.offset + start < use.end
            if not (queue and use.in_order_queue == queue)
        ]

    def add(
        self,
        queue: int | None,
        event: Any,
        accesses: Sequence[Access],
        locations: Sequence[BufferLocation],
    ) -> None:
        """Index a call, and drop the earlier uses that it both waits for and covers."""
        self._queues.add(queue)
        for (start, end, writes), location in zip(accesses, locations, strict=True):
            new = _Use(location.offset + start, location.offset + end, event, queue)
            # A write replaces earlier writes and reads. A read replaces only its own queue's reads.
            for wrote in (True, False) if writes else (False,) if queue else ():
                if earlier := self._uses.get((location.allocation, wrote)):
                    earlier[:] = [
                        use
                        for use in earlier
                        if not (new.start <= use.start and use.end <= new.end)
                        or not (writes or use.in_order_queue == queue)
                    ]
            self._uses.setdefault((location.allocation, writes), []).append(new)
            self._use_count += 1

    def prune(self) -> None:
        """Drop the calls that have finished."""
        # Reading an event's status is slow on a GPU. These calls finish in order, so bisect them.
        calls = list(self.unindexed.items())
        first_pending = bisect.bisect(calls, False, key=lambda call: is_pending(call[1][0]))
        self.unindexed = dict(calls[first_pending:])
        self._uses = {
            key: pending
            for key, uses in self._uses.items()
            if (pending := [use for use in uses if is_pending(use.event)])
        }
        self._queues = {use.in_order_queue for uses in self._uses.values() for use in uses}
        self._use_count = sum(map(len, self._uses.values()))
        self.prune_at = max(2 * (self._use_count + len(self.unindexed)), _MIN_COUNT_TO_PRUNE)
