"""`--device` for one device. Where a command only reads the database, a name will do."""

from typing import TYPE_CHECKING

from clgemm_tuner.model.flag import Flag
from clgemm_tuner.tuning.options import DEVICE_FLAGS

if TYPE_CHECKING:
    from clgemm_tuner.runtime.devices import Attached

PLATFORM, _INDEX = DEVICE_FLAGS


def index_or_name(given: str) -> int | str:
    return _INDEX.parse(given) if given.strip().lstrip("-").isdecimal() else given


DEVICE = Flag("device", None, index_or_name, f"{_INDEX.help}, or any device's name")


def working_device(platform: int | None, index: int | None) -> "Attached":
    from clgemm_tuner.runtime.devices import choose_device  # loads OpenCL
    from clgemm_tuner.tuning.runners.worker import fault_in_worker

    return choose_device(platform, index, fault_in_worker)
