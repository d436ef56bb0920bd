"""The AXY routine A += alpha x yᵀ."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from clgemm_tuner.model.call_terms import CallTerms
from clgemm_tuner.model.case import Case
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.plan import Kernel, Launch, Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from .blas_call import M, N, counts, factors, input_operand, operand
from .blas_case import Arrays, BlasCase
from .blas_routine import ALPHA, BlasRoutine
from .matrix_calls import matrix_flags, matrix_spot_checks, streamed_matrix
from .matrix_walks import MatrixWalk, Strips, Tiles
from .operand_terms import matrix_terms, vector_terms


class GerCase(BlasCase):
    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        m, n = self.problem.sizes["m"], self.problem.sizes["n"]
        return {"x": (m,), "y": (n,), "a": (m, n)}

    @property
    def reads_output(self) -> bool:
        return True

    def results(self, arrays: Arrays) -> Arrays:
        return {"a": arrays["a"] + np.outer(self.alpha * arrays["y"], arrays["x"]).T}


class _GerKernel(MatrixWalk):
    def plan(self, device: Device, problem: Problem, config: Config) -> Plan:
        vectors = (*input_operand("x", "inc"), *input_operand("y", "inc"))
        matrix = operand("a", "inc", "ld")
        arguments = (*counts(M, N), *factors(problem, "alpha"), *vectors, *matrix)
        launches = []
        for names, groups, items, when in self.walks(device, problem, config, "a"):
            kernel = Kernel("ger", render("ger.mako", **names))
            launches.append(Launch(kernel, (groups * items,), (items,), arguments, when))
        return Plan(tuple(launches))


class TilesGer(Tiles, _GerKernel):
    pass


class StripsGer(Strips, _GerKernel):
    pass


class Ger(BlasRoutine):
    name = "xger"
    summary = "the rank-one update A += alpha x y'"
    problem_flags = matrix_flags(2048)
    scalar_flags = (ALPHA,)
    case_type = GerCase

    def work(self, problem: Problem) -> tuple[int, int]:
        m, n = problem.sizes["m"], problem.sizes["n"]
        return 2 * m * n + m + n, m * n

    def call_terms(self, problem: Problem) -> CallTerms:
        x, y = vector_terms("x", M, may_conjugate=True), vector_terms("y", N, may_conjugate=True)
        return x | y | matrix_terms("a", M, N, is_output=True)

    def spot_checks(self, problem: Problem) -> Sequence[Case]:
        return matrix_spot_checks(self, problem, {}, "xy")

    def key_problems(self, device: Device, precision: int) -> list[dict[str, Any]]:
        return [streamed_matrix(device, precision)]


ROUTINES = (Ger(TilesGer(), StripsGer()),)
