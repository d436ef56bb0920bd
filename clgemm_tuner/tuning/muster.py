"""Finds the fleets that `--device all` or `--scheduler` stand for."""

import contextlib
import importlib.util
import logging
import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from clgemm_tuner.model.errors import TunerError
from clgemm_tuner.runtime.devices import Attached, cannot_build, devices_at
from clgemm_tuner.tuning.device_choice import with_features
from clgemm_tuner.tuning.fleet import Fleet, by_likeness
from clgemm_tuner.tuning.options import Options
from clgemm_tuner.tuning.runners.worker import fault_in_worker

_LOG = logging.getLogger("clgemm_tuner")


@contextlib.contextmanager
def muster(options: Options) -> Iterator[list[Fleet]]:
    """The best kind first. Devices of this machine that are all unlike need no Dask."""
    kinds = [] if options.scheduler else by_likeness(distinct_devices(options.platform))
    if kinds and all(len(alike) == 1 for alike in kinds):
        yield [Fleet.of_one(one) for (one,) in kinds]
        return
    if not importlib.util.find_spec("distributed"):
        raise TunerError("tuning on many devices needs Dask; pip install 'clgemm_tuner[cluster]'")
    from clgemm_tuner.tuning.cluster import fleets

    with contextlib.ExitStack() as stack:
        found = []
        if options.scheduler:
            found = stack.enter_context(fleets.at(options.scheduler, options.budget or math.inf))
        for first, *others in kinds:
            alike = fleets.of_this_machine([with_features(first), *others]) if others else None
            found.append(stack.enter_context(alike) if alike else Fleet.of_one(first))
        yield found


def distinct_devices(platform: int | None) -> list[Attached]:
    """Those of this machine that work, each once. Raises DeviceError if there is none."""
    listed, found, errors = devices_at(platform, None), dict[object, Attached](), {}
    with ThreadPoolExecutor(len(listed)) as threads:
        for one, log in zip(listed, threads.map(fault_in_worker, listed), strict=True):
            key = one.hardware, one.device.identity
            if log is None:
                found.setdefault(key, one)
            else:
                errors[key] = cannot_build(one, log)
    if not found:
        raise next(iter(errors.values()))
    for key in errors.keys() - found.keys():
        _LOG.warning("going on without a device: %s", errors[key])
    return list(found.values())
