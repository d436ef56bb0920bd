"""Which files a device draws on: its own, and those of related devices."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.naming import CPU_WORDS, model_key, vendor_key, words
from clgemm_tuner.model.routine import Routine
from clgemm_tuner.store.device_file import DeviceFile

MODEST_GPU, MODEST_CPU = Device(""), Device("", kind="cpu", vector_bytes=32)


@dataclass(frozen=True)
class Sources:
    """In each, the file that wins a tie comes first."""

    own: Sequence[DeviceFile] = ()
    architecture: Sequence[DeviceFile] = ()
    vendor: Sequence[DeviceFile] = ()
    knows_limits: bool = True  # if not, those of each lender stand in

    @property
    def entries(self) -> list[Entry]:
        """The device's own."""
        return [entry for file in self.own for entry in file.entries]


def sources_for(device: Device, files: Sequence[DeviceFile]) -> Sources:
    identity, design = device.identity, architecture(device)
    own = [file for file in files if file.device.identity == identity]
    related = _of_its_vendor(device, (file for file in files if file not in own))
    alike = [file for file in related if design and architecture(file.device) == design]
    return Sources(own, alike, [file for file in related if file not in alike])


def named(name: str, files: Sequence[DeviceFile]) -> tuple[Device, Sources]:
    """Of several devices that have the name, the user's, and then the largest."""
    if namesakes := [file for file in files if has_name(file.device, name)]:
        device = min(namesakes, key=lambda file: (file.shipped, -file.device.compute_units)).device
        return device, sources_for(device, files)
    modest = MODEST_CPU if set(words(name)) & set(CPU_WORDS) else MODEST_GPU
    device = replace(modest, name=name)
    return device, Sources(vendor=_of_its_vendor(device, files), knows_limits=False)


def has_name(device: Device, name: str) -> bool:
    return model_key(name) in (model_key(device.name, device.version), model_key(device.name))


def architecture(device: Device) -> str:
    """Empty if it is not known. The kernels for CPUs depend on little but their vectors."""
    if device.is_cpu:
        return f"{device.vector_bytes}-byte vectors"
    targets = (word for word in words(device.name) if re.match(r"gfx[0-9]", word))
    return device.architecture or next(targets, "")


def outgrown(routine: Routine, device: Device, lender: Device) -> str | None:
    """Why the lender's winners would leave much of this device unused, as its defaults do not."""
    if device.is_cpu and device.vector_bytes != lender.vector_bytes:
        return f"it won with vectors of {lender.vector_bytes} bytes, not {device.vector_bytes}"
    for variant in routine.variants.values():
        if variant.runs_on(device) and not variant.runs_on(lender):
            return f"it won on a device without {variant.needs}"
    return None


def _of_its_vendor(device: Device, files: Iterable[DeviceFile]) -> list[DeviceFile]:
    """The user's first, and then those most like it in size."""

    def make(one: Device) -> tuple[str, str]:
        return vendor_key(one.vendor, one.name), one.kind

    its = make(device)
    return sorted(
        (file for file in files if its[0] and make(file.device) == its),
        key=lambda file: (file.shipped, abs(file.device.compute_units - device.compute_units)),
    )
