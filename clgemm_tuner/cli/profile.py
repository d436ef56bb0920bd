"""`profile`: checks and times GEMM's algorithms for combinations of types, as cuGemmProf does."""

from __future__ import annotations

import argparse
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from clgemm_tuner import catalog
from clgemm_tuner.cli import profile_flags
from clgemm_tuner.cli.device_flag import working_device
from clgemm_tuner.cli.parsing import add_flags, add_json_flag
from clgemm_tuner.cli.profile_report import Report
from clgemm_tuner.model.element import GEMM_ELEMENTS
from clgemm_tuner.model.errors import TuningError, UsageError
from clgemm_tuner.model.flag import read_flags
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.fallback import Question
from clgemm_tuner.tuning.algorithms import KINDS, Algorithm, pool
from clgemm_tuner.tuning.threshold_case import ThresholdCase

if TYPE_CHECKING:
    from clgemm_tuner.runtime.devices import Attached
    from clgemm_tuner.tuning.profiler import Profiler

_SUMMARY = "check and time GEMM's algorithms, for any combination of types"
_GROUPS = {
    "the problem": profile_flags.PROBLEM_FLAGS,
    "the algorithms": profile_flags.ALGORITHM_FLAGS,
    "the run": profile_flags.RUN_FLAGS,
}


def register(commands: Any) -> None:
    types = ", ".join(map(profile_flags.type_text, range(len(GEMM_ELEMENTS))))
    parser = commands.add_parser(
        "profile", help=_SUMMARY, description=_SUMMARY, epilog=f"The types are {types}."
    )
    add_json_flag(parser)
    for title, flags in _GROUPS.items():
        add_flags(parser, title, flags, profile_flags.SHORT_SPELLINGS)
    parser.set_defaults(run=run)


def run(parsed: argparse.Namespace) -> None:
    from clgemm_tuner.tuning.device_choice import with_features  # loads OpenCL

    flags = read_flags([flag for group in _GROUPS.values() for flag in group], vars(parsed))
    attached = with_features(working_device(flags["platform"], flags["device"]))
    routine, device = catalog.routine("xgemm"), attached.device
    sources = DatabaseFolder(flags["database"]).sources(device)
    problems = {number: _problem(number, flags) for number in flags["type"] or [5]}
    pools = {
        number: pool(routine, device, one, sources.entries) for number, one in problems.items()
    }
    profile_flags.refuse_unknown_algorithms(pools, flags)

    report = Report(routine, device, parsed.json)
    if not flags["list_algo"]:
        report.print_headings()
    for number, problem in problems.items():
        try:
            routine.require(device, problem)
        except UsageError as error:
            report.leave_out_type(number, error)
            continue
        if flags["list_algo"]:
            report.list_algorithms(number, problem, pools[number])
            continue
        algorithms: Sequence[Algorithm] = profile_flags.chosen(pools[number], flags)
        if not any(flags[name] for name in (*KINDS, "all_algo")):
            values = routine.dense_values(problem)
            answer = Question(routine, device, problem, values).answer(sources)
            algorithms = [Algorithm("runtime", None, answer.candidate)]
        profiler = _profiler(attached, number, problem, flags)
        report.rank(number, problem, list(profiler.run(algorithms)), flags["rank"])
    report.finish()
    if report.failures:
        raise TuningError(f"{report.failures} of the algorithms ran and failed; NaN marks them")


def _problem(number: int, flags: Mapping[str, Any]) -> Problem:
    routine = catalog.routine("xgemm")
    given = {size: flags[size] for size in "mnk"} | vars(GEMM_ELEMENTS[number])
    given |= {f"trans_{name}": "T" if flags[f"t{name}"] else "N" for name in "ab"}
    return routine.read_problem(given)


def _profiler(
    attached: Attached, number: int, problem: Problem, flags: Mapping[str, Any]
) -> Profiler:
    from clgemm_tuner.tuning.profiler import Profiler
    from clgemm_tuner.tuning.subject import Subject

    routine = catalog.routine("xgemm")
    case = ThresholdCase(routine.cases(problem)[0], flags["threshold"])
    subject = Subject(routine, attached, problem, [case])
    subject.require_memory()
    workspace = math.inf if flags["workspace"] is None else flags["workspace"] * 2**20
    dump_stem = f"profile type {number}" if flags["debug"] else None
    return Profiler(subject, flags["loop"], workspace, dump_stem)
