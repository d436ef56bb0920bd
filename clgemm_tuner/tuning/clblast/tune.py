"""Tunes the installed CLBlast's GEMM, with the same search as this package's own."""

import functools
import logging
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from clgemm_tuner.interop.clblast import result_files
from clgemm_tuner.interop.clblast.overrides import Overrides, c_statements
from clgemm_tuner.interop.files import require_writable
from clgemm_tuner.model.case import Case
from clgemm_tuner.model.clblast_call import DIRECT, STOCK, THRESHOLD, kernel_of
from clgemm_tuner.model.digest import digest
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.flag import read_flags
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.model.steps import Clock, run_steps
from clgemm_tuner.model.trial import Candidate
from clgemm_tuner.model.winner import beats, first_failure
from clgemm_tuner.store.journal import Setting
from clgemm_tuner.tuning.clblast.installed import Installed, inspect_clblast
from clgemm_tuner.tuning.device_groups import DeviceRun
from clgemm_tuner.tuning.evaluator import Evaluator, Validation
from clgemm_tuner.tuning.options import OUTPUT_FLAG, USUAL_TIMEOUT_S, Options
from clgemm_tuner.tuning.result import Result
from clgemm_tuner.tuning.search_task import run_search
from clgemm_tuner.tuning.target import Target

_USUAL_TRIALS = 100
_LOG = logging.getLogger("clgemm_tuner")


@dataclass(frozen=True)
class ClblastResult(Result):
    """`best` is the best override, and `before` the stock library, even if that is faster."""

    files: Sequence[Path]  # the winner's family first
    overrides: Overrides = field(repr=False)

    @property
    def override(self) -> str:
        """The C statements that make CLBlast use the winner."""
        return c_statements(int(self.problem.options["precision"]), self.overrides)

    @property
    def beats_stock(self) -> bool:
        """Whether the winner is faster than the stock library by more than the noise."""
        return self.before is None or beats(self.best.samples_ms, self.before.samples_ms)


class _ClblastTarget(Target):
    def __init__(
        self, routine: LibraryRoutine, run: DeviceRun, problem: Problem, cases: Sequence[Case]
    ) -> None:
        super().__init__(routine, run.group.attached, problem, cases)
        self.precision = int(problem.options["precision"])
        routine.require(self.device, problem)
        self.require_memory()
        with run.executor(1, timeout_s=USUAL_TIMEOUT_S, budget_s=math.inf) as executor:
            self.installed = executor.run(inspect_clblast, self.precision)
        self.validate: Validation = functools.partial(
            self.installed.require_the_same, self.precision
        )

    @property
    def setting(self) -> Setting:
        plain, installed = super().setting, self.installed
        return replace(plain, key=digest(plain.key, installed.fingerprint, installed.build_options))

    @property
    def footprint(self) -> int:
        """The usual footprint, and room for CLBlast to copy every operand."""
        return super().footprint + sum(self.cases[0].buffer_bytes)

    def spot_check_builds(self, candidate: Candidate) -> int:
        """Count the other routines that share the parameters. CLBlast builds a program for each."""
        requests = self.spot_requests(candidate)
        return len({one.cases[0].problem.options.get("call") for one in requests}) - 1


def prepare_clblast_search(
    routine: LibraryRoutine, flags: Mapping[str, Any], show_progress: bool | None
) -> tuple[Options, Callable[[DeviceRun], Result]]:
    """Check the flags, and return the options and a function that searches on one device."""
    options = _options(flags)
    problem_flags = read_flags(routine.problem_flags, flags)
    scalars = read_flags(routine.scalar_flags, flags)
    problem = routine.problem(**problem_flags)
    cases = routine.cases(problem, **scalars)
    folder = OUTPUT_FLAG.read(flags.get("output")) or Path()
    require_writable(folder)

    def search(run: DeviceRun) -> ClblastResult:
        target, own = _ClblastTarget(routine, run, problem, cases), run.own_folder(folder)
        require_writable(own)
        header = result_files.argument_fields(target.precision, problem_flags | scalars)
        header |= target.installed.device_fields
        title = routine.describe(problem)
        result = run_search(target, run, title, show_progress, None, STOCK, target.validate)
        winner = Candidate.of(result.best.variant, result.best.parameters)
        kernel = kernel_of(winner.variant)
        offered = _checked_families(target, run, result, winner)
        trials = [one for one in result.records if one.candidate.variant in offered]
        return ClblastResult(
            **{one.name: getattr(result, one.name) for one in fields(result)},
            files=result_files.write(own, target.precision, header, trials, winner),
            overrides={
                kernel: winner.parameters,
                "GemmRoutine": {THRESHOLD: _threshold(target.installed, problem, kernel)},
            },
        )

    return options, search


def _checked_families(
    target: _ClblastTarget, run: DeviceRun, result: Result, winner: Candidate
) -> set[str]:
    """Return the families whose best configuration is right in every routine that would use it.

    CLBlast's script builds in the best of each file, and the search has checked only the winner.
    """
    families, timeout_s = {winner.variant}, run.final_timeout_s
    for leader in [] if result.interrupted else result_files.leaders(result.records, winner)[1:]:
        requests = target.spot_requests(leader)
        with run.executor(len(requests), validate=target.validate) as executor:
            checks = [executor.submit(Evaluator.check, one, timeout_s) for one in requests]
            failure = run_steps(first_failure(checks), Clock())
        if failure:
            _LOG.warning(
                "%s gets no result file, since its best fails: %s", leader.variant, failure.log
            )
        else:
            families.add(leader.variant)
    return families


def _options(flags: Mapping[str, Any]) -> Options:
    if str(flags.get("variant")).casefold() == "xgemm_12":
        raise UsageError(
            "xgemm_12 cannot be tuned, because with GEMMK=1 CLBlast's SYRK and HERK give wrong "
            "results, and with KREG above 1 its batched GEMMs do too; use xgemm_2 or xgemm_direct_2"
        )
    is_bounded = any(flags.get(name) is not None for name in ("fraction", "trials", "budget"))
    if is_bounded or str(flags.get("strategy")).casefold() == "full":
        return Options.read(flags)
    return Options.read({**flags, "trials": _USUAL_TRIALS})


def _threshold(installed: Installed, problem: Problem, kernel: str) -> int:
    """Return the size at which CLBlast is to change from its direct kernel to its indirect one.

    It is the stock library's, moved just far enough that this problem runs the kernel that was
    timed. Other sizes then keep the kernel that suits them.
    """
    products = math.prod(problem.sizes[size] for size in "mnk")
    side = round(math.cbrt(products))
    side -= side**3 > products
    stock = installed.least_indirect_size
    return max(stock, side + 1) if kernel == DIRECT else min(stock, side)
