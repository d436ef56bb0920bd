"""What the probes of a bring-up have measured on a device."""

from dataclasses import dataclass, field

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Trial

PROBING = Problem.of("probe", {}, {})  # stands in where a probe's trial needs a problem


@dataclass(frozen=True)
class Limit:
    """A limit that the driver reports, and how much of it a probe could use."""

    reported: int
    tried: int
    worked: int  # the largest size that worked, halving from `tried`

    @property
    def holds(self) -> bool:
        return self.worked == self.tried


@dataclass(frozen=True)
class Survey:
    """The probes' results. A rate is 0 if all its probes failed.

    The journal stores this, so its fields must keep their names.
    """

    device: Device
    compiler_works: bool = True
    limits: dict[str, Limit] = field(default_factory=dict)  # of "group", "local" and "buffer"
    precisions: tuple[int, ...] = ()  # that it can run
    copy_gbps: float = 0  # read and written
    peak_gflops: dict[str, float] = field(default_factory=dict)  # of "float" and "double"
    launch_us: float = 0  # for the host to queue an empty kernel, and the device to run it
    empty_us: float = 0  # the part of that which the device's timer counts
    timer_works: bool = False
    failures: tuple[Trial, ...] = ()
    is_whole: bool = False  # False if the budget ended before the last probe
