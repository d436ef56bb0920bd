"""Which entry answers: the exact one, else the nearest, else a default."""

from collections.abc import Container, Iterable, Mapping
from typing import Any

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Answer, Entry
from clgemm_tuner.model.errors import DeviceError
from clgemm_tuner.model.expression import evaluate
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.model.trial import Candidate


def by_distance(routine: LibraryRoutine, problem: Problem, entries: Iterable[Entry]) -> list[Entry]:
    """The entries near enough to serve `problem`; of equally near ones, the user's first."""
    near = [
        (distance, entry.shipped, position, entry)
        for position, entry in enumerate(entries)
        if entry.problem.routine == routine.name
        and (distance := routine.distance(problem, entry.problem)) is not None
    ]
    return [entry for *_, entry in sorted(near)]


def choose(
    routine: LibraryRoutine,
    device: Device,
    problem: Problem,
    values: Mapping[str, Any],
    entries: Iterable[Entry],
    unbuildable: Container[str] = (),
) -> Answer:
    """The answer for a call with these `values`, given the device's entries.

    The variants named in `unbuildable` are passed over.
    """

    def misfit(candidate: Candidate) -> str | None:
        if candidate.variant in unbuildable:
            return f"this driver cannot build {candidate.variant}"
        return routine.misfit(device, problem, candidate, values)

    skipped: list[tuple[Entry, str]] = []
    for entry in by_distance(routine, problem, entries):
        if reason := misfit(entry.candidate):
            skipped.append((entry, reason))
        else:
            match = "exact" if entry.problem == problem else "nearest"
            return Answer(entry.candidate, match, entry, tuple(skipped))
    for condition, candidate in routine.defaults(device, problem):
        if evaluate(condition, values) and not misfit(candidate):
            return Answer(candidate, "default", None, tuple(skipped))
    raise DeviceError(f"no {routine.name} kernel fits the limits of {device.name}; use another")
