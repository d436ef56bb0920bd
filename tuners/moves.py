"""The AB routines: B = alpha A or alpha Aᵀ, either as large as A or padded with zeros."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from clgemm_tuner.model.call_terms import CallTerms, given
from clgemm_tuner.model.case import Case
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Expression, minimum
from clgemm_tuner.model.problem import Problem

from .blas_call import M, N
from .blas_case import Arrays, BlasCase
from .blas_routine import ALPHA, BlasRoutine
from .matrix_calls import matrix_flags, matrix_spot_checks, streamed_matrix
from .move_variants import BlockedTranspose, StripsCopy, TiledTranspose, TilesCopy
from .operand_terms import matrix_terms

_PADDED_MULTIPLE = 32
_Size = TypeVar("_Size", int, Expression)


@dataclass(frozen=True)
class MoveCase(BlasCase):
    """The problem's sizes are those of A, or with `back` those of B, which A then pads."""

    back: bool = False

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        plain = (self.problem.sizes["m"], self.problem.sizes["n"])
        larger = tuple(map(_padded, plain))
        padded = (larger if _pads(self.problem.routine) else plain)[:: self._order]
        return {"a": padded, "b": plain} if self.back else {"a": plain, "b": padded}

    @property
    def values(self) -> dict[str, Any]:
        (m, n), (rows, columns) = self.shapes["b"], self.shapes["a"][:: self._order]
        inside = {"inside_m": min(m, rows), "inside_n": min(n, columns)}
        return super().values | {"m": m, "n": n, "batch": 1} | inside

    def results(self, arrays: Arrays) -> Arrays:
        source, result = (
            arrays["a"].T if self._order < 0 else arrays["a"],
            np.zeros_like(arrays["b"]),
        )
        inside = np.s_[: self.values["inside_m"], : self.values["inside_n"]]
        result[inside] = self.alpha * source[inside]
        return {"b": result}

    @property
    def _order(self) -> int:
        return -1 if _transposes(self.problem.routine) else 1


def _padded(size: _Size) -> _Size:
    return (size // _PADDED_MULTIPLE + 1) * _PADDED_MULTIPLE


def _pads(routine: str) -> bool:
    return routine.startswith("pad")


def _transposes(routine: str) -> bool:
    return routine.endswith("transpose")


class Move(BlasRoutine):
    problem_flags = matrix_flags(1024)
    scalar_flags = (ALPHA,)
    case_type = MoveCase

    def __init__(self, name: str, summary: str) -> None:
        self.name, self.summary = name, summary
        if _transposes(name):
            super().__init__(TiledTranspose(), BlockedTranspose())
        else:
            super().__init__(TilesCopy(), StripsCopy())

    def work(self, problem: Problem) -> tuple[int, int]:
        return 2 * problem.sizes["m"] * problem.sizes["n"], 0

    def cases(self, problem: Problem, **scalars: Any) -> Sequence[BlasCase]:
        cases = super().cases(problem, **scalars)
        return [*cases, MoveCase(problem, back=True, **scalars)] if _pads(self.name) else cases

    def call_terms(self, problem: Problem) -> CallTerms:
        rows, columns = (N, M) if _transposes(self.name) else (M, N)
        m, n = rows, columns
        if _pads(self.name):
            m, n = given("b_rows", _padded(rows)), given("b_columns", _padded(columns))
        inside = {"inside_m": minimum(m, rows), "inside_n": minimum(n, columns)}
        operands = matrix_terms("a", M, N) | matrix_terms("b", m, n, is_output=True)
        counted = tuple((size >= 1) & (size <= (1 << 30) + _PADDED_MULTIPLE) for size in (m, n))
        return operands | CallTerms({**inside, "m": m, "n": n, "batch": 1}, counted)

    def spot_checks(self, problem: Problem) -> Sequence[Case]:
        directions = (False, True) if _pads(self.name) else (False,)
        return [
            case
            for back in directions
            for case in matrix_spot_checks(self, problem, {}, "a", back=back)
        ]

    def key_problems(self, device: Device, precision: int) -> list[dict[str, Any]]:
        return [streamed_matrix(device, precision)]


ROUTINES = (
    Move("copy", "copying a matrix"),
    Move("pad", "copying a matrix into a larger one with zeros, and back"),
    Move("transpose", "transposing a matrix"),
    Move("padtranspose", "transposing a matrix into a larger one with zeros, and back"),
)
