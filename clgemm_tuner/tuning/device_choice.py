"""Runs a tuning on the best device that works."""

import logging
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

from clgemm_tuner.model.errors import DeviceError
from clgemm_tuner.runtime.devices import Attached, choose_device
from clgemm_tuner.runtime.features import probed
from clgemm_tuner.tuning.options import Options
from clgemm_tuner.tuning.runners.worker import fault_in_worker

Result = TypeVar("Result")
_LOG = logging.getLogger("clgemm_tuner")


def with_features(attached: Attached) -> Attached:
    """Whatever the routine, since the device's file records them."""
    if attached.handle is None:  # its own machine has looked
        return attached
    return replace(attached, device=probed(attached.handle))


def on_a_working_device(options: Options, tune: Callable[[Attached], Result]) -> Result:
    """Probes only after a failure, since a probe takes seconds on a GPU and most devices work."""
    indices = options.platform, options.device_index
    best = choose_device(*indices, fault=lambda _: None)
    try:
        return tune(best)
    except DeviceError:
        working = choose_device(*indices, fault_in_worker)
        if working.indices == best.indices:
            raise
    _LOG.warning("%s does not work, so going on with %s; `devices` says why", best, working)
    return tune(working)
