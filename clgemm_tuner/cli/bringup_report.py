"""What `bringup` says at its end, and whether it has failed."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import msgspec

from clgemm_tuner.bringup.deliverables import Delivered
from clgemm_tuner.bringup.orders import Outcome
from clgemm_tuner.cli import fault_report
from clgemm_tuner.cli.output import aligned, unrunnable_lines
from clgemm_tuner.model.element import element_from
from clgemm_tuner.model.errors import DeviceError, TunerError, TuningError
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
    said += _errors("These have no entry:", outcome.failed)
    said += _errors("These keep their entries, but their search stopped:", outcome.stopped)
    said += unrunnable_lines(unrunnable)
    said += fault_report.lines("Faults:", delivered.dossier.faults, delivered.reproducers)
    files = (delivered.device_file, delivered.trials, delivered.report)
    tainted = (f"{path} still holds a withdrawn entry; take it out." for path in delivered.tainted)
    return [*said, "", *_summary(outcome), *tainted, *(f"Wrote {path}" for path in files if path)]


def _errors(heading: str, errors: Mapping[Problem, TunerError]) -> list[str]:
    problems = sorted(errors, key=in_reading_order)
    said = [f"  {described(one)}: {errors[one]}" for one in problems[:_MOST_LISTED]]
    said += [f"  and {len(problems) - _MOST_LISTED:,} more"] if problems[_MOST_LISTED:] else []
    return ["", heading, *said] if said else []


def _row(one: Standing) -> list[str]:
    default = ms_text(one.default_ms) if one.default_ms else "failed" * one.default_failed
    speed_up = f"{one.speed_up:.2f}x" if one.speed_up else ""
    speed = [rates_text(one.rates, most=1), f"{one.share:.0%}"]
    return [f"  {label_of(one.problem)}", default, ms_text(one.time_ms), speed_up, *speed]


def _summary(outcome: Outcome) -> list[str]:
    targets = len(outcome.tuned) + len(outcome.failed) + len(outcome.unreached)
    said = [
        f"Problems with an entry: {len(outcome.tuned):,} of {targets:,}. New trials: "
        f"{outcome.trials:,}. Entries that passed the closing check: {len(outcome.checked):,}."
    ]
    if outcome.withdrawn:
        said.append(f"Entries that failed, and were withdrawn: {len(outcome.withdrawn):,}.")
    if outcome.unchecked:
        said.append(
            f"Entries that were not checked again: {len(outcome.unchecked):,}; run `check`."
        )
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
        "stopped": [{"problem": x.to_json(), "reason": str(y)} for x, y in outcome.stopped.items()],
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
    if outcome.lost_device:
        raise outcome.lost_device
    if count := len(outcome.failed) + len(outcome.stopped) + len(unrunnable):
        raise TuningError(f"tuning failed for {count:,} of the problems; see the list above")
    if not outcome.tuned:
        raise TuningError(
            "no problem got an entry in time; mend any fault above, or give more --budget"
        )


def _type_of(problem: Problem) -> str:
    return type_name(element_from(problem.options))
