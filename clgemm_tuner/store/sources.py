"""Finds the files that a look-up reads: the device's own, and those of similar devices."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from clgemm_tuner.model.cost import Calibration
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.naming import CPU_WORDS, model_key, vendor_key, words
from clgemm_tuner.model.routine import Routine
from clgemm_tuner.store.device_file import DeviceFile, first_calibrations

# These stand in for a device that is known only by a name that no file has.
GENERIC_GPU, GENERIC_CPU = Device(""), Device("", kind="cpu", vector_bytes=32)


@dataclass(frozen=True)
class Sources:
    """The files for each step of the fallback. Within a step, an earlier file wins a tie."""

    own: Sequence[DeviceFile] = ()
    architecture: Sequence[DeviceFile] = ()
    vendor: Sequence[DeviceFile] = ()
    knows_limits: bool = True  # False for a name that no file has, which gets portable kernels

    @property
    def entries(self) -> list[Entry]:
        """Return the device's own entries."""
        return [entry for file in self.own for entry in file.entries]

    @property
    def calibrations(self) -> tuple[Calibration, ...]:
        """For each routine and kind: the device's calibration, or else its architecture's."""
        return first_calibrations([*self.own, *self.architecture])

    def calibration(self, routine: str, kind: str | None) -> Calibration | None:
        return next((x for x in self.calibrations if (x.routine, x.kind) == (routine, kind)), None)


def sources_for(device: Device, files: Sequence[DeviceFile]) -> Sources:
    """Sort `files` into the device's own, its architecture's, and the rest of its vendor's."""
    identity, wanted = device.identity, architecture(device)
    own = [file for file in files if file.device.identity == identity]
    related = _of_same_vendor(device, (file for file in files if file not in own))
    alike = [file for file in related if wanted and architecture(file.device) == wanted]
    return Sources(own, alike, [file for file in related if file not in alike])


def sources_for_name(name: str, files: Sequence[DeviceFile]) -> tuple[Device, Sources]:
    """Return the device with this name, and its sources. An unknown name gets a generic device.

    If several devices have the name, the user's comes before a shipped one, and then the one with
    the most compute units.
    """
    if matching := [file for file in files if has_name(file.device, name)]:
        device = min(matching, key=lambda file: (file.shipped, -file.device.compute_units)).device
        return device, sources_for(device, files)
    generic = GENERIC_CPU if set(words(name)) & set(CPU_WORDS) else GENERIC_GPU
    device = replace(generic, name=name)
    return device, Sources(vendor=_of_same_vendor(device, files), knows_limits=False)


def has_name(device: Device, name: str) -> bool:
    return model_key(name) in (model_key(device.name, device.version), model_key(device.name))


def architecture(device: Device) -> str:
    """Return the device's architecture, or "" if it is not known.

    For a CPU this is its vector width, because CPU kernels depend on little else.
    """
    if device.is_cpu:
        return f"{device.vector_bytes}-byte vectors"
    targets = (word for word in words(device.name) if re.match(r"gfx[0-9]", word))
    return device.architecture or next(targets, "")


def assumed_device(generic: Device, source: Device) -> Device:
    """Return the device that an entry from `source` must fit, for a name that no file has.

    It has low limits and no features, because the real device may lack those of `source`. A CPU
    takes the vector width of `source`, because every CPU can run vectors of any width.
    """
    return replace(generic, vector_bytes=source.vector_bytes) if generic.is_cpu else generic


def why_unsuitable(routine: Routine, device: Device, source: Device) -> str | None:
    """Return why the winners of `source` would leave much of `device` unused, or None.

    The defaults use all of a device's features, so in that case they are the better choice.
    """
    if device.is_cpu and device.vector_bytes != source.vector_bytes:
        return f"it won with vectors of {source.vector_bytes} bytes, not {device.vector_bytes}"
    for variant in routine.variants.values():
        if variant.runs_on(device) and not variant.runs_on(source):
            return f"it won on a device without {variant.needs}"
    return None


def _of_same_vendor(device: Device, files: Iterable[DeviceFile]) -> list[DeviceFile]:
    """Return the files for the same vendor and type: the user's first, then the closest in size."""

    def vendor_and_type(one: Device) -> tuple[str, str]:
        return vendor_key(one.vendor, one.name), one.kind

    wanted = vendor_and_type(device)
    return sorted(
        (file for file in files if wanted[0] and vendor_and_type(file.device) == wanted),
        key=lambda file: (file.shipped, abs(file.device.compute_units - device.compute_units)),
    )
