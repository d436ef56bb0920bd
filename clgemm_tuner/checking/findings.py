"""Runs duties in workers, and says what came of each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from clgemm_tuner.checking.duties import Duty
from clgemm_tuner.checking.probes import OneLine
from clgemm_tuner.model.errors import DeviceError, TunerError, TuningError
from clgemm_tuner.model.fault import Failure
from clgemm_tuner.model.survey import PROBING
from clgemm_tuner.model.trial import Candidate, CandidateFailure, Status, Trial
from clgemm_tuner.tuning.runners.patience import Patience
from clgemm_tuner.tuning.workload.workshop import Workshop


@dataclass(frozen=True)
class Finding:
    duty: Duty
    trial: Trial | None = None  # if it failed

    @property
    def failure(self) -> Failure | None:
        return Failure(self.duty.problem, self.trial) if self.trial else None


def carry_out(workshop: Workshop, duties: Sequence[Duty]) -> Iterator[Finding]:
    """Side by side, but told in order."""
    patience = Patience(workshop.timeout_s)
    futures = [workshop.crew.examine(duty.request, patience) for duty in duties]
    for duty, future in zip(duties, futures, strict=True):
        try:
            future.result()
        except (CandidateFailure, TuningError) as error:
            yield Finding(duty, failed(duty.request.candidate, error))
        else:
            yield Finding(duty)


def try_the_compiler(workshop: Workshop) -> Finding:
    duty = Duty(PROBING, OneLine().request)
    try:
        return next(carry_out(workshop, [duty]))
    except DeviceError as error:
        return Finding(duty, Trial(duty.request.candidate, Status.BUILD_ERROR, log=error.log))


def failed(candidate: Candidate, error: CandidateFailure | TunerError) -> Trial:
    """What the runtime would launch is within the reported limits, so a rejection is a fault."""
    if isinstance(error, TunerError):
        return Trial(candidate, Status.LAUNCH_ERROR, log=f"{error}\n{error.log}".strip())
    trial = error.trial(candidate)
    return replace(trial, status=Status.LAUNCH_ERROR) if trial.status is Status.REJECTED else trial
