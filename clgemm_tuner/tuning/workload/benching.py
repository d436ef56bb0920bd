"""Times a shape's solutions as hipblaslt-bench does. It tunes nothing, and stores nothing."""

import statistics
from dataclasses import dataclass

from clgemm_tuner.formats.bench_log import Check, Solution
from clgemm_tuner.model.trial import Candidate, CandidateFailure, Status
from clgemm_tuner.store.kinship import Sources
from clgemm_tuner.tuning.runners.forge import wait_for
from clgemm_tuner.tuning.runners.workshop import Workshop
from clgemm_tuner.tuning.workload.lineup import Lineup
from clgemm_tuner.tuning.workload.shape_subject import ShapeSubject


@dataclass(frozen=True)
class Benching:
    workshop: Workshop
    sources: Sources
    verify: bool
    by_the_device: bool  # whose timer; else the host's, around the whole burst

    def run(self, subject: ShapeSubject) -> list[tuple[Solution, str]]:
        """Each solution, and why it failed. Raises TuningError or UsageError if none can run."""
        lineup = Lineup(subject, self.sources)
        candidates = lineup.selected()
        if candidates[1:]:
            kernels = (x for one in candidates for x in subject.request(one).kernels)
            wait_for(self.workshop.forge.order(kernels))
        with self.workshop.lock.held():
            return [self._solution(subject, one, lineup.index_of(one)) for one in candidates]

    def _solution(
        self, subject: ShapeSubject, candidate: Candidate, index: int
    ) -> tuple[Solution, str]:
        timekeeper, request, check = self.workshop.timekeeper, subject.request(candidate), None
        try:
            timekeeper.enter(subject.staging, 0, request, check=False)
            if self.verify:
                found = timekeeper.call("accuracy", 0)
                check = Check(
                    found.reference_seconds * 1e6, found.norm_error, found.atol, found.rtol
                )
                timekeeper.call("check", 0)
            samples, host_ms = timekeeper.burst(0, subject.shape.timing, self.by_the_device)
        except CandidateFailure as failure:
            check = check if failure.status is Status.WRONG else None
            return Solution(index, candidate, 0, False, check), f"{failure.status}: {failure.log}"
        mean_ms = statistics.fmean(samples) if self.by_the_device else host_ms
        return Solution(index, candidate, mean_ms * 1e3, True, check), ""
