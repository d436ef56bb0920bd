"""What first-call tuning waits for: the call's operands, and the device's lock."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pyopencl as cl

from clgemm_tuner.model.errors import DeviceBusyError, MachineError
from clgemm_tuner.runtime.device_lock import DeviceLock
from clgemm_tuner.runtime.devices import hardware_of
from clgemm_tuner.runtime.ordering import is_pending

OPERANDS_WAIT_S, LOCK_WAIT_S = 5.0, 8.0
_SHORT_WAIT_S = 0.01
_POLL_S = 0.001
_THIS_PROCESS = threading.Lock()


def unfinished_work(queue: Any, events: Sequence[Any], is_patient: bool) -> Any:
    """Wait for the events and the queue. Return None, or an event that has still not ended.

    The wait is limited, since they may depend on a user event that the caller sets later.
    """
    for event in events:
        if event.command_type == cl.command_type.USER and is_pending(event):
            return event
    markers = [cl.enqueue_marker(queue), cl.enqueue_marker(queue, list(events))]
    queue.flush()
    gives_up_at = time.monotonic() + (OPERANDS_WAIT_S if is_patient else _SHORT_WAIT_S)
    while (marker := next(filter(is_pending, markers), None)) and time.monotonic() < gives_up_at:
        time.sleep(_POLL_S)
    return marker


@contextlib.contextmanager
def device_to_itself(handle: Any, is_needed: Callable[[], bool]) -> Iterator[bool]:
    """Try to hold the device's lock, and yield whether to tune.

    It yields False if tuning is no longer needed, or if others have kept the lock for too long.
    """

    def on_wait(seconds: float) -> None:
        if seconds >= LOCK_WAIT_S or not is_needed():
            raise DeviceBusyError("the device's lock is held")

    with contextlib.ExitStack() as held:
        try:
            held.enter_context(DeviceLock(hardware_of(handle), on_wait).exclusive())
            has_it = True
        except DeviceBusyError:
            has_it = False
        except MachineError:  # no folder can hold a lock, so lock this process
            has_it = held.enter_context(_THIS_PROCESS)
        yield has_it and is_needed()
