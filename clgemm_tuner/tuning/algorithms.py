"""The pool: the configurations worth racing on any problem of one type, numbered for people."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass, replace

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import LibraryRoutine
from clgemm_tuner.model.trial import Candidate

KINDS = ("algo", "tensor_algo")  # by whether it uses tensor cores


@dataclass(frozen=True)
class Algorithm:
    kind: str
    number: int | None
    candidate: Candidate

    def __str__(self) -> str:
        return self.kind if self.number is None else f"{self.kind} {self.number}"


def pool(
    routine: LibraryRoutine, device: Device, problem: Problem, entries: Iterable[Entry]
) -> list[Algorithm]:
    candidates = pooled(routine, device, problem, entries)
    return [
        Algorithm(kind, number, candidate)
        for is_tensor, kind in enumerate(KINDS)
        for number, candidate in enumerate(
            one
            for one in candidates
            if routine.variants[one.variant].uses_tensor_cores == is_tensor
        )
    ]


def pooled(
    routine: LibraryRoutine, device: Device, problem: Problem, entries: Iterable[Entry]
) -> list[Candidate]:
    """Every variant's starts, whether or not the device has them, and then the device's winners.

    In that order, so that tuning leaves the starts' numbers as they are.
    """
    candidates = []
    for name, variant in routine.variants.items():
        if starts := variant.starts(device, problem):
            space = variant.space(device, problem) if variant.runs_on(device) else None
            candidates += [
                Candidate.of(name, x) for x in starts if not (space and space.violation(x))
            ]

    @functools.cache
    def is_akin(options: tuple[tuple[str, int | str], ...]) -> bool:
        return routine.unlikeness(problem, replace(problem, option_items=options)) is not None

    for entry in entries:
        is_known = (
            entry.problem.routine == routine.name and entry.candidate.variant in routine.variants
        )
        if is_known and is_akin(entry.problem.option_items):
            candidates.append(entry.candidate)
    return list(dict.fromkeys(candidates))
