"""A feature is something that a device may support beyond OpenCL, such as a matrix instruction.

It is never inferred from a device's name. Its probe kernel is built, launched, and checked against
a known result. A probe that can ask whether the feature is there, as with CPUID, says that it is
not by filling its buffer with zeros. A module of `tuners/` lists the features that it defines in
`FEATURES`, and a variant of any routine may then name them in `needs` or `optional_features`.
"""

from collections.abc import Callable
from dataclasses import dataclass

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.plan import Kernel


@dataclass(frozen=True)
class Feature:
    """The probe's only argument is a buffer of `dtype`."""

    name: str
    probe: Callable[[], Kernel]  # a function, so that importing a variant renders nothing
    initial: tuple[float, ...]  # the contents of the buffer before the launch
    expected: tuple[float, ...]  # and exactly what it must hold afterwards
    dtype: str = "float32"
    work_items: int = 1  # in a work-group
    # The probe is tried only on devices that list this extension. Give one if another compiler
    # could crash on the probe, as some do on inline assembly.
    extension: str | None = None
    work_groups: int = 1

    def is_worth_probing(self, device: Device) -> bool:
        return self.extension in (None, *device.extensions)
