"""Guesses how long the least tuning of a shape takes, so that a budget need not find out."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass

from clgemm_tuner.model.device import Device
from clgemm_tuner.tuning.workload.shape_subject import ShapeSubject

_FEWEST_CALLS = 5  # for its reference, its checks and one timing
_FIRST_GUESS = 50.0  # of a compute unit's `work` in a second
_CPU_BYTES_A_SECOND, _GPU_BYTES_A_SECOND = 1.5e8, 2e10  # of operands: made, filled and compared
_SECONDS_OF_THE_HOST = 0.1
_TELLS_THE_RATE_MS = 1


@dataclass(frozen=True)
class Bulk:
    """Of some shapes."""

    count: int = 0
    work: float = 0
    bytes: int = 0

    def including(self, subject: ShapeSubject) -> "Bulk":
        size = sum(subject.cases[0].buffer_bytes)
        return Bulk(self.count + 1, self.work + subject.work, self.bytes + size)


class Estimate:
    def __init__(self, device: Device) -> None:
        self._guess, self._fastest = _FIRST_GUESS * device.compute_units, 0.0
        self._bytes_a_second = _CPU_BYTES_A_SECOND if device.is_cpu else _GPU_BYTES_A_SECOND

    def learn(self, subject: ShapeSubject, time_ms: float) -> None:
        if time_ms >= _TELLS_THE_RATE_MS:
            self._fastest = max(self._fastest, subject.work / time_ms * 1e3)

    def seconds(self, bulk: Bulk) -> float:
        calls = _FEWEST_CALLS * bulk.work / (self._fastest or self._guess)
        return bulk.count * _SECONDS_OF_THE_HOST + calls + bulk.bytes / self._bytes_a_second

    def seconds_of(self, subject: ShapeSubject) -> float:
        return self.seconds(Bulk().including(subject))

    def with_the_cheaper(self, subjects: Iterable[ShapeSubject]) -> dict[ShapeSubject, Bulk]:
        """For each, itself and all that take less time."""
        ranked = sorted(subjects, key=self.seconds_of)
        _, *bulks = itertools.accumulate(ranked, Bulk.including, initial=Bulk())
        return dict(zip(ranked, bulks, strict=True))
