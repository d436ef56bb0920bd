"""Finds out whether an entry has become slower than its recorded time, by more than the noise."""

import statistics
import time
from dataclasses import dataclass

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.workload import Timing
from clgemm_tuner.tuning.evaluator import BuiltPlan

# The difference that is normal between two days: a share of the time, and some milliseconds.
_CPU_DRIFT, _GPU_DRIFT = (0.25, 0.02), (0.10, 0.002)
_MOST_SWING = 1.2  # the most that the variation between rounds can multiply that by
_MOST_ROUNDS, _PAUSE_S = 8, 0.3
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


def speed_of(plan: BuiltPlan, device: Device, entry: Entry) -> Speed:
    """Time an entry's kernel. One that looks slower than recorded gets more rounds."""
    share, slack_ms = _CPU_DRIFT if device.is_cpu else _GPU_DRIFT
    call_ms = plan.burst(Timing(cold=0, timed=1)).host_ms
    calls = min(max(int(_ROUND_S * 1e3 / call_ms), _FEWEST_CALLS), _MOST_CALLS)
    allowed_ms = entry.time_ms * (1 + share) + min(slack_ms, entry.time_ms)
    rounds: list[list[float]] = []
    for _ in range(_MOST_ROUNDS):
        rounds.append(plan.burst(Timing(cold=1, timed=calls)).samples_ms)
        medians = list(map(statistics.median, rounds))
        swing = min(max(medians) / min(medians), _MOST_SWING)
        speed = Speed(entry, min(medians), min(map(min, rounds)), allowed_ms * swing)
        if not speed.is_slower:
            break
        time.sleep(_PAUSE_S)
    return speed
