"""Whether an entry has become slower than its recorded time, by more than the noise."""

import math
import statistics
import time
from dataclasses import dataclass

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.workload import Timing
from clgemm_tuner.tuning.runners.timekeeper import Timekeeper

# Between one day's run and another's: a share of the time, and some milliseconds.
_CPU_DRIFT, _GPU_DRIFT = (0.25, 0.02), (0.10, 0.002)
_MOST_SWING = 1.2  # by which a machine's own unsteadiness can widen that
_MOST_ROUNDS, _PAUSE_S = 5, 0.3
_ROUND_S, _FEWEST_CALLS, _MOST_CALLS = 0.2, 3, 30


@dataclass(frozen=True)
class Speed:
    entry: Entry
    time_ms: float  # the median of its best round
    fastest_ms: float
    allowed_ms: float

    @property
    def is_slower(self) -> bool:
        """Noise only ever adds time, so one call within the allowance clears it."""
        return self.fastest_ms > self.allowed_ms


def speed_of(timekeeper: Timekeeper, device: Device, entry: Entry) -> Speed:
    """Of the kernel in slot 0. One that looks slower gets more rounds."""
    share, slack_ms = _CPU_DRIFT if device.is_cpu else _GPU_DRIFT
    _, call_ms = timekeeper.burst(0, Timing(cold=0, timed=1))
    calls = min(max(int(_ROUND_S * 1e3 / call_ms), _FEWEST_CALLS), _MOST_CALLS)
    allowed_ms = entry.time_ms * (1 + share) + min(slack_ms, entry.time_ms)
    rounds: list[list[float]] = []
    for _ in range(_MOST_ROUNDS):
        # An entry does not say whether it was timed in a burst or call by call.
        rounds.append(timekeeper.burst(0, Timing(cold=1, timed=calls))[0])
        rounds.append(timekeeper.call("measure", 0, calls, math.inf, _ROUND_S, more_s=_ROUND_S))
        medians = list(map(statistics.median, rounds))
        swing = min(max(medians[::2]) / min(medians[::2]), _MOST_SWING)
        speed = Speed(entry, min(medians), min(map(min, rounds)), allowed_ms * swing)
        if not speed.is_slower:
            break
        time.sleep(_PAUSE_S)
    return speed
