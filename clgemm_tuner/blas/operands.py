"""Checks the kinds of a call's arguments, and finds its queue."""

import numbers
import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pyopencl as cl
from pyopencl.array import Array

from clgemm_tuner.blas.caches import call_cache
from clgemm_tuner.model.element import ELEMENTS, Element
from clgemm_tuner.model.interface import OperandSpec
from clgemm_tuner.model.number_type import FLOAT8, is_numpy_extension, name_of
from clgemm_tuner.model.view import View
from clgemm_tuner.runtime.devices import choose_device, open_queue
from clgemm_tuner.runtime.forking import begin_using_opencl, require_running_driver

_CHOOSING = threading.Lock()
_DEFAULT_QUEUES = call_cache()  # by the value of CLGEMM_TUNER_DEVICE
# Any other subclass has a meaning, such as a mask or a unit, that the kernels would ignore.
_PLAIN_ARRAYS = (np.ndarray, np.memmap, np.matrix)
_NO_SCALAR_TYPES = ("complex_int8", *FLOAT8)  # `with_device_scalars` cannot load these


def dtypes_of(operands: Mapping[str, Any]) -> dict[str, np.dtype[Any]]:
    for name, operand in operands.items():
        if not isinstance(operand, Array | np.ndarray):
            raise TypeError(f"{name} is a {type(operand).__name__}; give a PyOpenCL or NumPy array")
        if isinstance(operand, np.ndarray) and type(operand) not in _PLAIN_ARRAYS:
            raise TypeError(
                f"{name} is a {type(operand).__name__}, and the call would ignore what that adds "
                f"to an array; pass np.asarray({name}) to use only its elements"
            )
    return {name: operand.dtype for name, operand in operands.items()}


def common_element(
    dtypes: Mapping[str, np.dtype[Any]], specs: Mapping[str, OperandSpec], types: Sequence[str]
) -> Element:
    """Return the one of `types` that the operands have, or raise TypeError.

    An operand that is declared with another type, such as an array of indices, must have that one.
    """
    shared = {name: dtype for name, dtype in dtypes.items() if not specs[name].type}
    supported = [one for one in ELEMENTS.values() if one.a_type in types]
    for element in supported:
        if all(dtype == element.dtype for dtype in shared.values()):
            for name, dtype in dtypes.items():
                if name not in shared and dtype != (wanted := specs[name].dtype(element)):
                    raise TypeError(f"{name} is {dtype}; give {wanted}")
            return element
    given = ", ".join(f"{name} is {dtype}" for name, dtype in shared.items())
    known = ", ".join(str(element.dtype) for element in supported)
    raise TypeError(f"{given}; give all the same type, one of {known}")


def unwrapped(given: Any) -> Any:
    """Return a NumPy scalar, or a NumPy array with no dimensions, as a `numbers.Number`."""
    scalar = given[()] if isinstance(given, np.ndarray) and not given.ndim else given
    is_foreign = isinstance(scalar, np.generic) and is_numpy_extension(scalar.dtype)
    return scalar.item() if is_foreign else scalar


def read_scalar(name: str, given: Any, element: Element, must_be_real: bool) -> Any:
    """Return alpha or beta as a number or a PyOpenCL array, or raise TypeError.

    An array, of NumPy or PyOpenCL, must have no dimensions.
    """
    if isinstance(given, Array | np.ndarray) and given.ndim:
        raise TypeError(
            f"{name} is an array of the shape {given.shape}; "
            "give a number, or an array with no dimensions"
        )
    if isinstance(scalar := unwrapped(given), Array):
        is_real = scalar.dtype.kind != "c"
    elif isinstance(scalar, numbers.Complex):
        is_real = isinstance(scalar, numbers.Real)
    else:
        raise TypeError(f"{name} is a {type(scalar).__name__}; give a number")
    if not is_real and (must_be_real or not element.is_complex):
        conflict = "this routine needs a real one" if element.is_complex else "the operands are not"
        raise TypeError(f"{name} is complex but {conflict}; give a real number")
    if isinstance(scalar, Array):
        dtypes = (
            element.dtype,
            element.output,
            element.computed,
            element.computed.type(0).real.dtype,
        )
        known = [
            x
            for x in dtypes
            if name_of(x) not in _NO_SCALAR_TYPES and not (must_be_real and x.kind == "c")
        ]
        if scalar.dtype not in known:
            wanted = " or ".join(dict.fromkeys(map(str, known)))
            raise TypeError(f"{name} is {scalar.dtype}; give it as {wanted}")
    return scalar


def read_events(wait_for: Any, queue: Any) -> list[Any]:
    """Return `wait_for` as a list, which must hold events of the queue's context."""
    if not isinstance(wait_for, Iterable):
        raise TypeError(f"wait_for is of type {type(wait_for).__name__}; give a list of events")
    events = list(wait_for)
    for event in events:
        if not isinstance(event, cl.Event):
            raise TypeError(f"wait_for holds a {type(event).__name__}; give only pyopencl.Event")
        if event.context != queue.context:
            raise ValueError("wait_for holds an event of another context; use one for all")
    return events


def view_of(name: str, array: Any) -> View:
    """Return the layout of a PyOpenCL array, in elements."""
    size = array.dtype.itemsize
    if any(place % size for place in (*array.strides, array.offset)):
        raise ValueError(f"{name} has an offset or a stride that is not a whole number of elements")
    strides = tuple(int(stride) // size for stride in array.strides)
    return View(tuple(map(int, array.shape)), strides, int(array.offset) // size)


def common_queue(operands: Mapping[str, Any], queue: Any) -> Any:
    """Return the given queue, or else an operand's, or else one on the default device."""
    begin_using_opencl()
    if not isinstance(queue, cl.CommandQueue | None):
        raise TypeError(f"queue is a {type(queue).__name__}; give a pyopencl.CommandQueue")
    arrays = {name: one for name, one in operands.items() if isinstance(one, Array)}
    if queue is None:
        queue = next((one.queue for one in arrays.values() if one.queue is not None), None)
    if queue is None and arrays:
        raise ValueError("no operand has a queue; pass one as `queue`")
    if queue is None:
        return _default_queue()
    require_running_driver(queue.device)
    for name, array in arrays.items():
        if array.context != queue.context:
            raise ValueError(f"{name} belongs to another context than the queue; use one for all")
    return queue


def _default_queue() -> Any:
    choice = os.environ.get("CLGEMM_TUNER_DEVICE")
    with _CHOOSING:
        if (queue := _DEFAULT_QUEUES.get(choice)) is None:
            queue = _DEFAULT_QUEUES[choice] = open_queue(choose_device().handle)
    return queue
