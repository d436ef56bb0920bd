"""The probes for what NVIDIA's compiler offers beyond OpenCL."""

import functools
from collections.abc import Mapping

from clgemm_tuner.model import ptx_retarget
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.plan import Kernel
from clgemm_tuner.model.template import render

# The driver reports 48 KiB, but static arrays may take all that the chip has for a group.
_LOCAL_BYTES = {f"local_{size}k": size << 10 for size in (99, 163, 227)}
_DRIVER_BYTES = 1024  # of its own variables, with the alignment that they may cost
_INSTRUCTIONS = ("cp_async", "mma", "mma_f64_wide", "wgmma")
# Other compilers may accept any inline assembly, and abort at the launch.
PTX_COMPILER = "cl_nv_compiler_options"


def local_limit(device: Device) -> int:
    return max([device.local_bytes, *(_LOCAL_BYTES.get(name, 0) for name in device.features)])


def local_room(device: Device) -> int:
    """The bytes that a kernel's own arrays may take."""
    return local_limit(device) - _DRIVER_BYTES


@functools.cache
def probes() -> Mapping[str, Kernel]:
    sizes = dict.fromkeys(_INSTRUCTIONS, 2 * _DRIVER_BYTES) | _LOCAL_BYTES
    return {
        name: Kernel(
            "probe",
            render("ptx_probe.mako", feature=name, local_bytes=size - _DRIVER_BYTES),
            step=ptx_retarget.STEP if name == "wgmma" else "",
        )
        for name, size in sizes.items()
    }
