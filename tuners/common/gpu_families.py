"""The families of GPU that have their own defaults, and the features that tell them apart.

A family is defined only by what a class of device in the C export can require: a vendor, features
and least limits. So C and Python put a device in the same family.
"""

import functools
from dataclasses import dataclass, replace
from typing import Any

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import maximum
from clgemm_tuner.model.feature import Feature
from clgemm_tuner.model.naming import vendor_key
from clgemm_tuner.model.plan import Kernel
from clgemm_tuner.model.template import render

SUB_GROUP_8, REGISTERS_256, WAVE_32 = FAMILY_FEATURES = ("sub_group_8", "registers_256", "wave_32")
REGISTERS_256_OPTION = "-cl-intel-256-GRF-per-thread"
_PROBED_ITEMS = 32
_CORES_OF_A_LARGE_GPU = 32


@dataclass(frozen=True)
class GpuFamily:
    name: str
    vendor: str  # as `vendor_key` gives it
    features: tuple[str, ...] = ()
    local_bytes: int = 32 << 10
    sub_groups: tuple[int, ...] = ()  # the sizes that a kernel can require, the narrowest first
    # Intel's driver counts each vector engine as a compute unit, but a work-group runs on a core.
    units_in_a_core: int = 1

    @functools.cached_property
    def least_member(self) -> Device:
        return Device("", self.vendor, local_bytes=self.local_bytes, features=self.features)

    def includes(self, device: Device) -> bool:
        least = self.least_member
        shapes = zip(device.max_group_shape, least.max_group_shape, strict=False)
        return (
            not device.is_cpu
            and vendor_key(device.vendor, device.name) == self.vendor
            and set(self.features) <= set(device.features)
            and device.local_bytes >= least.local_bytes
            and device.max_group_size >= least.max_group_size
            and all(own >= needed for own, needed in shapes)
        )


# A device is in the first family that includes it.
ARC_A, ARC_B, INTEL_INTEGRATED, RDNA, GCN, ADRENO, MALI = FAMILIES = (
    GpuFamily("Arc A", "intel", (REGISTERS_256, SUB_GROUP_8), 64 << 10, (8, 16, 32), 16),
    GpuFamily("Arc B and Data Center Max", "intel", (REGISTERS_256,), 64 << 10, (16, 32), 8),
    GpuFamily("Intel integrated", "intel", (SUB_GROUP_8,), 64 << 10, (8, 16, 32), 16),
    GpuFamily("RDNA", "amd", (WAVE_32,), 64 << 10),
    GpuFamily("GCN and CDNA", "amd"),
    GpuFamily("Adreno", "qualcomm"),
    GpuFamily("Mali", "arm"),
)
FAMILY_DEVICES = tuple(one.least_member for one in FAMILIES)


def family_of(device: Device) -> GpuFamily | None:
    return next((one for one in FAMILIES if one.includes(device)), None)


def as_modelled(device: Device) -> Device:
    """Return the device as a cost model should see it, with its family's cores and local memory."""
    if not (family := family_of(device)):
        return device
    units: Any = device.compute_units  # an expression, in an export
    if family.units_in_a_core > 1:
        cores = units // family.units_in_a_core
        units = max(cores, 1) if isinstance(cores, int) else maximum(cores, 1)
    return replace(device, compute_units=units, local_bytes=family.local_bytes)


def is_large_gpu(device: Device) -> bool:
    return not device.is_cpu and as_modelled(device).compute_units >= _CORES_OF_A_LARGE_GPU


def _feature(name: str, lanes: int, extension: str, options: tuple[str, ...] = ()) -> Feature:
    """Return a feature whose probe counts the lanes of a sub-group."""

    def probe() -> Kernel:
        names = {"items": _PROBED_ITEMS, "required": 0 if name == WAVE_32 else lanes}
        return Kernel("probe", render("common/sub_group_probe.mako", **names), options)

    return Feature(name, probe, (0,), (lanes,), "uint32", _PROBED_ITEMS, extension)


FEATURES = (
    # Intel's GPU driver always lists this extension. Its CPU runtime, which can also require a
    # sub-group size, does not.
    _feature(SUB_GROUP_8, 8, "cl_intel_driver_diagnostics"),
    # A chip without this mode ignores the option, so only those with XMX, which all have it, count.
    _feature(
        REGISTERS_256, 16, "cl_intel_subgroup_matrix_multiply_accumulate", (REGISTERS_256_OPTION,)
    ),
    _feature(WAVE_32, 32, "cl_amd_device_attribute_query"),
)
