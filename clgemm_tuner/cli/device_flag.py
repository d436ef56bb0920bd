"""`--device` for the commands that take one device. Those that only read also take a name."""

import re
from typing import TYPE_CHECKING

from clgemm_tuner.model.device_index import DeviceChoice, choice_in, parse_choice
from clgemm_tuner.model.flag import Flag, each
from clgemm_tuner.tuning.options import DEVICE_FLAGS

if TYPE_CHECKING:
    from clgemm_tuner.runtime.devices import AttachedDevice


def _choice_or_name(given: str) -> DeviceChoice | str:
    """Return a choice among the attached devices, or else the text as a device's name.

    A mistyped index is refused, because as a name it would get the answer for an unknown device.
    """
    text = given.strip()
    is_name = any(map(str.isalpha, text)) and not re.match(r"\d*\s*:", text)
    if is_name and text.casefold() != "all" and not choice_in(text):
        return given
    return parse_choice(given)


_HELP = "gpu, cpu, an index, PLATFORM:DEVICE, or the name of a device that need not be attached"
PLATFORM = DEVICE_FLAGS[0]
DEVICE = Flag(
    "device", None, _choice_or_name, f"{_HELP} (default: CLGEMM_TUNER_DEVICE, or the best)"
)
DEVICES = Flag("device", None, each(_choice_or_name, commas=False), _HELP)


def working_device(platform: int | None, device: DeviceChoice | None) -> "AttachedDevice":
    """Return the chosen device. If several match, a worker process tests which of them work."""
    from clgemm_tuner.runtime.devices import choose_device  # loads OpenCL
    from clgemm_tuner.tuning.workers.worker import fault_in_worker

    return choose_device(platform, device, fault_in_worker)
