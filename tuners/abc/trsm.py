"""The ABC routine that solves op(A) X = alpha B, or X op(A) = alpha B, for a triangular A.

A small kernel solves each block on the diagonal by substitution, and GEMM subtracts the solved
rows from the others. No block is inverted, so it is as stable as the reference BLAS.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clgemm_tuner.model.case import Case
from clgemm_tuner.model.composition import ComposedPlan, Loop
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import (
    Condition,
    Expression,
    equal,
    lowest_bit,
)
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Config

from ..common.arguments import element_of
from ..common.case import Arrays
from .diagonal_block import DiagonalChunks, DiagonalKernel, DiagonalStrips
from .level3 import LeftForm, times
from .trmm import Trmm, TrmmCase, between_halves, blocks_of

_ROUNDINGS = 16


class TrsmCase(TrmmCase):
    """The solution stays small, because A is nearly a diagonal of ±1.

    In an exact case A is a triangle of small integers instead, and B is A times such integers.
    """

    @property
    def largest(self) -> float:
        return 4 * abs(self.alpha)

    @property
    def bound(self) -> float:
        element = element_of(self.problem)
        sums = 0 if self.exact else math.sqrt(self.terms) * element.roundoff * element.parts
        return _ROUNDINGS * (sums + self.relative_bound) * abs(self.alpha)

    @property
    def could_hide_a_term(self) -> bool:
        return True

    def adjust(self, arrays: Arrays) -> None:
        a, b, steps = arrays["a"], arrays["b"], np.arange(self.terms)
        diagonal = a[:, steps, steps].real
        if self.exact:
            a[:, steps, steps] = diagonal * 1j ** (steps % 4) if a.dtype.kind == "c" else diagonal
            b[...] = times(self.problem, self._as_read("a", a), self._as_read("b", b))
        else:
            a /= 2 * self.terms
            a[:, steps, steps] = np.sign(diagonal)

    def results(self, arrays: Arrays) -> Arrays:
        form = LeftForm.of(self.problem)
        a = arrays["a"].swapaxes(1, 2) if form.a.is_transposed else arrays["a"]
        b = arrays["b"].swapaxes(1, 2) if form.is_transposed else arrays["b"]
        x = np.multiply(self.alpha, b, order="C")  # substitution works on whole rows
        _substitute(a, x, form.is_upper)
        return {"b": x.swapaxes(1, 2) if form.is_transposed else x}


def _substitute(a: NDArray[Any], x: NDArray[Any], is_upper: bool) -> None:
    """Solve a batch of systems in place."""
    if (middle := a.shape[1] // 2) == 0:
        x /= a
        return
    first, second = (slice(middle), slice(middle, None))[:: -1 if is_upper else 1]
    _substitute(a[:, first, first], x[:, first], is_upper)
    x[:, second] -= a[:, second, first] @ x[:, first]
    _substitute(a[:, second, second], x[:, second], is_upper)


class _Solve(DiagonalKernel):
    def plan_for(self, device: Device, problem: Problem, config: Config) -> ComposedPlan:
        blocks, index = blocks_of(problem, config), Expression("block")
        # The first launch that reaches some rows also scales them.
        is_first = equal(lowest_bit(index + 1), index + 1)
        steps = (
            self.launch(device, problem, config, blocks.rows(index), equal(index, 0)),
            between_halves(problem, blocks, index + 1, -1, Expression("alpha"), is_first),
            between_halves(problem, blocks, index + 1, -1, 1, ~is_first),
        )
        return ComposedPlan((Loop(index, blocks.count, steps),))


class ChunksTrsm(DiagonalChunks, _Solve):
    pass


class StripsTrsm(DiagonalStrips, _Solve):
    operation = "trsm"

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        """Return True. A GPU gets this far only if no other kernel fits."""
        return True


class Trsm(Trmm):
    name = "xtrsm"
    summary = "the solution of a triangular system with many right-hand sides"
    case_type = TrsmCase

    def special_checks(self, problem: Problem) -> Sequence[Case]:
        """Leave out infinity, which would make the later rows inexact."""
        return [x for x in super().special_checks(problem) if getattr(x, "special", "") == "nan"]


ROUTINES = (Trsm(ChunksTrsm(), StripsTrsm()),)
