"""Reads a call's operands and factors, and finds its queue."""

import functools
import numbers
import os
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyopencl as cl
from pyopencl.array import Array

from clgemm_tuner.model.element import ELEMENTS, Element
from clgemm_tuner.model.view import View
from clgemm_tuner.runtime.devices import choose_device

_CHOOSING = threading.Lock()


def dtypes_of(operands: Mapping[str, Any]) -> dict[str, np.dtype[Any]]:
    for name, operand in operands.items():
        if not isinstance(operand, Array | np.ndarray):
            raise TypeError(f"{name} is a {type(operand).__name__}; give a PyOpenCL or NumPy array")
    return {name: operand.dtype for name, operand in operands.items()}


def common_element(dtypes: Mapping[str, np.dtype[Any]]) -> Element:
    """The type that all operands share."""
    for element in ELEMENTS.values():
        if all(dtype == element.dtype for dtype in dtypes.values()):
            return element
    given = ", ".join(f"{name} is {dtype}" for name, dtype in dtypes.items())
    known = ", ".join(str(element.dtype) for element in ELEMENTS.values())
    raise TypeError(f"{given}; give all the same type, one of {known}")


def read_factors(names: Sequence[str], given: Sequence[Any], is_complex: bool) -> tuple[Any, ...]:
    """An array of no dimensions gives its number."""
    factors = [x[()] if isinstance(x, np.ndarray) and not x.ndim else x for x in given]
    factors = [float(x) if type(x).__name__ == "bfloat16" else x for x in factors]
    for name, factor in zip(names, factors, strict=True):
        if not isinstance(factor, numbers.Complex):
            mend = "its value, from `get()`" if isinstance(factor, Array) else "a number"
            raise TypeError(f"{name} is a {type(factor).__name__}; give {mend}")
        if not (is_complex or isinstance(factor, numbers.Real)):
            raise TypeError(f"{name} is complex but the operands are not; give a real number")
    return tuple(factors)


def view_of(name: str, array: Any) -> View:
    """Of a device array."""
    size = array.dtype.itemsize
    if any(place % size for place in (*array.strides, array.offset)):
        raise ValueError(f"{name} has an offset or a stride that is not whole elements")
    strides = tuple(int(stride) // size for stride in array.strides)
    return View(tuple(map(int, array.shape)), strides, int(array.offset) // size)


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
