"""Checks and times given candidates for `bench` and `profile`. Nothing is searched or stored."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from clgemm_tuner.model.trial import Candidate, CandidateFailure, Status, Trial
from clgemm_tuner.model.verification import Accuracy
from clgemm_tuner.model.workload import Timing
from clgemm_tuner.tuning.evaluator import Evaluator
from clgemm_tuner.tuning.executor import Executor
from clgemm_tuner.tuning.request import Request
from clgemm_tuner.tuning.target import Target


@dataclass(frozen=True)
class Measurement:
    trial: Trial
    host_ms: float = 0  # the mean time of a call by the host's clock
    accuracy: Accuracy | None = None
    dump: Path | None = None  # has the operands, if the result was wrong

    @property
    def ran(self) -> bool:
        return self.trial.status not in (Status.REJECTED, Status.BUILD_ERROR)

    @property
    def device_ms(self) -> float:
        """The mean time of a call by the device's timer."""
        return statistics.fmean(self.trial.samples_ms)


@dataclass(frozen=True)
class Profiler:
    """Makes exactly the calls that `timing` asks for, however long they take."""

    timing: Timing
    check: bool = True
    with_accuracy: bool = False
    by_the_device: bool = True  # whether the device's time is the one that is wanted

    def run(
        self,
        executor: Executor,
        target: Target,
        candidates: Sequence[Candidate],
        dumps: Sequence[Path] = (),
    ) -> list[Measurement]:
        """Measure each candidate. If its result is wrong, save its operands in its one of `dumps`.

        Raise TuningError if the operands cannot be set up.
        """
        requests = list(map(target.request, candidates))
        if len(requests) > 1:
            kernels = dict.fromkeys(one for request in requests for one in request.kernels)
            executor.wait([executor.submit(Evaluator.compile, one) for one in kernels])
        return [
            executor.run(self._measure, request, dumps[index] if dumps else None)
            for index, request in enumerate(requests)
        ]

    def _measure(self, evaluator: Evaluator, request: Request, dump: Path | None) -> Measurement:
        accuracy, saved = None, None
        try:
            with evaluator.built(request, check=False) as plan:
                try:
                    accuracy = plan.call("accuracy") if self.with_accuracy else None
                    if self.check:
                        plan.call("check")
                    else:  # the first launch may compile
                        plan.burst(Timing(0, 1, self.timing.rotating_mib))
                except CandidateFailure as failure:
                    if dump and failure.status is Status.WRONG and plan.is_alive:
                        plan.call("dump", saved := dump)
                    raise
                burst = plan.burst(self.timing, self.by_the_device)
        except CandidateFailure as failure:
            accuracy = accuracy if failure.status is Status.WRONG else None
            return Measurement(failure.trial(request.candidate), 0, accuracy, saved)
        trial = Trial(request.candidate, Status.OK, tuple(burst.samples_ms))
        return Measurement(trial, burst.host_ms, accuracy)
