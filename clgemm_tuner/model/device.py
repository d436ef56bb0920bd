"""A description of a device, which needs no OpenCL handle."""

from dataclasses import dataclass
from typing import Any, Self

from clgemm_tuner.model.errors import DeviceError
from clgemm_tuner.model.naming import model_key, platform_key

POCL = "Portable Computing Language"  # the name of its platform
_CPU_BIT, _GPU_BIT = 1 << 1, 1 << 2  # of cl_device_type
_FEW_UNITS = 8


@dataclass(frozen=True)
class Device:
    """A device's identity, limits and features. The defaults describe a small GPU."""

    name: str
    vendor: str = ""
    platform: str = ""
    driver: str = ""
    version: str = ""
    kind: str = "gpu"  # "gpu", "cpu" or "accelerator"
    compute_units: int = 16
    max_group_size: int = 256
    max_group_shape: tuple[int, ...] = (256, 256, 64)
    local_bytes: int = 32 << 10
    global_bytes: int = 2 << 30
    max_buffer_bytes: int = 512 << 20
    vector_bytes: int = 4  # the size of a native vector of floats
    extensions: tuple[str, ...] = ("cl_khr_fp64",)
    features: tuple[str, ...] = ()  # the names of those whose probes passed
    architecture: str = ""  # such as sm_90, if the driver reports one
    has_long: bool = True  # 64-bit integers, which are optional in the embedded profile

    @classmethod
    def from_opencl(cls, handle: Any) -> Self:
        """Describe a `pyopencl.Device`. The features are left empty, since they need probes."""
        is_gpu, is_cpu = handle.type & _GPU_BIT, handle.type & _CPU_BIT
        extensions, architecture = tuple(sorted(handle.extensions.split())), ""
        if "cl_nv_device_attribute_query" in extensions:
            major, minor = handle.compute_capability_major_nv, handle.compute_capability_minor_nv
            architecture = f"sm_{major}{minor}"
        return cls(
            name=handle.name.strip(),
            vendor=handle.vendor.strip(),
            platform=handle.platform.name.strip(),
            driver=handle.driver_version.strip(),
            version=handle.version.strip(),
            kind="gpu" if is_gpu else "cpu" if is_cpu else "accelerator",
            compute_units=handle.max_compute_units,
            max_group_size=handle.max_work_group_size,
            max_group_shape=tuple(handle.max_work_item_sizes),
            local_bytes=handle.local_mem_size,
            global_bytes=handle.global_mem_size,
            max_buffer_bytes=handle.max_mem_alloc_size,
            vector_bytes=4 * handle.native_vector_width_float,
            extensions=extensions,
            architecture=architecture,
            has_long=handle.profile.strip() != "EMBEDDED_PROFILE" or "cles_khr_int64" in extensions,
        )

    @property
    def identity(self) -> tuple[str, str, int]:
        """The key under which winners are stored. A driver update does not change it."""
        return model_key(self.name, self.version), platform_key(self.platform), self.compute_units

    @property
    def is_cpu(self) -> bool:
        return self.kind == "cpu"

    @property
    def stream_bytes(self) -> int:
        """The size of an operand that is too large for the caches, which drivers understate."""
        return (64 if self.compute_units <= _FEW_UNITS else 128) << 20

    def require_long(self) -> None:
        """Raise DeviceError if the device lacks the type in which all routines index memory."""
        if not self.has_long:
            raise DeviceError(
                f"{self.name} has OpenCL's embedded profile without cles_khr_int64, and the "
                "kernels need 64-bit integers (long); use another device"
            )

    def allows_work_group(self, *shape: int) -> bool:
        """Return whether a work-group of this shape is within the device's limits."""
        items = 1
        for extent, limit in zip(shape, self.max_group_shape, strict=False):
            if extent > limit:
                return False
            items *= extent
        return items <= self.max_group_size
