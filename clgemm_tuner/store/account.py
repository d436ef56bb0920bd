"""A look-up's answer in words."""

from collections.abc import Sequence
from typing import NamedTuple

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import BORROWING_STEPS, OWN_STEPS, STEPS, Answer, Attempt, Entry
from clgemm_tuner.model.printable import printable
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine

_MOST_SKIPS_TOLD = 4  # of each step
_NOTHING_FOUND = {
    "exact": "the device has no entry for this problem",
    "nearest": "it has no entry for a near one",
    "architecture": "no other device of its architecture has a near entry",
    "vendor": "no other device of its vendor has a near entry",
}


class Step(NamedTuple):
    name: str
    outcome: str
    skipped: Sequence[Attempt]


def steps(answer: Answer) -> list[Step]:
    """Those that were tried, up to the one that answered."""
    tried = []
    for name in STEPS[: STEPS.index(answer.match) + 1]:
        skipped = [attempt for attempt in answer.skipped if attempt.step == name]
        if name == answer.match:
            tried.append(Step(name, "answered", skipped))
        else:
            tried.append(Step(name, "no entry fits" if skipped else _NOTHING_FOUND[name], skipped))
    return tried


def is_from_another_driver(answer: Answer, device: Device) -> bool:
    return bool(answer.match in OWN_STEPS and answer.entry and answer.entry.driver != device.driver)


def account(routine: LibraryRoutine, device: Device, answer: Answer, command: str) -> list[str]:
    """Lines that say which kernel runs, why, and how to tune it."""

    def told(entry: Entry, step: str) -> str:
        whose = "the shipped" if entry.shipped else "your"
        lender = f" of {entry.device.name}" if entry.device and step in BORROWING_STEPS else ""
        return f"{whose} entry{lender} for {routine.describe(entry.problem)}"

    lines = []
    for step, outcome, skipped in steps(answer):
        if step != answer.match:
            lines.append(f"tried:   {step}, but {outcome}")
        for entry, reason, _ in skipped[:_MOST_SKIPS_TOLD]:
            lines.append(f"skipped: {told(entry, step)}, since {reason}")
        if more := len(skipped[_MOST_SKIPS_TOLD:]):
            lines.append(f"skipped: {more:,} more")
    if found := answer.entry:
        measured = f"{found.time_ms:.4g} ms on {found.date} with driver {found.driver}"
        lines.append(f"match:   {answer.match}, {told(found, answer.match)} ({measured})")
    else:
        lines.append("match:   default, a starting configuration for this device and size")
    if routine.tunes_at_first_call and answer.match != "exact":
        lines.append(
            "note:    by default, a first call from Python races the pool and stores the winner"
        )
    if is_from_another_driver(answer, device):
        lines.append(f"note:    it was tuned under another driver than the present {device.driver}")
    return [*map(printable, lines), f"kernel:  {answer.candidate}", f"tune it: {command}"]


def tuning_command(routine: LibraryRoutine, problem: Problem) -> str:
    """It gives the sizes, and of the other flags those that differ from their defaults."""
    words, values = ["python -m clgemm_tuner", routine.name], problem.to_json()
    for flag in routine.problem_flags:
        value = values.get(flag.name, flag.default)
        is_always_given = flag.is_essential or (flag.name == "precision" and flag.name in values)
        if is_always_given or value != flag.default:
            words.append(f"{flag.spelling} {value}")
    return " ".join(words)
