"""The AXY routine y = alpha op(A) x + beta y."""

from collections.abc import Sequence
from typing import Any

from clgemm_tuner.model.call_terms import CallTerms
from clgemm_tuner.model.case import Case
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.view import View

from .blas_call import M, N
from .blas_case import Arrays, BlasCase
from .blas_routine import ALPHA, BETA, TRANS_A, BlasRoutine, transposition
from .gemv_variants import Columns, General, Rows
from .matrix_calls import matrix_flags, matrix_spot_checks, streamed_matrix
from .operand_terms import matrix_terms, vector_terms


def _is_transposed(problem: Problem) -> bool:
    return problem.options["trans_a"] != "N"


def _rows_and_terms(problem: Problem) -> tuple[int, int]:
    m, n = problem.sizes["m"], problem.sizes["n"]
    return (n, m) if _is_transposed(problem) else (m, n)


class GemvCase(BlasCase):
    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        rows, terms = _rows_and_terms(self.problem)
        return {
            "a": (self.problem.sizes["m"], self.problem.sizes["n"]),
            "x": (terms,),
            "y": (rows,),
        }

    @property
    def views(self) -> dict[str, View]:
        """The kernels take op(A)."""
        views = super().views
        return views | {"a": views["a"].transposed} if _is_transposed(self.problem) else views

    @property
    def terms(self) -> int:
        return _rows_and_terms(self.problem)[1]

    @property
    def values(self) -> dict[str, Any]:
        return super().values | {"rows": _rows_and_terms(self.problem)[0], "terms": self.terms}

    def results(self, arrays: Arrays) -> Arrays:
        product = self.alpha * (arrays["a"] @ arrays["x"])
        return {"y": product + self.beta * arrays["y"] if self.beta else product}


class Gemv(BlasRoutine):
    name = "xgemv"
    summary = "matrix times vector"
    problem_flags = (*matrix_flags(2048), TRANS_A)
    scalar_flags = (ALPHA, BETA)
    case_type = GemvCase
    key_only_sizes = ("m", "n")

    def problem(self, **flags: Any) -> Problem:
        stored, letter = super().problem(**flags), flags["trans_a"]
        if flags["layout"] == "row":
            letter = "T" if letter == "N" else "N"
        letter = transposition(self.element(flags), letter)
        return Problem.of(self.name, stored.sizes, stored.options | {"trans_a": letter})

    def work(self, problem: Problem) -> tuple[int, int]:
        rows, terms = _rows_and_terms(problem)
        return rows * terms + 2 * rows + terms, rows * terms

    def spot_checks(self, problem: Problem) -> Sequence[Case]:
        cases = [self.spot_check(problem, (5, 0), {"trans_a": "N"}, beta=3)]
        for letter, beta in (("N", 0), ("N", 3), ("T", 0), ("T", 3)):
            cases += matrix_spot_checks(self, problem, {"trans_a": letter}, "a", beta=beta)
        return cases

    def key_problems(self, device: Device, precision: int) -> list[dict[str, Any]]:
        return [streamed_matrix(device, precision) | {"trans_a": letter} for letter in "NT"]

    def call_terms(self, problem: Problem) -> CallTerms:
        a = matrix_terms("a", M, N, conjugate=problem.options["trans_a"] == "C")
        rows, terms = M, N
        if _is_transposed(problem):  # the kernels take op(A)
            rows, terms = N, M
            a |= CallTerms({"a_inc": (N <= 1) + a.values["a_ld"], "a_ld": M >= 2})
        vectors = vector_terms("x", terms) | vector_terms("y", rows, is_output=True)
        return a | vectors | CallTerms({"rows": rows, "terms": terms})

    def unlikeness(self, problem: Problem, other: Problem) -> float | None:
        """A winner reads along what lies together, and that turns with the transpose."""
        apart = super().unlikeness(problem, other)
        if apart is None or _is_transposed(problem) != _is_transposed(other):
            return None
        return apart


ROUTINES = (Gemv(Columns(), Rows(), General()),)
