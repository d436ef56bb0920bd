"""Tunes the installed CLBlast's GEMM, through the same loop as this package's own."""

import math
import os
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from clgemm_tuner.formats import clblast_results
from clgemm_tuner.formats.clblast_override import Overrides, c_statements
from clgemm_tuner.model.case import Case
from clgemm_tuner.model.clblast_call import DIRECT, STOCK, THRESHOLD, kernel_of
from clgemm_tuner.model.entry import Answer
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import read_flags
from clgemm_tuner.model.plan import digest
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.runtime.devices import Attached
from clgemm_tuner.store.journal import Setting
from clgemm_tuner.tuning.clblast_survey import Installed, survey
from clgemm_tuner.tuning.device_choice import on_a_working_device
from clgemm_tuner.tuning.finals import beats
from clgemm_tuner.tuning.keeper import Keeper
from clgemm_tuner.tuning.options import OUTPUT_FLAG, Options
from clgemm_tuner.tuning.result import Result
from clgemm_tuner.tuning.run import Run
from clgemm_tuner.tuning.subject import Subject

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
        self, routine: LibraryRoutine, attached: Attached, problem: Problem, cases: Sequence[Case]
    ) -> None:
        super().__init__(routine, attached, problem, cases)
        self.precision = int(problem.options["precision"])
        routine.require(self.device, problem)
        self.require_memory()
        self.installed = survey(attached, self.precision)

    @property
    def setting(self) -> Setting:
        plain, build_options = super().setting, os.environ.get("CLBLAST_BUILD_OPTIONS")
        return replace(plain, key=digest(plain.key, self.installed.fingerprint, build_options))

    @property
    def footprint(self) -> int:
        """CLBlast may copy every operand."""
        return super().footprint + sum(self.cases[0].buffer_bytes)


class _StockKeeper(Keeper):
    def standing(self) -> Answer:
        return Answer(candidate=STOCK, match="default")


def tune_clblast(
    routine: LibraryRoutine, flags: Mapping[str, Any], show_progress: bool | None, began: float
) -> ClblastResult:
    options = _options(flags)
    problem_flags = read_flags(routine.problem_flags, flags)
    scalars = read_flags(routine.scalar_flags, flags)
    problem = routine.problem(**problem_flags)
    cases = routine.cases(problem, **scalars)
    folder = OUTPUT_FLAG.read(flags.get("output")) or Path()
    _require_writable(folder)

    def tune_on(attached: Attached) -> ClblastResult:
        subject = _ClblastSubject(routine, attached, problem, cases)
        header = clblast_results.argument_fields(subject.precision, problem_flags | scalars)
        header |= clblast_results.device_fields(attached.handle)
        run = Run(subject, _StockKeeper(), options, began)
        result = run.finish(routine.describe(problem), show_progress)
        winner = Candidate.of(result.best.variant, result.best.parameters)
        kernel = kernel_of(winner.variant)
        return ClblastResult(
            **{one.name: getattr(result, one.name) for one in fields(result)},
            files=clblast_results.write(folder, subject.precision, header, result.records, winner),
            overrides={
                kernel: winner.parameters,
                "GemmRoutine": {THRESHOLD: _threshold(subject.installed, problem, kernel)},
            },
        )

    return on_a_working_device(options, tune_on)


def _options(flags: Mapping[str, Any]) -> Options:
    is_bounded = any(flags.get(name) is not None for name in ("fraction", "trials", "budget"))
    if is_bounded or str(flags.get("strategy")).casefold() == "full":
        return Options.read(flags)
    return Options.read({**flags, "trials": _USUAL_TRIALS})


def _require_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise UsageError(
            f"cannot write in {folder.absolute()}: {error.strerror}; give another --output folder"
        ) from error


def _threshold(installed: Installed, problem: Problem, kernel: str) -> int:
    """The stock library's, moved just enough that this problem runs the kernel that was timed.

    Any further, and other sizes would lose the kernel that suits them better.
    """
    products = math.prod(problem.sizes[size] for size in "mnk")
    side = round(math.cbrt(products))
    side -= side**3 > products
    stock = installed.least_indirect_size
    return max(stock, side + 1) if kernel == DIRECT else min(stock, side)
