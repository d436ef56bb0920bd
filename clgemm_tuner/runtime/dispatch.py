"""Turns a call into the database's kernel for it, and knows when that choice is stale."""

import functools
import threading
import time
import warnings
from collections.abc import Mapping
from typing import Any

import pyopencl as cl

from clgemm_tuner import catalog
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import BORROWING_STEPS, OWN_STEPS, Answer
from clgemm_tuner.model.errors import DeviceError
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.runtime.bound_plan import BoundPlan, Signature
from clgemm_tuner.runtime.features import described_for
from clgemm_tuner.store.database import RECHECK_S, DatabaseFolder
from clgemm_tuner.store.device_file import DeviceFile
from clgemm_tuner.store.fallback import Question
from clgemm_tuner.store.kinship import Sources, sources_for

_BUILD_FAILURES = (cl.status_code.BUILD_PROGRAM_FAILURE, cl.status_code.INVALID_BINARY)
_GIVING_UP = threading.Lock()


class Dispatch:
    """The kernel for calls of one problem with one layout, on one device of one context.

    `form` is as for a `Question`.
    """

    switches = 0  # changes of the process's settings, which every choice must see at once

    def __init__(
        self,
        queue: Any,
        problem: Problem,
        values: Mapping[str, int],
        form: Mapping[str, str],
        signature: Signature,
    ) -> None:
        self._routine = catalog.routine(problem.routine)
        self.device = described_for(self._routine, queue.device, queue.context)
        self._unbuildable = _unbuildable_variants(self.device, problem.routine)
        self._routine.require(self.device, problem)
        self._problem, self._values, self._form = problem, values, form
        self._signature = signature
        self._borrows = True
        self._bound: BoundPlan | None = None
        self._chosen_under: object = None
        self._changes = 0
        self._recheck_at = 0.0

    def bound_plan(self, queue: Any) -> BoundPlan | None:
        """What `_choose` last gave, unless that is stale."""
        now, changes = time.monotonic(), DatabaseFolder.writes + Dispatch.switches
        if now >= self._recheck_at or changes != self._changes:
            files = DatabaseFolder().files()
            if (circumstances := (files, self._settings())) != self._chosen_under:
                self._bound, self._chosen_under = self._choose(queue, files), circumstances
            self._changes, self._recheck_at = changes, now + RECHECK_S
        return self._bound

    def forget(self) -> None:
        self._chosen_under, self._recheck_at = None, 0.0

    def question(self) -> Question:
        call = self._problem, self._values, self._unbuildable, self._form
        return Question(self._routine, self.device, *call)

    def answer(self, files: list[DeviceFile] | None = None) -> Answer:
        sources = sources_for(self.device, DatabaseFolder().files() if files is None else files)
        return self.question().answer(sources if self._borrows else Sources(sources.own))

    def bind_candidate(
        self, queue: Any, candidate: Candidate, shifts: Mapping[str, int] | None = None
    ) -> BoundPlan:
        """`shifts` lower the offsets of some operands."""
        offsets = {f"{name}_offset": shift for name, shift in (shifts or {}).items()}
        values = {name: value - offsets.get(name, 0) for name, value in self._values.items()}
        sizeless = self._problem.sizeless.with_options(self._form)
        plan = catalog.shared_plan(self.device, sizeless, candidate)
        return BoundPlan(queue, plan, values, self._signature)

    def _settings(self) -> object:
        """What the choice depends on, beside the database."""
        return None

    def _choose(self, queue: Any, files: list[DeviceFile]) -> BoundPlan | None:
        return self._bind(queue, files)

    def _bind(self, queue: Any, files: list[DeviceFile]) -> BoundPlan:
        """Drivers are free to drop what is not OpenCL, so a variant that needs that gives way."""
        answer = self.answer(files)
        for entry, _, step in answer.skipped:
            variant = self._routine.variants.get(entry.candidate.variant)
            if step in OWN_STEPS and variant and not variant.runs_on(self.device):
                self._give_up(variant.name, f"the probe for {variant.needs} does not build")
        try:
            return self.bind_candidate(queue, answer.candidate)
        except cl.Error as error:
            if answer.match in BORROWING_STEPS:  # it was never tried on this device
                self._borrows = False
                return self._bind(queue, files)
            if self._routine.variants[answer.variant].needs and error.code in _BUILD_FAILURES:
                self._give_up(answer.variant, str(error))
                return self._bind(queue, files)
            raise DeviceError(
                f"{self.device.name} cannot build its {answer.match} kernel for "
                f"{self._routine.describe(self._problem)}; tune that problem to find another",
                log=str(error),
            ) from error

    def _give_up(self, variant: str, log: str) -> None:
        with _GIVING_UP:
            if variant in self._unbuildable:
                return
            self._unbuildable.add(variant)
        warnings.warn(
            f"driver {self.device.driver} of {self.device.name} cannot build the {variant} "
            f"kernels, so calls fall back to others; tune again to find the best of those\n{log}",
            stacklevel=1,
        )


@functools.cache
def _unbuildable_variants(device: Device, routine: str) -> set[str]:
    """Shared by all calls, so that each failure is met and told once."""
    return set()
