"""Finds OpenCL's devices, and chooses one."""

import contextlib
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import pyopencl as cl

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.digest import digest
from clgemm_tuner.model.errors import DeviceError, UsageError
from clgemm_tuner.model.plan import Kernel
from clgemm_tuner.runtime.programs import build, outside_options

ONE_LINE_KERNEL = Kernel("probe", "__kernel void probe(__global int* x) { x[0] = 42; }")
_KINDS_BEST_FIRST = ("gpu", "accelerator", "cpu")


@dataclass(frozen=True)
class Attached:
    """A device of some machine, with OpenCL's indices for it there."""

    platform_index: int
    device_index: int
    device: Device
    handle: Any  # none outside the process that listed it
    platform_version: str
    build_options: tuple[str, ...]  # that the environment adds
    hardware: str  # the same for one that is listed twice, but not for two that are alike
    is_integrated: bool

    @classmethod
    def of(cls, platform_index: int, device_index: int, handle: Any) -> Self:
        device, software = Device.from_opencl(handle), (handle.platform.version, outside_options())
        hardware = "cpu"  # all CPU devices run on the same cores
        if not device.is_cpu:
            hardware = digest(device.name, _bus_address(device, handle) or device_index)[:16]
        is_integrated = device.kind == "gpu" and bool(handle.host_unified_memory)
        return cls(platform_index, device_index, device, handle, *software, hardware, is_integrated)

    @property
    def merit(self) -> tuple[int, bool, int]:
        """The best device has the least."""
        device = self.device
        return _KINDS_BEST_FIRST.index(device.kind), self.is_integrated, -device.compute_units

    @property
    def likeness(self) -> tuple[object, ...]:
        """All that a trial's result depends on. PoCL derives its memory sizes from what is free,
        so they are left out."""
        device = self.device
        hardware = (device.identity, device.version, device.max_group_size, device.local_bytes)
        return hardware, (device.driver, self.platform_version, self.build_options)

    @property
    def indices(self) -> tuple[int, int]:
        return self.platform_index, self.device_index

    def __str__(self) -> str:
        return f"{self.platform_index}:{self.device_index} {self.device.name}"


def attached_devices() -> list[Attached]:
    found = [
        Attached.of(platform_index, device_index, handle)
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


def _bus_address(device: Device, handle: Any) -> tuple[int, ...] | None:
    """Unlike an index, it stays when a variable such as CUDA_VISIBLE_DEVICES hides others."""
    with contextlib.suppress(cl.Error):
        if "cl_nv_device_attribute_query" in device.extensions:
            return handle.pci_domain_id_nv, handle.pci_bus_id_nv, handle.pci_slot_id_nv
        if "cl_amd_device_attribute_query" in device.extensions:
            return (place := handle.topology_amd).bus, place.device, place.function
    return None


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


def cannot_build(attached: Attached, log: str) -> DeviceError:
    return DeviceError(
        f"{attached.device.name} cannot build and run a one-line kernel; "
        "mend its driver, or choose another of those that `devices` lists",
        log,
    )


def choose_device(
    platform: int | None = None,
    device: int | None = None,
    fault: Callable[[Attached], str | None] = fault_in_process,
) -> Attached:
    """The device with these indices, else the one in `CLGEMM_TUNER_DEVICE`, else the best."""
    if platform is None and device is None:
        platform, device = _from_environment()
    ranked = sorted(devices_at(platform, device), key=lambda one: one.merit)
    # A lone device is not probed: its first use reports any fault.
    working = (one for one in ranked if len(ranked) == 1 or fault(one) is None)
    return next(working, ranked[0])


def devices_at(platform: int | None, device: int | None) -> list[Attached]:
    """An index of none stands for any. Raises UsageError if there is no such device."""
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
    return matching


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
