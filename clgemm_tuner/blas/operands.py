"""Brings operands to one queue, and keeps their events as PyOpenCL's own routines do."""

import contextlib
import functools
import os
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyopencl as cl
from pyopencl.array import Array, to_device

from clgemm_tuner.model.element import ELEMENTS, Element
from clgemm_tuner.runtime.devices import choose_device

_CHOOSING = threading.Lock()


def common_element(operands: Mapping[str, Any]) -> Element:
    """The type that all operands share."""
    for name, operand in operands.items():
        if not isinstance(operand, Array | np.ndarray):
            raise TypeError(f"{name} is a {type(operand).__name__}; give a PyOpenCL or NumPy array")
    for element in ELEMENTS.values():
        if all(operand.dtype == element.dtype for operand in operands.values()):
            return element
    given = ", ".join(f"{name} is {operand.dtype}" for name, operand in operands.items())
    known = " or ".join(f"all {element.dtype}" for element in ELEMENTS.values())
    raise TypeError(f"{given}; make them {known}")


def common_queue(operands: Mapping[str, Any], queue: Any) -> Any:
    """The given queue, else an operand's, else one on the default device."""
    arrays = {name: one for name, one in operands.items() if isinstance(one, Array)}
    if queue is None:
        queue = next((one.queue for one in arrays.values() if one.queue is not None), None)
    if queue is None and arrays:
        raise ValueError("no operand has a queue; pass one as `queue`")
    if queue is None:
        with _CHOOSING:
            return _default_queue(os.environ.get("CLGEMM_TUNER_DEVICE"))
    for name, array in arrays.items():
        if array.context != queue.context:
            raise ValueError(f"{name} belongs to another context than the queue; use one for all")
    return queue


@functools.cache
def _default_queue(choice: str | None) -> Any:
    return cl.CommandQueue(cl.Context([choose_device().handle]))


def on_device(operand: Any, queue: Any) -> Any:
    if isinstance(operand, Array):
        return operand
    if operand.nbytes > queue.device.max_mem_alloc_size:
        raise ValueError(
            f"an operand of {operand.nbytes:,} bytes is over the largest buffer of "
            f"{queue.device.name}, {queue.device.max_mem_alloc_size:,} bytes; split the call"
        )
    return to_device(queue, np.asarray(operand, order="F" if operand.flags.fnc else "C"))


def supersede_events(output: Any, waited_for: Sequence[Any], event: Any) -> None:
    """Makes `event` the one that readers of `output` wait for.

    `Array.add_event` would block the host once a dozen calls were queued.
    """
    output.events.append(event)
    for earlier in waited_for:
        with contextlib.suppress(ValueError):  # another thread's call removed it
            output.events.remove(earlier)
