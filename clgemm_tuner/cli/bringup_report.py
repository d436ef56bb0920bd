"""What `bringup` says at its end, and whether it has failed."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import msgspec

from clgemm_tuner.bringup.bring_up import Outcome
from clgemm_tuner.bringup.deliverables import Delivered
from clgemm_tuner.cli import fault_report
from clgemm_tuner.cli.output import aligned, unrunnable_lines
from clgemm_tuner.model.element import element_from
from clgemm_tuner.model.errors import DeviceError, TuningError
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.workload import Unrunnable
from clgemm_tuner.report.dossier import Standing, in_reading_order, label_of, type_name
from clgemm_tuner.store.vetting import described
from clgemm_tuner.tuning.progress import ms_text, rates_text

_HEADINGS = ("default ms", "tuned ms", "speed-up", "rate", "roofline")
_MOST_LISTED = 20


def lines(outcome: Outcome, delivered: Delivered, unrunnable: Sequence[Unrunnable]) -> list[str]:
    rows: list[Sequence[str]] = []
    for name, standings in delivered.dossier.by_type.items():
        if own := [one for one in standings if one.problem in outcome.tuned]:
            rows += [[""] * (1 + len(_HEADINGS)), (name, *_HEADINGS), *map(_row, own)]
    said = aligned(rows, "<>>>>>").split("\n") if rows else []
    if outcome.failed:
        failed = sorted(outcome.failed, key=in_reading_order)
        said += ["", "These have no entry:"]
        said += [f"  {described(x)}: {outcome.failed[x]}" for x in failed[:_MOST_LISTED]]
        said += [f"  and {len(failed) - _MOST_LISTED:,} more"] if failed[_MOST_LISTED:] else []
    said += unrunnable_lines(unrunnable)
    said += fault_report.lines("Faults:", delivered.dossier.faults, delivered.reproducers)
    files = (delivered.device_file, delivered.trials, delivered.report)
    return [*said, "", *_summary(outcome), *(f"Wrote {path}" for path in files if path)]


def _row(one: Standing) -> list[str]:
    default = ms_text(one.default_ms) if one.default_ms else "failed" * one.default_failed
    speed_up = f"{one.speed_up:.2f}x" if one.speed_up else ""
    speed = [rates_text(one.rates, most=1), f"{one.share:.0%}"]
    return [f"  {label_of(one.problem)}", default, ms_text(one.time_ms), speed_up, *speed]


def _summary(outcome: Outcome) -> list[str]:
    targets = len(outcome.tuned) + len(outcome.failed) + len(outcome.unreached)
    said = [
        f"{len(outcome.tuned):,} of {targets:,} problems have an entry, after {outcome.trials:,} "
        f"new trials. {len(outcome.checked):,} entries passed the closing check."
    ]
    if outcome.withdrawn:
        said.append(f"{len(outcome.withdrawn):,} failed it, and were withdrawn.")
    if outcome.unchecked:
        said.append(f"There was no time to check {len(outcome.unchecked):,} again; `check` does.")
    if outcome.interrupted:
        said.append("Interrupted. Run the command again to go on.")
    elif outcome.unreached:
        types = ", ".join(dict.fromkeys(map(_type_of, outcome.unreached)))
        said.append(
            f"There was no time for {len(outcome.unreached):,}, in {types}. "
            "Run the command again to go on."
        )
    return said if targets else []


def document(
    outcome: Outcome, delivered: Delivered, unrunnable: Sequence[Unrunnable]
) -> dict[str, Any]:
    dossier, survey = delivered.dossier, msgspec.to_builtins(outcome.survey)
    files = {"file": delivered.device_file, "trials": delivered.trials, "report": delivered.report}
    checked = {one.problem for one in outcome.checked}
    return {
        "device": dossier.device.name,
        "driver": dossier.driver,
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
            for one in dossier.standings
            if one.problem in outcome.tuned
        ],
        "failed": [{"problem": x.to_json(), "reason": str(y)} for x, y in outcome.failed.items()],
        "untuned": [one.to_json() for one in outcome.unreached],
        "withdrawn": [one.problem.to_json() for one in outcome.withdrawn],
        "unrunnable": [asdict(one) for one in unrunnable],
        "faults": fault_report.records(dossier.faults, delivered.reproducers),
        **{name: path and str(path) for name, path in files.items()},
        "interrupted": outcome.interrupted,
    }


def fail_unless_sound(outcome: Outcome, unrunnable: Sequence[Unrunnable]) -> None:
    """Faults that tuning found a way round are no failure."""
    if not outcome.survey.compiler_works:
        raise DeviceError(
            f"{outcome.survey.device.name} cannot build and run a one-line kernel; "
            "the reproducer above shows it",
            log=outcome.survey.failures[0].log,
        )
    if count := len(outcome.failed) + len(unrunnable):
        raise TuningError(f"{count:,} of the problems have no working kernel; see the list above")
    if not outcome.tuned:
        raise TuningError("there was no time for any problem; give a longer --budget")


def _type_of(problem: Problem) -> str:
    return type_name(element_from(problem.options))
