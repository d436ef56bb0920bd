"""The pool: the configurations worth racing on any problem of one type, numbered for people."""

from collections.abc import Iterable
from dataclasses import dataclass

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
    """Every variant's starts, whether or not the device has them, and then the device's winners.

    In that order, so that tuning leaves the starts' numbers as they are.
    """
    candidates = [
        Candidate.of(name, start)
        for name, variant in routine.variants.items()
        for start in variant.starts(device, problem)
        if not (variant.runs_on(device) and variant.space(device, problem).violation(start))
    ]
    for entry in entries:
        resized = Problem.of(entry.problem.routine, problem.sizes, entry.problem.options)
        is_known = resized.routine == routine.name and entry.candidate.variant in routine.variants
        if is_known and routine.distance(problem, resized) is not None:
            candidates.append(entry.candidate)
    return [
        Algorithm(kind, number, candidate)
        for is_tensor, kind in enumerate(KINDS)
        for number, candidate in enumerate(
            one
            for one in dict.fromkeys(candidates)
            if routine.variants[one.variant].uses_tensor_cores == is_tensor
        )
    ]
