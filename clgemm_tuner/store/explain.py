"""Explains the answer of a look-up in words, for `query` and `blas.explain`."""

from collections.abc import Sequence
from typing import NamedTuple

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import (
    OTHER_DEVICE_STEPS,
    OWN_STEPS,
    PREDICTED_SLOWER,
    STEPS,
    Answer,
    Attempt,
    Entry,
)
from clgemm_tuner.model.printable import printable
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine, Routine

_MAX_SKIPS_SHOWN = 4  # for each step
_NOTHING_FOUND = {
    "exact": "the device has no entry for this problem",
    "nearest": "the device has no entry for a similar problem",
    "architecture": "no other device of its architecture has an entry for a similar problem",
    "vendor": "no other device of its vendor has an entry for a similar problem",
}


class Step(NamedTuple):
    """One step of the fallback, with what came of it and the entries that it skipped."""

    name: str
    outcome: str
    skipped: Sequence[Attempt]


def steps(answer: Answer) -> list[Step]:
    """Return the steps that were tried, up to and including the one that answered."""
    tried = []
    for name in STEPS[: STEPS.index(answer.match)]:
        skipped = [attempt for attempt in answer.skipped if attempt.step == name]
        if skipped and skipped[-1].skip_reason == PREDICTED_SLOWER:
            tried.append(Step(name, "its entry is predicted to be slower", skipped))
            break
        tried.append(Step(name, "no entry fits" if skipped else _NOTHING_FOUND[name], skipped))
    skipped = [attempt for attempt in answer.skipped if attempt.step == answer.match]
    return [*tried, Step(answer.match, "answered", skipped)]


def is_from_another_driver(answer: Answer, device: Device) -> bool:
    """Return whether the answer is the device's own entry, but was tuned under another driver."""
    return bool(answer.match in OWN_STEPS and answer.entry and answer.entry.driver != device.driver)


def explain_answer(routine: Routine, device: Device, answer: Answer, command: str) -> list[str]:
    """Return lines that say which kernel runs and why. The last shows `command`, which tunes it."""

    def entry_text(entry: Entry, step: str) -> str:
        owner = "the shipped" if entry.shipped else "your"
        source = f" of {entry.device.name}" if entry.device and step in OTHER_DEVICE_STEPS else ""
        return f"{owner} entry{source} for {routine.describe(entry.problem)}"

    lines = []
    for step, outcome, skipped in steps(answer):
        if step != answer.match:
            lines.append(f"tried:   {step}, but {outcome}")
        for entry, reason, _ in skipped[:_MAX_SKIPS_SHOWN]:
            lines.append(f"skipped: {entry_text(entry, step)}, since {reason}")
        if more := len(skipped[_MAX_SKIPS_SHOWN:]):
            lines.append(f"skipped: {more:,} more")
    if chosen := answer.entry:
        measured = f"{chosen.time_ms:.4g} ms on {chosen.date} with driver {chosen.driver}"
        lines.append(f"match:   {answer.match}, {entry_text(chosen, answer.match)} ({measured})")
    else:
        lines.append("match:   default, a starting configuration for this device and size")
    lines += [f"predict: {one.time_ms:.4g} ms for {one.candidate}" for one in answer.predictions]
    if routine.tunes_at_first_call and answer.match != "exact":
        lines.append(
            "note:    by default, the first call from Python times the candidate list and stores "
            "the winner"
        )
    if is_from_another_driver(answer, device):
        lines.append(f"note:    it was tuned under another driver; this one is {device.driver}")
    if chosen and chosen.kernel:
        lines.append(f"source:  {chosen.kernel.source_digest}")
        if not chosen.kernel.had_reference:
            lines.append("note:    it was compared with another configuration, and no reference")
        if chosen.kernel.objective:
            lines.append(f"note:    it won by {chosen.kernel.objective}, not by its time")
    return [*map(printable, lines), f"kernel:  {answer.candidate}", f"tune it: {command}"]


def tuning_command(routine: Routine, problem: Problem) -> str:
    """Return the command that tunes a problem.

    It always has the sizes and the precision, and has other flags only where they differ from their
    defaults. For a user's own kernel, it is the call of `tune_kernel`.
    """
    if not isinstance(routine, LibraryRoutine):
        items = problem.sizes | problem.options
        return f"tune_kernel(..., store={routine.name!r}, problem={items})"
    words, values = ["python -m clgemm_tuner", routine.name], problem.to_json()
    for flag in routine.problem_flags:
        value = values.get(flag.name, flag.default)
        is_always_given = flag.is_essential or (flag.name == "precision" and flag.name in values)
        if is_always_given or value != flag.default:
            words.append(f"{flag.spelling} {value}")
    return " ".join(words)
