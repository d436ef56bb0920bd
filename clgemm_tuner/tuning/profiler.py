"""Checks and times given algorithms on one problem, in worker processes. It stores no winner."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from clgemm_tuner.model.expression import evaluate
from clgemm_tuner.model.trial import CandidateFailure, Status, Trial
from clgemm_tuner.tuning.algorithms import Algorithm
from clgemm_tuner.tuning.options import USUAL_TIMEOUT_S
from clgemm_tuner.tuning.runners.crew import Crew, default_jobs
from clgemm_tuner.tuning.runners.device_lock import DeviceLock
from clgemm_tuner.tuning.runners.patience import Patience
from clgemm_tuner.tuning.runners.worker import Worker
from clgemm_tuner.tuning.subject import Subject

_NEVER_RAN = (Status.REJECTED, Status.BUILD_ERROR)


@dataclass(frozen=True)
class Profiled:
    algorithm: Algorithm
    trial: Trial
    dump: Path | None = None

    @property
    def ran(self) -> bool:
        return self.trial.status not in _NEVER_RAN


@dataclass(frozen=True)
class Profiler:
    subject: Subject
    loops: int
    workspace_bytes: float = math.inf
    dump_stem: str | None = None  # of the files for the operands of wrong results

    def run(self, algorithms: Sequence[Algorithm]) -> Iterator[Profiled]:
        waiting = []
        for algorithm in algorithms:
            if reason := self._objection(algorithm):
                yield Profiled(algorithm, Trial(algorithm.candidate, Status.REJECTED, log=reason))
            else:
                waiting.append(algorithm)
        jobs = default_jobs(self.subject.device, self.subject.footprint, len(waiting))
        with contextlib.closing(Crew(self.subject.attached, jobs)) as crew:
            for first in range(0, len(waiting), crew.jobs):
                yield from self._batch(crew, waiting[first : first + crew.jobs])

    def _objection(self, algorithm: Algorithm) -> str | None:
        subject, candidate, values = self.subject, algorithm.candidate, self.subject.cases[0].values
        if misfit := subject.routine.misfit(subject.device, subject.problem, candidate, values):
            return misfit
        scratch = sum(evaluate(x.size, values) for x in subject.request(candidate).plan.scratch)
        if scratch > self.workspace_bytes:
            return f"{candidate.variant} needs a workspace of {scratch / 2**20:.3g} MiB"
        return None

    def _batch(self, crew: Crew, algorithms: Sequence[Algorithm]) -> Iterator[Profiled]:
        patience = Patience(USUAL_TIMEOUT_S)
        requests = (self.subject.request(one.candidate) for one in algorithms)
        builds = [crew.prepare(request, check=False, patience=patience) for request in requests]
        for build in builds:
            build.exception()  # no compiler may run beside a timing
        for algorithm, build in zip(algorithms, builds, strict=True):
            try:
                worker = build.result()
            except CandidateFailure as failure:
                yield Profiled(algorithm, failure.trial(algorithm.candidate))
                continue
            with DeviceLock(self.subject.attached).held():
                profiled = self._profile(worker, algorithm, patience)
            crew.release(worker)
            yield profiled

    def _profile(self, worker: Worker, algorithm: Algorithm, patience: Patience) -> Profiled:
        samples: list[float] = []
        try:
            worker.call("check", 0, patience=patience)
            while left := self.loops - len(samples):  # in parts, each well within the timeout
                seconds = patience.timeout_s / 4
                samples += worker.call("measure", 0, left, math.inf, seconds, patience=patience)
        except CandidateFailure as failure:
            dump = None
            if self.dump_stem and failure.status is Status.WRONG and worker.alive:
                dump = Path(f"{self.dump_stem} {algorithm}.npz".replace(" ", "-")).absolute()
                worker.call("dump", 0, dump, patience=patience)
            return Profiled(algorithm, failure.trial(algorithm.candidate), dump)
        return Profiled(algorithm, Trial(algorithm.candidate, Status.OK, tuple(samples)))
