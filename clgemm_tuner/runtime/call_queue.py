"""Enqueues a call after the commands that it depends on, and gives it scratch buffers."""

import contextlib
from collections.abc import Sequence
from typing import Any

import pyopencl as cl

from clgemm_tuner.runtime import eventless
from clgemm_tuner.runtime.bound_plan import BoundPlan
from clgemm_tuner.runtime.ordering import Access, BufferLocation, CallOrder
from clgemm_tuner.runtime.scratch import ScratchPool

_ORDERS: dict[int, CallOrder] = {}  # by the address of the context
_SCRATCH: dict[int, ScratchPool] = {}  # by the address of the device


class LaunchRefused(Exception):
    """The driver refused a launch of a call. `error` is its `pyopencl.Error`."""

    def __init__(self, error: Any) -> None:
        self.error = error


class CallQueue:
    """A `pyopencl.CommandQueue`, with its context's `CallOrder` and its device's `ScratchPool`."""

    def __init__(self, queue: Any) -> None:
        self.queue, self._context, device = queue, queue.context, queue.device
        out_of_order = queue.properties & cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
        self._address = None if out_of_order else queue.int_ptr
        self._is_eventless = eventless.is_faster_on(queue)
        self._scratch_user = (self._context.int_ptr, self._address)
        if self._context.int_ptr not in _ORDERS:  # the events of a dropped context keep it alive
            _forget_ended_calls()
        self._order = _ORDERS.setdefault(self._context.int_ptr, CallOrder())
        self._scratch = _SCRATCH.setdefault(device.int_ptr, ScratchPool(device))

    def enqueue(
        self,
        bound: BoundPlan,
        inputs: Sequence[Any],
        buffers: list[Any],
        accesses: Sequence[Access],
        locations: tuple[BufferLocation, ...],
        scalars: tuple[Any, ...],
        events: list[Any],
    ) -> Any:
        """Enqueue a call that starts after `events`, and return the event that marks its end.

        `buffers`, `accesses` and `locations` have one element for each operand. `inputs` are the
        PyOpenCL arrays that the call only reads. Raise LaunchRefused if the driver refuses a
        launch.
        """
        order, address, repeated = self._order, self._address, None
        with order.lock:
            if order.only_queue == address:
                waits = []
                for event in events:  # the queue itself runs its earlier calls first
                    if (earlier := order.unindexed.get(id(event))) is None:
                        waits += unfinished([event], inputs)
                    elif earlier[1] is accesses and earlier[2] == locations:
                        repeated = id(event)
            else:
                waits = unfinished(events, inputs) + order.conflicts(address, accesses, locations)
            if bound.scratch_bytes:
                event = self._enqueue_with_scratch(bound, buffers, locations, scalars, waits)
            else:
                try:
                    launched = bound.enqueue(
                        self.queue, buffers, scalars, waits or None, locations, self._is_eventless
                    )
                except cl.Error as error:
                    raise LaunchRefused(error) from None
                event = launched[-1]
            if order.only_queue == address:
                order.unindexed[id(event)] = event, accesses, locations
                if repeated:  # this call uses the same memory, and ends later
                    del order.unindexed[repeated]
                elif len(order.unindexed) > order.prune_at:
                    order.prune()
            else:
                order.add(address, event, accesses, locations)
        self.queue.flush()  # otherwise another queue could wait for the event forever
        return event

    def _enqueue_with_scratch(
        self,
        bound: BoundPlan,
        buffers: list[Any],
        locations: tuple[BufferLocation, ...],
        scalars: tuple[Any, ...],
        waits: list[Any],
    ) -> Any:
        user = self._scratch_user if self._address else object()
        scratch = self._scratch.by_user.get(user)
        if not (scratch and (held := scratch.held_for(bound))):
            scratch = self._scratch.take(self._context, user, bound, waits)
            held = scratch.buffers_of(bound)
            waits = waits if scratch.is_idle else [*waits, scratch.last_use]
        try:
            events = bound.enqueue(
                self.queue, buffers + held, scalars, waits or None, locations, self._is_eventless
            )
        except cl.Error as error:  # the launches before the one that failed still use the scratch
            earlier = [cl.enqueue_marker(self.queue), *waits]
            scratch.last_use = cl.enqueue_marker(self.queue, earlier)
            raise LaunchRefused(error) from None
        scratch.last_use = events[-1]
        return events[-1]


def unfinished(events: Sequence[Any], arrays: Sequence[Any] = ()) -> list[Any]:
    """Return the events that are not complete, and flush the queues that have not submitted them.

    Complete events are removed from `arrays`. An array that is only read would otherwise keep the
    event of its upload forever.
    """
    pending = []
    for event in events:
        status = event.command_execution_status
        if status != cl.command_execution_status.COMPLETE:
            pending.append(event)
        else:
            for array in (one for one in arrays if event in one.events):
                with contextlib.suppress(ValueError):  # another thread has removed it
                    array.events.remove(event)
        if status == cl.command_execution_status.QUEUED:
            # OpenCL need not start a command until its queue is flushed or released.
            with contextlib.suppress(cl.Error):
                if (its_queue := event.command_queue) is not None:
                    its_queue.flush()
    return pending


def release_scratch_and_events() -> None:
    """Free all scratch buffers, and drop the events of calls that have finished."""
    for scratch in list(_SCRATCH.values()):
        scratch.clear()
    _forget_ended_calls()


def _forget_ended_calls() -> None:
    for order in list(_ORDERS.values()):
        with order.lock:
            order.prune()
