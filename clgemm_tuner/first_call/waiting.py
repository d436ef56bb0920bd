"""What a race waits for: its operands, and its turn among threads and processes."""

import contextlib
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyopencl as cl

from clgemm_tuner.model.device import Device
from clgemm_tuner.store.file_names import fingerprint

OPERANDS_PATIENCE_S, TURN_PATIENCE_S = 5.0, 8.0
_GLANCE_S = 0.01
_OPERANDS_POLL_S, _TURN_POLL_S = 0.001, 0.05
_RACING = threading.Lock()  # where there is no folder to lock


def unfinished_work(queue: Any, events: Sequence[Any], is_patient: bool) -> Any:
    """None once the events and all that was queued have ended. Else an event that has not.

    They may hang on a user event that the caller sets only after this call.
    """
    for event in events:
        if event.command_type == cl.command_type.USER and is_pending(event):
            return event
    markers = [cl.enqueue_marker(queue), cl.enqueue_marker(queue, list(events))]
    queue.flush()
    gives_up_at = time.monotonic() + (OPERANDS_PATIENCE_S if is_patient else _GLANCE_S)
    while (marker := next(filter(is_pending, markers), None)) and time.monotonic() < gives_up_at:
        time.sleep(_OPERANDS_POLL_S)
    return marker


def is_pending(event: Any) -> bool:
    return bool(event.command_execution_status > cl.command_execution_status.COMPLETE)


@contextlib.contextmanager
def turn_to_race(folder: Path, device: Device, is_needed: Callable[[], bool]) -> Iterator[bool]:
    """True if a race is still needed and no other is on. A holder that dies frees its turn."""
    gives_up_at = time.monotonic() + TURN_PATIENCE_S
    while is_needed() and time.monotonic() < gives_up_at:
        with _try_turn(folder / f".{fingerprint(device)}.race") as has_turn:
            if has_turn:
                yield is_needed()
                return
        time.sleep(_TURN_POLL_S)
    yield False


@contextlib.contextmanager
def _try_turn(path: Path) -> Iterator[bool]:
    import filelock  # slow to import, and most calls never race

    with contextlib.ExitStack() as held:
        if has_turn := _RACING.acquire(blocking=False):
            held.callback(_RACING.release)
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                held.enter_context(filelock.FileLock(path, timeout=0))
            except filelock.Timeout:
                has_turn = False
            except (OSError, NotImplementedError):
                pass  # storing the winner will say what is wrong with the folder
        yield has_turn
