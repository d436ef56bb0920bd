"""What `bringup` prints at its end, and whether it has failed."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import msgspec

from clgemm_tuner.cli import fault_report
from clgemm_tuner.cli.output import aligned, unrunnable_lines
from clgemm_tuner.diagnostics.bringup.output_folder import OutputFolder
from clgemm_tuner.diagnostics.bringup.run import BringUpResult
from clgemm_tuner.diagnostics.report.results import (
    ProblemResult,
    in_reading_order,
    label_of,
    type_name,
)
from clgemm_tuner.model.element import element_from
from clgemm_tuner.model.errors import DeviceError, TunerError, TuningError
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.workload import Unrunnable
from clgemm_tuner.store.validation import described
from clgemm_tuner.tuning.progress import ms_text, rates_text

_HEADINGS = ("default ms", "tuned ms", "speed-up", "rate", "roofline")
_MOST_LISTED = 20


def lines(
    result: BringUpResult, written: OutputFolder, unrunnable: Sequence[Unrunnable]
) -> list[str]:
    rows: list[Sequence[str]] = []
    for name, problems in written.results.by_type.items():
        if own := [one for one in problems if one.problem in result.tuned]:
            rows += [[""] * (1 + len(_HEADINGS)), (name, *_HEADINGS), *map(_row, own)]
    said = aligned(rows, "<>>>>>").split("\n") if rows else []
    said += _errors("These have no entry:", result.failed)
    said += _errors("These keep their entries, but their search stopped:", result.stopped)
    said += unrunnable_lines(unrunnable)
    said += fault_report.lines("Faults:", written.results.faults, written.reproducers)
    files = (written.device_file, written.trials, written.report)
    outdated = (
        f"{path} still holds a withdrawn entry; remove it from that file."
        for path in written.outdated_copies
    )
    return [*said, "", *_summary(result), *outdated, *(f"Wrote {path}" for path in files if path)]


def _errors(heading: str, errors: Mapping[Problem, TunerError]) -> list[str]:
    problems = sorted(errors, key=in_reading_order)
    said = [f"  {described(one)}: {errors[one]}" for one in problems[:_MOST_LISTED]]
    said += [f"  and {len(problems) - _MOST_LISTED:,} more"] if problems[_MOST_LISTED:] else []
    return ["", heading, *said] if said else []


def _row(one: ProblemResult) -> list[str]:
    default = ms_text(one.default_ms) if one.default_ms else "failed" * one.default_failed
    speed_up = f"{one.speed_up:.2f}x" if one.speed_up else ""
    speed = [rates_text(one.rates, most=1), f"{one.share:.0%}"]
    return [f"  {label_of(one.problem)}", default, ms_text(one.time_ms), speed_up, *speed]


def _summary(result: BringUpResult) -> list[str]:
    targets = len(result.tuned) + len(result.failed) + len(result.unreached)
    said = [
        f"Problems with an entry: {len(result.tuned):,} of {targets:,}. New trials: "
        f"{result.trials:,}. Entries that passed the final check: {len(result.checked):,}."
    ]
    if result.calibrations:
        fitted = ", ".join(one.kind for one in result.calibrations)
        said.append(f"Calibrated the cost model for {fitted}.")
    if result.withdrawn:
        said.append(f"Entries that failed, and were withdrawn: {len(result.withdrawn):,}.")
    if result.unchecked:
        said.append(f"Entries that were not checked again: {len(result.unchecked):,}; run `check`.")
    if result.interrupted:
        said.append("Interrupted. Run the command again to go on.")
    elif result.unreached:
        types = ", ".join(dict.fromkeys(map(_type_of, result.unreached)))
        said.append(
            f"There was no time for {len(result.unreached):,}, in {types}. "
            "Run the command again to go on."
        )
    return said if targets else []


def document(
    result: BringUpResult, written: OutputFolder, unrunnable: Sequence[Unrunnable]
) -> dict[str, Any]:
    tuned, survey = written.results, msgspec.to_builtins(result.survey)
    files = {"file": written.device_file, "trials": written.trials, "report": written.report}
    checked = {one.problem for one in result.checked}
    return {
        "device": tuned.device.name,
        "driver": tuned.driver,
        "probes": {name: x for name, x in survey.items() if name not in ("device", "failures")},
        "entries": [
            {
                "problem": one.problem.to_json(),
                "variant": one.candidate.variant,
                "parameters": one.candidate.parameters,
                "time_ms": one.time_ms,
                "default_ms": one.default_ms,
                "roofline_ms": one.least_ms,
                "checked": one.problem in checked,
            }
            for one in tuned.problems
            if one.problem in result.tuned
        ],
        "failed": [{"problem": x.to_json(), "reason": str(y)} for x, y in result.failed.items()],
        "stopped": [{"problem": x.to_json(), "reason": str(y)} for x, y in result.stopped.items()],
        "untuned": [one.to_json() for one in result.unreached],
        "withdrawn": [one.problem.to_json() for one in result.withdrawn],
        "unrunnable": [asdict(one) for one in unrunnable],
        "faults": fault_report.records(tuned.faults, written.reproducers),
        **{name: path and str(path) for name, path in files.items()},
        "interrupted": result.interrupted,
    }


def raise_if_failed(result: BringUpResult, unrunnable: Sequence[Unrunnable]) -> None:
    """Raise the error with which the command ends. A failed candidate alone is not an error."""
    if not result.survey.compiler_works:
        raise DeviceError(
            f"{result.survey.device.name} cannot build and run a one-line kernel; "
            "see the fault above",
            log=result.survey.failures[0].log,
        )
    if result.lost_device:
        raise result.lost_device
    if count := len(result.failed) + len(result.stopped) + len(unrunnable):
        raise TuningError(f"tuning failed for {count:,} of the problems; see the list above")
    if not result.tuned:
        raise TuningError(
            "no problem got an entry in time; fix any fault above, or give more --budget"
        )


def _type_of(problem: Problem) -> str:
    return type_name(element_from(problem.options))
