"""The pool, numbered for people."""

from collections.abc import Iterable
from dataclasses import dataclass

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.entry import Entry
from clgemm_tuner.model.pool import pooled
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
