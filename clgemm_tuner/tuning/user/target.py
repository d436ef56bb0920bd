"""A user's kernel as the target of a search."""

import datetime
import math
from typing import Any

from clgemm_tuner.interop.kernel_source import source_digest
from clgemm_tuner.model.case import Case
from clgemm_tuner.model.entry import KernelFacts
from clgemm_tuner.model.routine import Routine
from clgemm_tuner.model.trial import Candidate, Trial
from clgemm_tuner.runtime.devices import AttachedDevice
from clgemm_tuner.tuning.target import Target
from clgemm_tuner.tuning.user.metrics import Metrics
from clgemm_tuner.tuning.user.pipeline import Pipeline


class UserTarget(Target):
    def __init__(
        self,
        routine: Routine,
        attached: AttachedDevice,
        case: Case,
        pipeline: Pipeline,
        metrics: Metrics,
        has_reference: bool,
    ) -> None:
        super().__init__(routine, attached, case.problem, [case])
        self._pipeline, self._metrics = pipeline, metrics
        self._has_reference = has_reference
        # A function may read files and other modules, whose changes the journal cannot see.
        self.reuses_wrong_trials = not any(one.check for one in case.operands().values())
        self.measures_power, self.objective = metrics.needs_power, metrics.objective

    def scored(self, trial: Trial) -> Trial:
        return self._metrics.scored(trial)

    def kernel_facts(self, candidate: Candidate) -> KernelFacts:
        pipeline, config = self._pipeline, candidate.parameters
        groups: list[Any] = [one.local_size or (0,) for one in pipeline.plan(config).launches]
        items = max(map(math.prod, groups))
        digest = source_digest(pipeline.source, pipeline.options(config))
        now = datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds")
        return KernelFacts(digest, items, self.objective, self._has_reference, now)
