"""A look-up's answer in words."""

from clgemm_tuner.model.entry import Answer, Entry
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine

_ALWAYS_GIVEN = ("precision", "m", "n", "k")


def account(routine: LibraryRoutine, answer: Answer, command: str) -> list[str]:
    """Lines that say which kernel runs, why, and how to tune it."""

    def told(entry: Entry) -> str:
        whose = "the shipped" if entry.shipped else "your"
        return f"{whose} entry for {routine.describe(entry.problem)}"

    lines = [f"skipped: {told(entry)}, since {reason}" for entry, reason in answer.skipped]
    if found := answer.entry:
        measured = f"{found.time_ms:.4g} ms on {found.date} with driver {found.driver}"
        lines.append(f"match:   {answer.match}, {told(found)} ({measured})")
    else:
        lines.append("match:   default, since no entry is near")
    return [*lines, f"kernel:  {answer.candidate}", f"tune it: {command}"]


def tuning_command(routine: LibraryRoutine, problem: Problem) -> str:
    """It gives the sizes, and of the other flags those that differ from their defaults."""
    words, values = ["python -m clgemm_tuner", routine.name], problem.to_json()
    for flag in routine.problem_flags:
        value = values.get(flag.name, flag.default)
        if value != flag.default or (flag.name in values and flag.name in _ALWAYS_GIVEN):
            words.append(f"{flag.spelling} {value}")
    return " ".join(words)
