"""Runs duties in workers, and says what came of each."""

import math
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace

from clgemm_tuner.checking.duties import Duty
from clgemm_tuner.checking.probes import OneLine
from clgemm_tuner.model.errors import DeviceError, TunerError, TuningError
from clgemm_tuner.model.fault import Failure
from clgemm_tuner.model.survey import PROBING
from clgemm_tuner.model.trial import Candidate, CandidateFailure, Status, Trial
from clgemm_tuner.tuning.runners.forge import wait_for
from clgemm_tuner.tuning.runners.site import Site


@dataclass(frozen=True)
class Finding:
    duty: Duty
    trial: Trial | None = None  # if it failed
    has_run: bool = True  # else its operands could not be set up, which is no kernel's fault

    @property
    def failure(self) -> Failure | None:
        return Failure(self.duty.problem, self.trial) if self.trial else None


def carry_out(site: Site, duties: Sequence[Duty]) -> Iterator[Finding]:
    """Side by side, but told in order."""
    futures = [site.examine(duty.request) for duty in duties]
    for duty, future in zip(duties, futures, strict=True):
        if not (finding := _finding(duty, future)).has_run:  # the others may have had the memory
            wait_for(futures)
            finding = _finding(duty, site.examine(duty.request))
        yield finding


def try_the_compiler(site: Site, seconds: float = math.inf) -> Finding:
    duty = Duty(PROBING, OneLine().request)
    future = site.examine(duty.request)
    if not wait_for([future], time.monotonic() + seconds):
        site.restart()
        log = f"a one-line kernel took over {seconds:.3g} s to build and run"
        return Finding(duty, Trial(duty.request.candidate, Status.TIMEOUT, log=log))
    try:
        return _finding(duty, future)
    except DeviceError as error:
        return Finding(duty, Trial(duty.request.candidate, Status.BUILD_ERROR, log=error.log))


def _finding(duty: Duty, future: Future[None]) -> Finding:
    try:
        future.result()
    except (CandidateFailure, TuningError) as error:
        trial = failed(duty.request.candidate, error)
        return Finding(duty, trial, has_run=isinstance(error, CandidateFailure))
    return Finding(duty)


def failed(candidate: Candidate, error: CandidateFailure | TunerError) -> Trial:
    """What the runtime would launch is within the reported limits, so a rejection is a fault."""
    if isinstance(error, TunerError):
        return Trial(candidate, Status.LAUNCH_ERROR, log=f"{error}\n{error.log}".strip())
    trial = error.trial(candidate)
    return replace(trial, status=Status.LAUNCH_ERROR) if trial.status is Status.REJECTED else trial
