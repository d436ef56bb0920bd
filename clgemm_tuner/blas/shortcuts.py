"""For a routine with a dozen operands, whose layouts and events would cost more than its launch."""

import contextlib
import weakref
from collections.abc import Hashable, Iterable
from typing import Any

import pyopencl as cl

_MOST_REMEMBERED = 64


class SameArrays:
    """Knows a call by the identities of its arrays, for as long as they all live."""

    def __init__(self) -> None:
        self.known: dict[Hashable, tuple[Any, list[Any]]] = {}

    def remember(self, identities: Hashable, prepared: Any, arrays: Iterable[Any]) -> None:
        def forget(_: object) -> None:
            self.known.pop(identities, None)

        if len(self.known) >= _MOST_REMEMBERED:
            self.known.clear()
        watches = [weakref.ref(one, forget) for one in arrays if one is not None]
        self.known[identities] = prepared, watches


def pending_events(arrays: Iterable[Any]) -> list[Any]:
    """It drops the complete ones from the arrays, which keep the event of their upload for ever."""
    pending = []
    for array in arrays:
        for event in array.events[:]:
            if event.command_execution_status != cl.command_execution_status.COMPLETE:
                pending.append(event)
            else:
                with contextlib.suppress(ValueError):  # another thread has dropped it
                    array.events.remove(event)
    return pending
