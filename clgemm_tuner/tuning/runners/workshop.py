"""The worker processes and the lock of one device of this machine."""

from collections.abc import Iterable
from concurrent.futures import Future
from contextlib import AbstractContextManager

from clgemm_tuner.model.plan import Kernel
from clgemm_tuner.runtime.devices import Attached
from clgemm_tuner.tuning.request import Request, Requests
from clgemm_tuner.tuning.runners.crew import Crew, default_jobs
from clgemm_tuner.tuning.runners.device_lock import DeviceLock
from clgemm_tuner.tuning.runners.forge import Builds, Forge
from clgemm_tuner.tuning.runners.patience import Patience
from clgemm_tuner.tuning.runners.runner import Runner
from clgemm_tuner.tuning.runners.site import Errand, MakeRunner, Needs, Product, Site
from clgemm_tuner.tuning.runners.timekeeper import Timekeeper

TRIALS_OF_A_POOL = 60
WORKERS_IN_THE_FINALS = 4


class Workshop(Site):
    """No process starts until there is work for it."""

    def __init__(self, attached: Attached, needs: Needs) -> None:
        self.attached, self.device, self.timeout_s = attached, attached.device, needs.timeout_s
        self.patience = needs.patience()
        jobs = needs.jobs or default_jobs(self.device, needs.footprint, needs.trials)
        self.crew = Crew(attached, jobs)
        self.forge = Forge(self.crew, self.patience)
        self.timekeeper, self.lock = Timekeeper(attached, needs.timeout_s), DeviceLock(attached)

    @property
    def jobs(self) -> int:
        return self.crew.jobs

    @property
    def build_seconds(self) -> float:
        return self.crew.build_seconds

    def exclusive(self) -> AbstractContextManager[None]:
        return self.lock.held()

    def run(self, errand: Errand[Product]) -> Product:
        return errand(self)

    def runner(self, requests: Requests, make: MakeRunner) -> Runner:
        return make(requests, self)

    def examine(self, request: Request) -> Future[None]:
        return self.crew.examine(request, Patience(self.timeout_s))

    def foresee(self, kernels: Iterable[Kernel]) -> Builds:
        return self.forge.order(kernels)

    def wind_down(self) -> None:
        self.crew.dismiss(keep=WORKERS_IN_THE_FINALS)

    def restart(self) -> None:
        self.forge.forget_the_unfinished()
        self.timekeeper.close()
        self.crew.abandon()
        self.crew.dismiss(keep=0)

    def close(self) -> None:
        self.timekeeper.close()
        self.crew.close()
