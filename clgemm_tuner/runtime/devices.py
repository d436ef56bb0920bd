"""Finds OpenCL's devices, and chooses one."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pyopencl as cl

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.errors import DeviceError, UsageError
from clgemm_tuner.model.plan import Kernel
from clgemm_tuner.runtime.programs import build

ONE_LINE_KERNEL = Kernel("probe", "__kernel void probe(__global int* x) { x[0] = 42; }")
_KINDS_BEST_FIRST = ("gpu", "accelerator", "cpu")


@dataclass(frozen=True)
class Attached:
    """A device of this machine, with OpenCL's indices for it."""

    platform_index: int
    device_index: int
    device: Device
    handle: Any

    @property
    def indices(self) -> tuple[int, int]:
        return self.platform_index, self.device_index

    def __str__(self) -> str:
        return f"{self.platform_index}:{self.device_index} {self.device.name}"


def attached_devices() -> list[Attached]:
    found = [
        Attached(platform_index, device_index, Device.from_opencl(handle), handle)
        for platform_index, platform in enumerate(_listed(cl.get_platforms))
        for device_index, handle in enumerate(_listed(platform.get_devices))
    ]
    if not found:
        raise DeviceError(
            "no OpenCL driver offers a device; install your GPU's driver, or PoCL for the CPU "
            "(apt install pocl-opencl-icd, or pip install 'pyopencl[pocl]')"
        )
    return found


def device_flags(handle: Any) -> str:
    """What a command needs in order to run on this `pyopencl.Device`, if there are several."""
    everything = attached_devices()
    found = [one.indices for one in everything if one.handle == handle]
    return " --platform {} --device {}".format(*found[0]) if found and everything[1:] else ""


def _listed(ask: Callable[[], Any]) -> list[Any]:
    try:
        return list(ask())
    except cl.Error:  # OpenCL reports "none" as an error
        return []


def probe(queue: Any) -> None:
    """Builds and runs a one-line kernel. Raises `pyopencl.Error` if the driver cannot."""
    target = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 4)
    kernel = cl.Kernel(build(queue.context, queue.device, ONE_LINE_KERNEL), ONE_LINE_KERNEL.name)
    kernel.set_arg(0, target)
    cl.enqueue_nd_range_kernel(queue, kernel, (1,), (1,)).wait()


def fault_in_process(attached: Attached) -> str | None:
    """The driver's words, if it cannot build and run a kernel."""
    try:
        probe(cl.CommandQueue(cl.Context([attached.handle])))
    except cl.Error as error:
        return str(error)
    return None


def choose_device(
    platform: int | None = None,
    device: int | None = None,
    fault: Callable[[Attached], str | None] = fault_in_process,
) -> Attached:
    """The device with these indices, else the one in `CLGEMM_TUNER_DEVICE`, else the best."""
    if platform is None and device is None:
        platform, device = _from_environment()
    everything = attached_devices()
    matching = [
        one
        for one in everything
        if platform in (None, one.platform_index) and device in (None, one.device_index)
    ]
    if not matching:
        asked = (("platform", platform), ("device", device))
        wanted = ", ".join(f"{name} {index}" for name, index in asked if index is not None)
        raise UsageError(
            f"there is no {wanted}; choose a platform:device from {'; '.join(map(str, everything))}"
        )
    ranked = sorted(matching, key=_merit)
    # A lone device is not probed: its first use reports any fault.
    working = (one for one in ranked if len(ranked) == 1 or fault(one) is None)
    return next(working, ranked[0])


def _merit(attached: Attached) -> tuple[int, bool, int]:
    device = attached.device
    integrated = device.kind == "gpu" and bool(attached.handle.host_unified_memory)
    return _KINDS_BEST_FIRST.index(device.kind), integrated, -device.compute_units


def _from_environment() -> tuple[int | None, int | None]:
    text = os.environ.get("CLGEMM_TUNER_DEVICE", "").strip()
    if not text:
        return None, None
    if not (match := re.fullmatch(r"(?:(\d+)\s*:\s*)?(\d+)", text)):
        raise UsageError(
            f"CLGEMM_TUNER_DEVICE cannot be {text!r}: give PLATFORM:DEVICE, such as 0:0, "
            "from the `devices` command"
        )
    return None if match[1] is None else int(match[1]), int(match[2])
