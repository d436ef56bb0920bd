"""The classes of device for which a header's kernels are rendered.

A class fixes what decides a kernel's source. Compute units and memory stay expressions, so one
class serves a whole family. A device runs the kernels of the first class that it measures up to.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Expression
from clgemm_tuner.model.naming import vendor_key
from clgemm_tuner.store.kinship import MODEST_CPU, MODEST_GPU

OPEN_LIMITS = ("compute_units", "global_bytes", "max_buffer_bytes")
_GENERIC = (MODEST_GPU, *(replace(MODEST_CPU, vector_bytes=size) for size in (64, 32, 0)))
# The least that OpenCL's embedded profile allows.
_LEAST = replace(MODEST_GPU, max_group_size=1, max_group_shape=(1, 1, 1), local_bytes=1 << 10)


@dataclass(frozen=True, order=True)
class DeviceClass:
    """A class sorts after all others that its devices measure up to."""

    vector_bytes: int  # of a CPU
    feature_count: int
    local_bytes: int
    max_group_size: int
    max_group_shape: tuple[int, ...]
    vendor: str  # empty for any
    is_cpu: bool
    features: tuple[str, ...]
    member: Device = field(compare=False)

    @classmethod
    def of(cls, device: Device, known_features: Iterable[str] = ()) -> Self:
        features = tuple(one for one in known_features if one in device.features)
        limits = device.local_bytes, device.max_group_size, group_shape(device)
        make = vendor_key(device.vendor, device.name), device.is_cpu, features
        return cls(device.vector_bytes * device.is_cpu, len(features), *limits, *make, device)

    @property
    def device(self) -> Device:
        open_limits: dict[str, Any] = {name: Expression(name) for name in OPEN_LIMITS}
        return replace(self.member, **open_limits)

    def may_use(self, lender: Device) -> bool:
        """Whether a device of this class could be given the lender's winners."""
        is_of_its_kind = self.is_cpu == lender.is_cpu or self.member is _LEAST
        return is_of_its_kind and self.vendor in ("", vendor_key(lender.vendor, lender.name))


def classes_for(devices: Iterable[Device], known_features: Iterable[str]) -> list[DeviceClass]:
    """In the order in which to try them. Any device measures up to the last."""
    classes = dict.fromkeys(DeviceClass.of(one, known_features) for one in (*devices, *_GENERIC))
    return [*sorted(classes, reverse=True), DeviceClass.of(_LEAST)]


def group_shape(device: Device) -> tuple[int, ...]:
    return (*device.max_group_shape, device.max_group_size, device.max_group_size)[:3]
