"""The one method by which calls are timed.

Calls are queued back to back, in a burst. A sample is the time that the device's timer gives for
one call's launches. It leaves out any gaps between them, which depend on the speed of the host.
"""

import functools
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

import pyopencl as cl

from clgemm_tuner.model.workload import Timing
from clgemm_tuner.runtime.event_timer import IdleKernel, event_time_ms, timer_scale

Key = TypeVar("Key")
_MOST_QUEUED = 200
_HOST_SLACK_MS = 1.0
_HOST_MS_FOR_A_COMMAND = 0.03  # a generous estimate of the time to enqueue one
_CALIBRATION_LOOPS, _MOST_LOOPS = 20_000, 5_000_000  # of the idle kernel
_NEEDS_NO_WARM_UP_MS = 20
_ROUND_MS, _MOST_CALLS_IN_A_ROUND = 0.5, 5


class Burst(NamedTuple):
    samples_ms: list[float]  # one for each call
    host_ms: float  # the mean time of a call by the host's clock
    has_device_times: bool = True


TimeBurst = Callable[[int], Burst]  # takes the number of calls


class Timer:
    """Times bursts on a queue, which must be in order and have profiling enabled."""

    def __init__(self, queue: Any) -> None:
        self._queue = queue

    def burst(
        self,
        enqueue: Callable[[], Sequence[Any]],
        calls: int,
        launches: int,
        restore: Callable[[], None] | None = None,
        queue_ahead: bool = True,
    ) -> Burst:
        """Time some calls. `enqueue` makes one, and returns the events of its `launches`.

        `restore` is called before each, and is not timed. If there are no events, or their times
        are impossible, each call is timed alone by the host's clock instead. Turn `queue_ahead`
        (see `keep_busy`) off if `host_ms` is the time that matters.
        """
        queue = self._queue
        queue.finish()
        if not calls:
            return Burst([], 0.0)
        if not (launches and (scale := timer_scale(queue))):
            return self._by_the_host(enqueue, calls, restore)
        samples, host_ms = list[float](), 0.0
        keeps_busy = queue_ahead and self._idle_loops_in_a_ms > 0
        for first in range(0, calls, _MOST_QUEUED):
            count, queued = min(calls - first, _MOST_QUEUED), []
            started = time.perf_counter()
            if keeps_busy:
                self.keep_busy(count * (launches + 2 * bool(restore)))
            for _ in range(count):
                if restore:
                    restore()
                queued.append(enqueue())
            queue.finish()
            host_ms += (time.perf_counter() - started) * 1e3 / calls
            samples += [sum(event_time_ms([one]) for one in events) * scale for events in queued]
        mean_ms = statistics.fmean(samples)
        if min(samples) > 0 and host_ms / 20 - _HOST_SLACK_MS < mean_ms <= 2 * host_ms:
            return Burst(samples, host_ms)
        return self._by_the_host(enqueue, calls, restore)

    def keep_busy(self, commands: int) -> Any:
        """Occupy a GPU for as long as the host needs to enqueue so many commands.

        A launch that finds the GPU idle takes some microseconds longer. That would decide a
        comparison of small calls, and always against those with two launches.
        """
        loops = int((commands + 1) * _HOST_MS_FOR_A_COMMAND * self._idle_loops_in_a_ms)
        return self._idle.enqueue(min(loops, _MOST_LOOPS))

    @functools.cached_property
    def _idle(self) -> IdleKernel:
        return IdleKernel(self._queue)

    @functools.cached_property
    def _idle_loops_in_a_ms(self) -> float:
        """The speed of the idle kernel. It is 0 on a CPU, which has no such delay."""
        if self._queue.device.type & cl.device_type.CPU:
            return 0.0
        events = [self._idle.enqueue(_CALIBRATION_LOOPS) for _ in range(2)]
        self._queue.finish()
        ms = event_time_ms(events[1:]) * timer_scale(self._queue)
        return _CALIBRATION_LOOPS / ms if ms > 0 else 0.0

    def _by_the_host(
        self, enqueue: Callable[[], object], calls: int, restore: Callable[[], None] | None
    ) -> Burst:
        samples = []
        for _ in range(calls):
            if restore:
                restore()
                self._queue.finish()
            started = time.perf_counter()
            enqueue()
            self._queue.finish()
            samples.append((time.perf_counter() - started) * 1e3)
        return Burst(samples, statistics.fmean(samples), has_device_times=False)


def sample_calls(burst: TimeBurst, timing: Timing, slow_ms: float, seconds: float) -> list[float]:
    """Return a candidate's samples, taken after the warm-up calls.

    It gets fewer calls than `timing` asks for if they would take over `seconds`, and a single
    sample if it takes over `slow_ms`.
    """
    first = burst(1)
    is_long = first.samples_ms[0] >= _NEEDS_NO_WARM_UP_MS
    if first.samples_ms[0] > slow_ms:
        first = first if is_long else burst(1)
        if first.samples_ms[0] > slow_ms:
            return first.samples_ms
    share = min(max(seconds, 0) * 1e3 / first.host_ms / (timing.cold + timing.timed), 1)
    cold, timed = int(timing.cold * share), max(int(timing.timed * share), 1)
    if not timing.cold or (is_long and (share < 1 or cold == 1)):
        return first.samples_ms + burst(timed - 1).samples_ms
    burst(max(cold - 1, 0))
    return burst(timed).samples_ms


def warmed_burst(burst: TimeBurst, timing: Timing) -> Burst:
    """Make exactly the calls that `timing` asks for, and return the times of the timed ones."""
    burst(timing.cold)
    return burst(timing.timed)


def timing_of_a_round(best_ms: float, rotating_mib: int = 0) -> Timing:
    """Return the calls that each candidate gets in one round of a side-by-side timing."""
    calls = min(max(int(_ROUND_MS / best_ms), 1), _MOST_CALLS_IN_A_ROUND)
    return Timing(int(calls > 1), calls, rotating_mib)


def timing_name(rotating_mib: int = 0) -> str:
    """Return how an entry says that it was timed. Two times compare only if this is equal."""
    return f"burst, rotating {rotating_mib} MiB" if rotating_mib else "burst"


def interleave(
    timers: Mapping[Key, Callable[[], float]], enough: Callable[[Mapping[Key, list[float]]], bool]
) -> dict[Key, list[float]]:
    """Take one sample of each in every round until there are enough, so that drift affects all."""
    samples: dict[Key, list[float]] = {key: [] for key in timers}
    order = list(timers)
    while order and not enough(samples):
        for key in order:
            samples[key].append(timers[key]())
        order.append(order.pop(0))  # so that going first favours none
    return samples
