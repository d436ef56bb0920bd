"""The workers and the lock that all the shapes of a workload share."""

import math

from clgemm_tuner.runtime.devices import Attached
from clgemm_tuner.tuning.runners.crew import Crew, default_jobs
from clgemm_tuner.tuning.runners.device_lock import DeviceLock
from clgemm_tuner.tuning.runners.patience import Patience
from clgemm_tuner.tuning.workload.forge import Forge
from clgemm_tuner.tuning.workload.timekeeper import Timekeeper

TRIALS_OF_A_POOL = 60


class Workshop:
    def __init__(
        self,
        attached: Attached,
        trials: int,
        timeout_s: float,
        jobs: int | None = None,
        budget_s: float = math.inf,
    ) -> None:
        """`trials` is how many there may be."""
        self.timeout_s = timeout_s
        self.crew = Crew(attached, jobs or default_jobs(attached.device, 0, trials))
        self.forge = Forge(self.crew, Patience(timeout_s, budget_s))
        self.timekeeper, self.lock = Timekeeper(timeout_s), DeviceLock(attached)

    def restart(self) -> None:
        """Ends the work in progress, which then counts as never begun. The next workers are new."""
        self.forge.forget_the_unfinished()
        self.timekeeper.close()
        self.crew.abandon()
        self.crew.dismiss(keep=0)

    def close(self) -> None:
        self.timekeeper.close()
        self.crew.close()
