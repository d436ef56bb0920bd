"""What is known about a device, without a handle to it."""

from dataclasses import dataclass
from typing import Any, Self

from clgemm_tuner.model.naming import model_key, platform_key

_CPU_BIT, _GPU_BIT = 1 << 1, 1 << 2  # of cl_device_type
_FEW_UNITS = 8


@dataclass(frozen=True)
class Device:
    """Identity, limits and features. The defaults describe a modest GPU."""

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
    vector_bytes: int = 4  # a native vector of floats
    extensions: tuple[str, ...] = ("cl_khr_fp64",)
    features: tuple[str, ...] = ()  # the probes that its compiler builds
    architecture: str = ""  # if the driver tells it apart from the name, such as sm_90

    @classmethod
    def from_opencl(cls, handle: Any) -> Self:
        """Describes a `pyopencl.Device`, but for its features."""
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
        )

    @property
    def identity(self) -> tuple[str, str, int]:
        """Devices of one identity share their winners. A driver update leaves it unchanged."""
        return model_key(self.name, self.version), platform_key(self.platform), self.compute_units

    @property
    def is_cpu(self) -> bool:
        return self.kind == "cpu"

    @property
    def stream_bytes(self) -> int:
        """Of an operand that the caches will not hold. Drivers understate their sizes."""
        return (64 if self.compute_units <= _FEW_UNITS else 128) << 20

    def holds_group(self, *shape: int) -> bool:
        """Whether a work-group of this shape is within the device's limits."""
        items = 1
        for extent, limit in zip(shape, self.max_group_shape, strict=False):
            if extent > limit:
                return False
            items *= extent
        return items <= self.max_group_size
