"""Where a run's candidates are built and timed: one device here, or many alike on a cluster."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from clgemm_tuner.model.plan import Kernel
from clgemm_tuner.tuning.request import Request, Requests
from clgemm_tuner.tuning.runners.forge import Builds
from clgemm_tuner.tuning.runners.patience import Patience
from clgemm_tuner.tuning.runners.runner import Runner

if TYPE_CHECKING:
    from clgemm_tuner.tuning.runners.workshop import Workshop

Product = TypeVar("Product")
# These two may be pickled, and so hold plans and cases but no subject.
Errand = Callable[["Workshop"], Product]
MakeRunner = Callable[[Requests, "Workshop"], Runner]


@dataclass(frozen=True)
class Needs:
    trials: int  # how many there may be
    timeout_s: float
    jobs: int | None = None  # for each device; none: as many as are worthwhile
    budget_s: float = math.inf
    footprint: int = 0  # the bytes of operands in each job
    ends_at: float = math.inf
    vetting: Errand[None] | None = None  # raises DeviceError on a cluster's unfit worker

    def patience(self) -> Patience:
        return Patience(self.timeout_s, self.budget_s, self.ends_at)


class Site(ABC):
    timeout_s: float

    @property
    @abstractmethod
    def jobs(self) -> int:
        """The processes that build for one device."""

    @property
    @abstractmethod
    def build_seconds(self) -> float:
        """The usual time that one of them takes to get a candidate ready."""

    @abstractmethod
    def exclusive(self) -> AbstractContextManager[None]:
        """Keeps other tuners off a device of this process's. Elsewhere each errand does that."""

    @abstractmethod
    def run(self, errand: Errand[Product]) -> Product:
        """On one device."""

    @abstractmethod
    def runner(self, requests: Requests, make: MakeRunner) -> Runner:
        """Over all the devices. `make` gives the runner for one."""

    @abstractmethod
    def examine(self, request: Request) -> Future[None]:
        """Checks it beside others. The future may hold a CandidateFailure."""

    @abstractmethod
    def foresee(self, kernels: Iterable[Kernel]) -> Builds:
        """Has them compiled ahead, if it is known which device will want them."""

    @abstractmethod
    def wind_down(self) -> None:
        """Ends what a search has left running, and the processes that its finals can spare."""

    @abstractmethod
    def restart(self) -> None:
        """Ends the work in progress, which then counts as never begun. The next workers are new."""

    @abstractmethod
    def close(self) -> None: ...
