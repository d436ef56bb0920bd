"""Launches kernels without events, which PyOpenCL has no way to do.

On NVIDIA's driver, a launch that has an event keeps the GPU idle for about 2 µs longer. The event
of a barrier costs the GPU nothing, and on an in-order queue it also marks the end of the call.
"""

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import pyopencl as cl

_PLATFORMS = ("NVIDIA CUDA",)
_NEEDING_EVENTS = (
    cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE
    | cl.command_queue_properties.PROFILING_ENABLE
)


def is_faster_on(queue: Any) -> bool:
    """Return whether the queue's launches should have no events, and can do without them."""
    has_slow_events = queue.device.platform.name in _PLATFORMS
    return has_slow_events and not queue.properties & _NEEDING_EVENTS and _enqueue() is not None


def launcher(
    kernel: Any, global_size: tuple[int, ...], local_size: tuple[int, ...] | None
) -> Callable[[int], int]:
    """Return a function that launches on the queue at an address, and returns OpenCL's status."""
    enqueue, sizes = _enqueue(), ctypes.c_size_t * len(global_size)
    whole, group = sizes(*global_size), local_size and sizes(*local_size)
    arguments = ctypes.c_void_p(kernel.int_ptr), len(global_size), None, whole, group, 0, None, None
    return lambda queue: enqueue(ctypes.c_void_p(queue), *arguments)


@functools.cache
def _enqueue() -> Any:
    """Return `clEnqueueNDRangeKernel` of the library that PyOpenCL is linked to, or else None.

    Windows does not look for a name in the libraries that a module depends on.
    """
    return getattr(ctypes.CDLL(cl._cl.__file__), "clEnqueueNDRangeKernel", None)
