"""Times whole calls, alone or against each other."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import pyopencl as cl

Key = TypeVar("Key")
_HOST_SLACK_MS = 1.0
_MOST_QUEUED = 200


def time_call(enqueue: Callable[[], Sequence[Any]]) -> float:
    """Milliseconds from the start of a call's first launch to the end of its last.

    The queue must be idle and profiling. Where the device's timer is absent or its answer is
    impossible, the host's clock stands in.
    """
    started = time.perf_counter()
    events = enqueue()
    events[-1].wait()
    host_ms = (time.perf_counter() - started) * 1e3
    device_ms = device_time_ms(events)
    return device_ms if _is_plausible(device_ms, host_ms) else host_ms


def time_burst(
    queue: Any,
    enqueue: Callable[[], Sequence[Any]],
    calls: int,
    prepare: Callable[[int], object] = lambda _: None,
) -> tuple[list[float], float]:
    """Queues calls with no wait between them. Gives the device's milliseconds for each, and the
    host's for the mean one.

    A call's are those of its launches, without the gaps that a slow host leaves between them.
    `prepare` is told how many calls are about to be queued.
    """
    device_ms: list[float] = []
    host_ms = 0.0
    for first in range(0, calls, _MOST_QUEUED):
        count, started = min(calls - first, _MOST_QUEUED), time.perf_counter()
        prepare(count)
        queued = [enqueue() for _ in range(count)]
        queue.finish()
        host_ms += (time.perf_counter() - started) * 1e3
        device_ms += [sum(device_time_ms([one]) for one in events) for events in queued]
    mean_ms = host_ms / max(calls, 1)
    if not (all(device_ms) and _is_plausible(sum(device_ms) / max(calls, 1), mean_ms)):
        device_ms = [mean_ms] * calls
    return device_ms, mean_ms


def _is_plausible(device_ms: float, host_ms: float) -> bool:
    return max(0.0, host_ms / 20 - _HOST_SLACK_MS) < device_ms <= 2 * host_ms


def device_time_ms(events: Sequence[Any]) -> float:
    try:
        return float(events[-1].profile.end - events[0].profile.start) / 1e6
    except cl.Error:
        return 0.0


def interleave(
    timers: Mapping[Key, Callable[[], float]], enough: Callable[[Mapping[Key, list[float]]], bool]
) -> dict[Key, list[float]]:
    """One sample of each a round, until `enough(samples)`, so that drift falls on all alike."""
    samples: dict[Key, list[float]] = {key: [] for key in timers}
    order = list(timers)
    while order and not enough(samples):
        for key in order:
            samples[key].append(timers[key]())
        order.append(order.pop(0))  # going first must favour none
    return samples
