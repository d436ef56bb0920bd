"""Finds the features of a device, by building, launching and checking each one's probe."""

import dataclasses
import functools
import warnings
from typing import Any

import numpy as np
import pyopencl as cl

from clgemm_tuner import catalog
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.feature import Feature
from clgemm_tuner.model.plan import Kernel
from clgemm_tuner.model.routine import Routine
from clgemm_tuner.runtime.programs import build_program

_PROBED: dict[Any, Device] = {}
_described = functools.cache(Device.from_opencl)


def described_for(routine: Routine, handle: Any, context: Any = None) -> Device:
    """Return the device, with its features only if some variant of the routine could use one.

    Probing can take seconds, which the other routines should not have to wait for.
    """
    device, features = _described(handle), catalog.features()
    if any(features[name].is_worth_probing(device) for name in routine.feature_names):
        return probed(handle, context)
    return device


def probed(handle: Any, context: Any = None) -> Device:
    """Return the device with all its features. Passing a context saves creating one."""
    if handle not in _PROBED:
        device = _described(handle)
        possible = [one for one in catalog.features().values() if one.is_worth_probing(device)]
        try:
            # The queue is a new one, because the caller's may be waiting for an event.
            queue = cl.CommandQueue(context or cl.Context([handle]), handle) if possible else None
        except cl.Error:  # the device's first real use will report the error
            return device
        built = functools.cache(functools.partial(_built, queue))  # features may share a probe
        found = sorted(x.name for x in possible if _is_supported(x, built(x.probe()), queue))
        _PROBED[handle] = dataclasses.replace(device, features=tuple(found))
    return _PROBED[handle]


def _built(queue: Any, probe: Kernel) -> Any:
    """Return the probe's program, or None if it does not build."""
    try:
        return build_program(queue.context, queue.device, probe)
    except cl.Error:
        return None


def _is_supported(feature: Feature, program: Any, queue: Any) -> bool:
    """Return whether the probe gives its expected result.

    A failed build, or zeros, means that the feature is missing. Other failures get a warning.
    """
    if program is None:
        return False
    try:
        result = _run(feature, cl.Kernel(program, feature.probe().name), queue)
    except cl.Error as error:
        failure = f"could not be launched ({error})"
    else:
        if np.array_equal(result, np.array(feature.expected, feature.dtype)):
            return True
        if not result.any():
            return False
        failure = f"gave {result.tolist()} instead of {list(feature.expected)}"
    warnings.warn(
        f"the probe for the feature {feature.name} builds on {queue.device.name.strip()}, but "
        f"{failure}; the kernels that need this feature will not be used",
        stacklevel=1,
    )
    return False


def _run(feature: Feature, kernel: Any, queue: Any) -> Any:
    numbers = np.array(feature.initial, feature.dtype)
    buffer = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=numbers)
    kernel.set_arg(0, buffer)
    extent = feature.work_items * feature.work_groups
    cl.enqueue_nd_range_kernel(queue, kernel, (extent,), (feature.work_items,))
    cl.enqueue_copy(queue, numbers, buffer)
    return numbers
