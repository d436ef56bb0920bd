"""Measures the power that an NVIDIA GPU draws, from NVML's energy counter. It sets nothing."""

import functools
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from clgemm_tuner.model.errors import DeviceError, MachineError
from clgemm_tuner.model.steps import Clock

LONGEST_S = 5.0
# The counter advances in steps, 20 to 100 ms apart, and the clocks need time to follow a load.
_SETTLING_S, _WINDOW_S, _POLL_S = 0.25, 0.5, 0.001
Counter = Callable[[], int]  # returns the millijoules since the driver was loaded
RunUntil = Callable[[Callable[[], bool]], None]  # keeps the device busy until told to stop


@functools.cache
def energy_counter(handle: Any) -> Counter:
    """Return the counter of a `pyopencl.Device`. Raise DeviceError if it has none."""
    if "cl_nv_device_attribute_query" not in handle.extensions:
        raise DeviceError("only NVIDIA's GPUs have the counter that is read; use one of those")
    try:
        import pynvml
    except ImportError:
        raise DeviceError("NVML's module is missing; pip install 'clgemm_tuner[energy]'") from None
    try:
        pynvml.nvmlInit()
        # The slot is the PCI device's number, and NVML names every GPU as function 0.
        address = handle.pci_domain_id_nv, handle.pci_bus_id_nv, handle.pci_slot_id_nv
        gpu = pynvml.nvmlDeviceGetHandleByPciBusId("{:08X}:{:02X}:{:02X}.0".format(*address))
        counter = functools.partial(pynvml.nvmlDeviceGetTotalEnergyConsumption, gpu)
        counter()
    except pynvml.NVMLError as error:
        raise DeviceError(f"NVML says '{error}'; its counter needs Volta or later") from None
    return counter


def why_no_counter(queue: Any) -> str | None:
    try:
        energy_counter(queue.device)
    except DeviceError as error:
        return str(error)
    return None


def power_during(counter: Counter, run_until: RunUntil) -> float:
    """Return the mean watts while `run_until` keeps the device busy."""
    with ThreadPoolExecutor(1) as thread:
        watts = thread.submit(mean_power, counter, Clock(), time.sleep)
        run_until(watts.done)
        return watts.result()


def mean_power(counter: Counter, clock: Clock, sleep: Callable[[float], None]) -> float:
    """Return the watts between two of the counter's steps, so that no part of a step is lost."""
    began, last, first = clock.now(), counter(), None
    while clock.now() - began < LONGEST_S:
        sleep(_POLL_S)
        before, last, now = last, counter(), clock.now()
        if last == before or now - began < _SETTLING_S:
            continue
        first = first or (now, last)
        if now - first[0] >= _WINDOW_S:
            return (last - first[1]) / (now - first[0]) / 1e3
    raise MachineError("the GPU's energy counter does not advance; tune without measuring energy")
