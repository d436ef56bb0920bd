"""`profile`: checks and times GEMM's algorithms for combinations of types, as cuGemmProf does."""

from __future__ import annotations

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clgemm_tuner import catalog
from clgemm_tuner.cli import profile_flags
from clgemm_tuner.cli.device_flag import working_device
from clgemm_tuner.cli.parsing import add_flags, add_json_flag
from clgemm_tuner.cli.profile_report import ProfileReport
from clgemm_tuner.model.element import GEMM_ELEMENTS
from clgemm_tuner.model.errors import TuningError, UsageError
from clgemm_tuner.model.expression import evaluate
from clgemm_tuner.model.flag import read_flags
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Candidate, Status, Trial
from clgemm_tuner.model.workload import Timing
from clgemm_tuner.store.database import DatabaseFolder
from clgemm_tuner.store.fallback import EntryLookup
from clgemm_tuner.tuning.options import USUAL_TIMEOUT_S
from clgemm_tuner.tuning.solutions import KINDS, Algorithm, algorithms
from clgemm_tuner.tuning.threshold_case import ThresholdCase

if TYPE_CHECKING:
    from clgemm_tuner.runtime.devices import AttachedDevice
    from clgemm_tuner.tuning.profiler import Measurement
    from clgemm_tuner.tuning.target import Target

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
    from clgemm_tuner.tuning.device_groups import with_features  # loads OpenCL

    flags = read_flags([flag for group in _GROUPS.values() for flag in group], vars(parsed))
    attached = with_features(working_device(flags["platform"], flags["device"]))
    routine, device = catalog.routine("xgemm"), attached.device
    sources = DatabaseFolder(flags["database"]).sources(device)
    problems = {number: _problem(number, flags) for number in flags["type"] or [5]}
    by_type = {
        number: algorithms(routine, device, one, sources.entries)
        for number, one in problems.items()
    }
    profile_flags.refuse_unknown_algorithms(by_type, flags)

    report = ProfileReport(routine, device, parsed.json)
    if not flags["list_algo"]:
        report.print_headings()
    for number, problem in problems.items():
        try:
            routine.require(device, problem)
        except UsageError as error:
            report.leave_out_type(number, error)
            continue
        if flags["list_algo"]:
            report.list_algorithms(number, problem, by_type[number])
            continue
        chosen = profile_flags.chosen(by_type[number], flags)
        if not any(flags[name] for name in (*KINDS, "all_algo")):
            values = routine.dense_values(problem)
            answer = EntryLookup(routine, device, problem, values).answer(sources)
            chosen = [Algorithm("runtime", None, answer.candidate)]
        results = _measure(attached, number, problem, chosen, flags)
        report.rank(number, problem, results, flags["rank"])
    report.finish()
    if report.failures:
        raise TuningError(f"{report.failures} of the algorithms ran and failed; NaN marks them")


def _problem(number: int, flags: Mapping[str, Any]) -> Problem:
    routine = catalog.routine("xgemm")
    given = {size: flags[size] for size in "mnk"} | GEMM_ELEMENTS[number].names
    given |= {f"trans_{name}": "T" if flags[f"t{name}"] else "N" for name in "ab"}
    return routine.read_problem(given)


def _measure(
    attached: AttachedDevice,
    number: int,
    problem: Problem,
    chosen: Sequence[Algorithm],
    flags: Mapping[str, Any],
) -> dict[Algorithm, Measurement]:
    from clgemm_tuner.tuning.evaluator import Resources
    from clgemm_tuner.tuning.executor import LocalExecutor
    from clgemm_tuner.tuning.profiler import Measurement, Profiler
    from clgemm_tuner.tuning.target import Target

    routine = catalog.routine("xgemm")
    case = ThresholdCase(routine.cases(problem)[0], flags["threshold"])
    target, results = Target(routine, attached, problem, [case]), {}
    target.require_memory()
    for one in chosen:
        if reason := _reason_to_skip(target, one.candidate, flags["workspace"]):
            results[one] = Measurement(Trial(one.candidate, Status.REJECTED, log=reason))
    runnable = [one for one in chosen if one not in results]
    names = (f"profile type {number} {one}.npz".replace(" ", "-") for one in runnable)
    dumps = [Path(name).absolute() for name in names] if flags["debug"] else []
    with LocalExecutor(attached, Resources(len(runnable), USUAL_TIMEOUT_S)) as executor:
        candidates = [one.candidate for one in runnable]
        measured = Profiler(Timing(1, flags["loop"])).run(executor, target, candidates, dumps)
    return results | dict(zip(runnable, measured, strict=True))


def _reason_to_skip(target: Target, candidate: Candidate, most_mib: float | None) -> str | None:
    values = target.cases[0].values
    if misfit := target.routine.why_unusable(target.device, target.problem, candidate, values):
        return misfit
    mib = sum(evaluate(one.size, values) for one in target.request(candidate).plan.scratch) / 2**20
    if most_mib is not None and mib > most_mib:
        return f"{candidate.variant} needs a workspace of {mib:.3g} MiB"
    return None
