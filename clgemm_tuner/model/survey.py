"""What probes have found out about a device, beside what its driver says."""

from dataclasses import dataclass, field

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Trial

PROBING = Problem.of("probe", {}, {})  # stands in where a probe's trial needs a problem


@dataclass(frozen=True)
class Limit:
    reported: int
    tried: int
    worked: int  # the most that did, halving from `tried`

    @property
    def holds(self) -> bool:
        return self.worked == self.tried


@dataclass(frozen=True)
class Survey:
    """A rate whose probes all failed is 0. The journal stores this, so its fields must stay."""

    device: Device
    compiler_works: bool = True
    limits: dict[str, Limit] = field(default_factory=dict)  # of "group", "local" and "buffer"
    precisions: tuple[int, ...] = ()  # that it can run
    copy_gbps: float = 0  # read and written
    peak_gflops: dict[str, float] = field(default_factory=dict)  # of "float" and "double"
    launch_us: float = 0  # for the host to queue an empty kernel, and the device to run it
    empty_us: float = 0  # of that, what a timed call includes
    timer_works: bool = False
    failures: tuple[Trial, ...] = ()
    is_whole: bool = False  # unless a budget cut it short
