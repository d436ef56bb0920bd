"""Lists the OpenCL devices, tests whether they work, and chooses one."""

import contextlib
import os
import secrets
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import pyopencl as cl

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.device_index import (
    DeviceChoice,
    DeviceType,
    parse_choice,
    platform_and_device,
)
from clgemm_tuner.model.digest import digest
from clgemm_tuner.model.errors import DeviceError, UsageError
from clgemm_tuner.model.plan import Kernel
from clgemm_tuner.runtime.compiler_folders import require_writable_folders
from clgemm_tuner.runtime.forking import begin_using_opencl, require_running_driver
from clgemm_tuner.runtime.programs import build_program, environment_options

ONE_LINE_KERNEL = Kernel("probe", "__kernel void probe(__global int* x) { x[0] = 42; }")


@dataclass(frozen=True)
class AttachedDevice:
    """A device that is attached to some machine, with its OpenCL indices on that machine.

    Unlike a `Device`, which only describes a model, this identifies one device that can be opened.
    """

    platform_index: int
    device_index: int
    device: Device
    handle: Any  # the pyopencl.Device; None outside the process that listed it
    platform_version: str
    build_options: tuple[str, ...]  # those that environment variables add
    hardware: str  # equal for one chip under two platforms, but not for two chips of one model
    is_integrated: bool

    @classmethod
    def of(cls, platform_index: int, device_index: int, handle: Any) -> Self:
        device, hardware = Device.from_opencl(handle), hardware_of(handle)
        software = handle.platform.version, environment_options()
        is_integrated = device.kind == "gpu" and bool(handle.host_unified_memory)
        return cls(platform_index, device_index, device, handle, *software, hardware, is_integrated)

    @property
    def type(self) -> DeviceType:
        return DeviceType(self.device.kind)

    @property
    def rank(self) -> tuple[int, bool, int]:
        """Return a sort key that puts the best device first: by type, discrete, then largest."""
        return list(DeviceType).index(self.type), self.is_integrated, -self.device.compute_units

    @property
    def kind_key(self) -> tuple[object, ...]:
        """Return everything about the device and its driver that a trial's result depends on.

        The memory sizes are left out, because PoCL derives them from the memory that is free.
        """
        device = self.device
        hardware = (device.identity, device.version, device.max_group_size, device.local_bytes)
        return hardware, (device.driver, self.platform_version, self.build_options)

    @property
    def indices(self) -> tuple[int, int]:
        return self.platform_index, self.device_index

    def __str__(self) -> str:
        return f"{self.platform_index}:{self.device_index} {self.device.name}"


def attached_devices() -> list[AttachedDevice]:
    """Return every device of every platform. Raise DeviceError if there is none."""
    begin_using_opencl()
    platforms = _list_or_empty(cl.get_platforms)
    found = [
        AttachedDevice.of(platform_index, device_index, handle)
        for platform_index, platform in enumerate(platforms)
        for device_index, handle in enumerate(_list_or_empty(platform.get_devices))
    ]
    if not found:
        for platform in platforms:  # PoCL offers no device if it cannot write its cache
            require_writable_folders(platform.name)
        raise DeviceError(
            "no OpenCL driver offers a device; install your GPU's driver, or PoCL for the CPU "
            "(apt install pocl-opencl-icd, or pip install 'pyopencl[pocl]')"
        )
    return found


def device_flags(handle: Any) -> str:
    """Return the flags that choose this `pyopencl.Device`, or "" if it is the only device."""
    everything = attached_devices()
    found = [one.indices for one in everything if one.handle == handle]
    return " --platform {} --device {}".format(*found[0]) if found and everything[1:] else ""


def hardware_of(handle: Any) -> str:
    """Return the `AttachedDevice.hardware` of a `pyopencl.Device`."""
    if (device := Device.from_opencl(handle)).is_cpu:
        return "cpu"  # all CPU devices run on the same cores
    listed = _list_or_empty(handle.platform.get_devices)
    index = listed.index(handle) if handle in listed else 0  # a sub-device is not listed
    return digest(device.name, _bus_address(device, handle) or index)[:16]


