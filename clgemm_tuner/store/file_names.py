"""What a device's file is called. When a file is damaged, only its name says whose it is."""

import functools
import re
from collections.abc import Iterable
from pathlib import Path

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.digest import digest
from clgemm_tuner.model.naming import model_words, vendor_key


@functools.lru_cache(maxsize=1024)
def fingerprint(device: Device) -> str:
    return digest(device.identity)[:8]


def readable_name(device: Device) -> str:
    """No character of a path survives in it."""
    vendor = _readable([vendor_key(device.vendor, device.name)])
    return f"{vendor}-{_readable(model_words(device.name, device.version))}"


def file_name(device: Device) -> str:
    return f"{readable_name(device)}-{fingerprint(device)}.json"


def is_named_for(path: Path, device: Device | str) -> bool:
    """Whether `file_name` could have given it to this device, or to one of this name."""
    if isinstance(device, Device):
        return path.stem.endswith(fingerprint(device))
    return path.stem[:-9].endswith(f"-{_readable(model_words(device))}")


def is_named_for_a_device(path: Path) -> bool:
    return bool(re.fullmatch(r".*-[0-9a-f]{8}\.json", path.name))


def _readable(words: Iterable[str]) -> str:
    return "-".join(re.findall("[a-z0-9]+", " ".join(words)))[:60] or "device"
