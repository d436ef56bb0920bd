"""Tunes the installed CLBlast's GEMM, through the same loop as this package's own."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from clgemm_tuner.formats import clblast_results
from clgemm_tuner.formats.clblast_override import Overrides, c_statements
from clgemm_tuner.formats.files import require_writable
from clgemm_tuner.model.case import Case
from clgemm_tuner.model.clblast_call import DIRECT, STOCK, THRESHOLD, kernel_of
from clgemm_tuner.model.digest import digest
from clgemm_tuner.model.entry import Answer
from clgemm_tuner.model.flag import read_flags
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.store.journal import Setting
from clgemm_tuner.tuning.clblast.survey import Installed, require_the_same, survey
from clgemm_tuner.tuning.fleet import Fleet
from clgemm_tuner.tuning.job import Job
from clgemm_tuner.tuning.keeper import Keeper
from clgemm_tuner.tuning.options import OUTPUT_FLAG, Options
from clgemm_tuner.tuning.referee import beats
from clgemm_tuner.tuning.result import Result
from clgemm_tuner.tuning.run import Run
from clgemm_tuner.tuning.runners.site import Errand
from clgemm_tuner.tuning.subject import Subject
from clgemm_tuner.tuning.tour import Visit

_USUAL_TRIALS = 100


@dataclass(frozen=True)
class ClblastResult(Result):
    """`best` is the best override, and `before` the stock library, even if that is faster."""

    files: Sequence[Path]  # the winner's family first
    overrides: Overrides = field(repr=False)

    @property
    def override(self) -> str:
        """In C."""
        return c_statements(int(self.problem.options["precision"]), self.overrides)

    @property
    def beats_stock(self) -> bool:
        """By more than the noise."""
        return self.before is None or beats(self.best.samples_ms, self.before.samples_ms)


class _ClblastSubject(Subject):
    def __init__(
        self, routine: LibraryRoutine, fleet: Fleet, problem: Problem, cases: Sequence[Case]
    ) -> None:
        super().__init__(routine, fleet.attached, problem, cases)
        self.precision = int(problem.options["precision"])
        routine.require(self.device, problem)
        self.require_memory()
        self.installed = survey(fleet, self.precision)

    @property
    def setting(self) -> Setting:
        plain, installed = super().setting, self.installed
        return replace(plain, key=digest(plain.key, installed.fingerprint, installed.build_options))

    @property
    def vetting(self) -> Errand[None]:
        return functools.partial(require_the_same, self.installed, self.precision)

    @property
    def footprint(self) -> int:
        """CLBlast may copy every operand."""
        return super().footprint + sum(self.cases[0].buffer_bytes)


class _StockKeeper(Keeper):
    def standing(self) -> Answer:
        return Answer(candidate=STOCK, match="default")


def clblast_job(
    routine: LibraryRoutine, flags: Mapping[str, Any], show_progress: bool | None
) -> Job:
    options = _options(flags)
    problem_flags = read_flags(routine.problem_flags, flags)
    scalars = read_flags(routine.scalar_flags, flags)
    problem = routine.problem(**problem_flags)
    cases = routine.cases(problem, **scalars)
    folder = OUTPUT_FLAG.read(flags.get("output")) or Path()
    require_writable(folder)

    def tune_on(visit: Visit) -> ClblastResult:
        subject, own = (
            _ClblastSubject(routine, visit.fleet, problem, cases),
            visit.own_folder(folder),
        )
        require_writable(own)
        header = clblast_results.argument_fields(subject.precision, problem_flags | scalars)
        header |= subject.installed.device_fields
        run = Run(subject, _StockKeeper(), visit)
        result = run.finish(routine.describe(problem), show_progress)
        winner = Candidate.of(result.best.variant, result.best.parameters)
        kernel = kernel_of(winner.variant)
        return ClblastResult(
            **{one.name: getattr(result, one.name) for one in fields(result)},
            files=clblast_results.write(own, subject.precision, header, result.records, winner),
            overrides={
                kernel: winner.parameters,
                "GemmRoutine": {THRESHOLD: _threshold(subject.installed, problem, kernel)},
            },
        )

    return Job(options, tune_on)


def _options(flags: Mapping[str, Any]) -> Options:
    is_bounded = any(flags.get(name) is not None for name in ("fraction", "trials", "budget"))
    if is_bounded or str(flags.get("strategy")).casefold() == "full":
        return Options.read(flags)
    return Options.read({**flags, "trials": _USUAL_TRIALS})


def _threshold(installed: Installed, problem: Problem, kernel: str) -> int:
    """The stock library's, moved just enough that this problem runs the kernel that was timed.

    Any further, and other sizes would lose the kernel that suits them better.
    """
    products = math.prod(problem.sizes[size] for size in "mnk")
    side = round(math.cbrt(products))
    side -= side**3 > products
    stock = installed.least_indirect_size
    return max(stock, side + 1) if kernel == DIRECT else min(stock, side)
