"""Finds what a device's compiler can do, by building probes. None is ever launched."""

import dataclasses
import functools
from typing import Any

import pyopencl as cl

from clgemm_tuner import catalog
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.plan import Kernel
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.runtime.programs import build_anew

_PROBED: dict[Any, Device] = {}
_described = functools.cache(Device.from_opencl)


def described_for(routine: LibraryRoutine, handle: Any, context: Any = None) -> Device:
    """With its features only if the routine has a use for them."""
    device = _described(handle)
    return probed(handle, context) if routine.probed_with in device.extensions else device


def probed(handle: Any, context: Any = None) -> Device:
    """With every feature that any routine asks for. A context saves making one."""
    if handle not in _PROBED:
        device, routines = _described(handle), catalog.routines().values()
        asking = [routine for routine in routines if routine.probed_with in device.extensions]
        probes = {name: x for routine in asking for name, x in routine.probes().items()}
        try:
            context = context or (cl.Context([handle]) if probes else None)
        except cl.Error:  # its first real use will say why
            return device
        features = tuple(name for name in sorted(probes) if _builds(context, handle, probes[name]))
        _PROBED[handle] = dataclasses.replace(device, features=features)
    return _PROBED[handle]


def _builds(context: Any, handle: Any, probe: Kernel) -> bool:
    try:
        build_anew(context, handle, probe)
    except cl.Error:
        return False
    return True
