"""Sorts a cluster's devices into fleets."""

import contextlib
import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from distributed import get_worker

from clgemm_tuner.runtime.devices import Attached
from clgemm_tuner.tuning.cluster.link import Link
from clgemm_tuner.tuning.cluster.rack import Rack
from clgemm_tuner.tuning.cluster.roster import Roster
from clgemm_tuner.tuning.fleet import Fleet, by_likeness
from clgemm_tuner.tuning.runners.crew import usable_cores
from clgemm_tuner.tuning.runners.worker import default_device


@contextlib.contextmanager
def at(address: str, budget_s: float) -> Iterator[list[Fleet]]:
    """Each worker serves its default device."""
    with Link.to(address) as link:
        yield fleets_of(Roster(link, default_device), budget_s)


@contextlib.contextmanager
def of_this_machine(alike: Sequence[Attached]) -> Iterator[Fleet]:
    """The first has its features, which stand for all."""
    sendable = [replace(one, device=alike[0].device, handle=None) for one in alike]
    with Link.within_this_process(len(alike), usable_cores()) as link:
        (fleet,) = fleets_of(Roster(link, functools.partial(_by_name, sendable)))
        yield fleet


def fleets_of(roster: Roster, budget_s: float = math.inf) -> list[Fleet]:
    members = roster.call_the_roll(budget_s).values()
    devices = {one.place: one.attached for one in members}
    fleets = []
    for alike in by_likeness(devices.values()):
        model = min(alike, key=lambda one: one.device.max_buffer_bytes)
        fleets.append(Fleet(model, len(alike), functools.partial(Rack, roster, model)))
    return fleets


def _by_name(devices: Sequence[Attached]) -> Attached:
    return devices[int(get_worker().name)]