def _bus_address(device: Device, handle: Any) -> tuple[int, ...] | None:
    """Return the device's PCI address, if the driver reports one.

    Unlike an index, it stays the same when a variable such as CUDA_VISIBLE_DEVICES hides other
    devices.
    """
    with contextlib.suppress(cl.Error):
        if "cl_nv_device_attribute_query" in device.extensions:
            return handle.pci_domain_id_nv, handle.pci_bus_id_nv, handle.pci_slot_id_nv
        if "cl_amd_device_attribute_query" in device.extensions:
            return (topology := handle.topology_amd).bus, topology.device, topology.function
    return None


def _list_or_empty(query: Callable[[], Any]) -> list[Any]:
    try:
        return list(query())
    except cl.Error:  # OpenCL reports "none" as an error
        return []


def open_queue(handle: Any, properties: int = 0) -> Any:
    """Return a queue in a new context, which lives as long as the queue.

    Intel's runtime invalidates a context when its last user releases it, even if it has queues.
    """
    require_running_driver(handle)
    context = cl.Context([handle])
    queue = cl.CommandQueue(context, properties=properties)
    queue.kept_context = context
    return queue


def probe(queue: Any, uncached: bool = False) -> None:
    """Build and run a one-line kernel. Raise `pyopencl.Error` if the driver cannot.

    With `uncached` the kernel is one that no cache has seen, so the compiler has to work.
    """
    source = ONE_LINE_KERNEL
    if uncached:
        source = replace(source, source=source.source.replace("42", str(secrets.randbits(31))))
    target = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, 4)
    kernel = cl.Kernel(
        build_program(queue.context, queue.device, source, not uncached), source.name
    )
    kernel.set_arg(0, target)
    cl.enqueue_nd_range_kernel(queue, kernel, (1,), (1,)).wait()


def fault_in_process(attached: AttachedDevice) -> str | None:
    """Return the driver's error if the device cannot build and run a kernel, or else None."""
    try:
        probe(open_queue(attached.handle))
    except cl.Error as error:
        return str(error)
    return None


def cannot_build(attached: AttachedDevice, log: str) -> DeviceError:
    """Return the error for a device that fails the one-line test, with the driver's `log`."""
    return DeviceError(
        f"{attached.device.name} cannot build and run a one-line kernel; "
        "fix the error that follows, or choose another device from the `devices` command",
        log,
    )


def choose_device(
    platform: int | None = None,
    device: DeviceChoice | None = None,
    fault: Callable[[AttachedDevice], str | None] = fault_in_process,
) -> AttachedDevice:
    """Return the best matching device for which `fault` finds no error, or else the best.

    With neither a platform nor a device, `CLGEMM_TUNER_DEVICE` says which devices match.
    """
    if platform is None and device is None:
        device = _from_environment()
    ranked = sorted(devices_at(platform, device), key=lambda one: one.rank)
    # If only one device matches, it is not tested: its first use reports any error.
    working = (one for one in ranked if len(ranked) == 1 or fault(one) is None)
    return next(working, ranked[0])


def devices_at(platform: int | None, device: DeviceChoice | None) -> list[AttachedDevice]:
    """Return the matching devices, where None matches any. Raise UsageError if there are none."""
    platform, device = platform_and_device(platform, device)
    everything = attached_devices()
    matching = [
        one
        for one in everything
        if platform in (None, one.platform_index) and device in (None, one.device_index, one.type)
    ]
    if not matching:
        wanted = [] if platform is None else [f"platform {platform}"]
        if isinstance(device, DeviceType):
            wanted.insert(0, f"{device.value} device")
        elif device is not None:
            wanted.insert(0, f"device {device}")
        raise UsageError(
            f"there is no {' on '.join(wanted)}; "
            f"choose a PLATFORM:DEVICE from {'; '.join(map(str, everything))}"
        )
    return matching


def _from_environment() -> DeviceChoice | None:
    text = os.environ.get("CLGEMM_TUNER_DEVICE", "").strip()
    if not text:
        return None
    try:
        return parse_choice(text)
    except ValueError as error:
        raise UsageError(f"CLGEMM_TUNER_DEVICE cannot be {text!r}: give {error}") from None
