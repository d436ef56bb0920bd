"""How a user chooses an attached device: by its index, by PLATFORM:DEVICE, or by its type."""

import enum
import re
from typing import NamedTuple

from clgemm_tuner.model.errors import UsageError

# Messages list a device as its indices and its name, and a user may paste both.
_INDICES = re.compile(r"(\d+)\s*:\s*(\d+)(?:\s+\S.*)?")


class DeviceIndex(NamedTuple):
    platform: int
    device: int


class DeviceType(enum.Enum):
    """The values of `Device.kind`, with the preferred type first."""

    GPU = "gpu"
    ACCELERATOR = "accelerator"
    CPU = "cpu"


DeviceChoice = int | DeviceIndex | DeviceType


def choice_in(text: str) -> DeviceIndex | DeviceType | None:
    """Return what the text chooses if it is PLATFORM:DEVICE or a type, and otherwise None."""
    word = text.strip().casefold()
    if match := _INDICES.fullmatch(word):
        return DeviceIndex(int(match[1]), int(match[2]))
    return next((kind for kind in DeviceType if kind.value == word), None)


def parse_choice(given: object) -> DeviceChoice:
    """Read the value of `--device`. The ValueError says what would be right, as a flag expects."""
    if isinstance(given, DeviceIndex | DeviceType):
        return given
    text = str(given).strip()
    if text.isdecimal():
        return int(text)
    if choice := choice_in(text):
        return choice
    raise ValueError("gpu, cpu, an index from the `devices` command, or PLATFORM:DEVICE")


def platform_and_device(
    platform: int | None, device: DeviceChoice | None
) -> tuple[int | None, int | DeviceType | None]:
    """Combine `--platform` and `--device`. Raise UsageError if they name different platforms."""
    if not isinstance(device, DeviceIndex):
        return platform, device
    if platform not in (None, device.platform):
        raise UsageError(
            f"device {device.platform}:{device.device} is not on platform {platform}; "
            "leave out the platform"
        )
    return device
