"""The ABC routine B = alpha op(A) B, or alpha B op(A), for a triangular A.

The blocks of B are replaced from the last to the first, so that no changed one is read.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from types import MappingProxyType

from clgemm_tuner.model.composition import ComposedPlan, Loop, RoutineCall, Step
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Expression, Integer, minimum
from clgemm_tuner.model.interface import Intent, Interface, OperandSpec
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.storage import one_triangle
from clgemm_tuner.model.trial import Config

from ..common.arguments import BATCH, M, N, element_of, letter_of, trans_of
from ..common.case import Arrays, BlasCase
from ..common.views import copy_call, gemm_call
from .blocks import Blocked, Blocks, Span, Workspace, expand, lines_that_fit, spans, with_triangle
from .diagonal_block import DiagonalStrips
from .level3 import TERMS, LeftForm, Level3Routine, size_of_a, times

_ALPHA = Expression("alpha")


class TrmmCase(BlasCase):
    is_repeatable = False

    @staticmethod
    def declare(problem: Problem) -> Interface:
        order, trans = LeftForm.of(problem).order, trans_of(problem, "a")
        uplo, diag = letter_of(problem, "uplo"), letter_of(problem, "diag")
        storage = one_triangle("triangular", "dense", uplo, diag)
        return Interface(
            OperandSpec("a", (BATCH, order, order), storage=storage, trans=trans, conjugable=True),
            OperandSpec("b", (BATCH, M, N), Intent.INOUT),
            scalars=("alpha",),
            side=letter_of(problem, "side"),
            kernel_sizes={TERMS.name: order},
            zeroed_without_alpha=TERMS.name,
        )

    @property
    def terms(self) -> int:
        return size_of_a(self.problem)

    @property
    def bound(self) -> float:
        """In half precision, a result is rounded once for each halving of A."""
        roundings = self.terms.bit_length() if element_of(self.problem).is_narrowed else 0
        return super().bound + roundings * self.relative_bound * self.largest

    def results(self, arrays: Arrays) -> Arrays:
        return {"b": self.alpha * times(self.problem, arrays["a"], arrays["b"])}


def blocks_of(problem: Problem, config: Config) -> Blocks:
    """Return the blocks of A. An upper triangle is numbered backwards, so that it looks lower."""
    form = LeftForm.of(problem)
    return Blocks(form.order, int(config["block"]), form.is_upper)


def between_halves(
    problem: Problem,
    blocks: Blocks,
    middle: Expression,
    alpha: Integer,
    beta: Integer,
    when: Expression,
) -> RoutineCall:
    """Return the GEMM that updates the later half of B's rows with the earlier half."""
    form, (source, target) = LeftForm.of(problem), blocks.halves(middle)
    a, b = form.a.at(target.first, source.first), form.operand("b")
    sizes = target.size, form.columns, source.size, BATCH
    matrices = a, b.at(source.first), b.at(target.first)
    return gemm_call(element_of(problem), sizes, matrices, alpha, beta, when & (TERMS >= 1))


class BlockedTrmm(Blocked):
    """GEMM multiplies the blocks on the diagonal too, from copies in scratch."""

    usual_blocks = MappingProxyType({True: (128, 64, 256), False: (4096, 2048, 1024)})

    def suits(self, device: Device, problem: Problem) -> bool:
        return not device.is_cpu

    def plan_for(self, device: Device, problem: Problem, config: Config) -> ComposedPlan:
        element, form = element_of(problem), LeftForm.of(problem)
        blocks, index = blocks_of(problem, config), Expression("block")
        block, b = blocks.count - 1 - index, form.operand("b")
        width = minimum(form.columns, lines_that_fit(device, blocks.largest, element.size))
        square = Workspace("square", blocks.largest, blocks.largest, element.size)
        shape = (width, blocks.largest) if b.is_transposed else (blocks.largest, width)
        old = Workspace("old", *shape, element.size)
        at_once = minimum(square.fitting(device), old.fitting(device))
        rows, copied = blocks.rows(block), old.matrix.transposed(b.is_transposed)

        def on_the_diagonal(matrices: Span) -> Iterator[Step]:
            a = form.a.at(matrix=matrices.first)
            launch, whole = expand(
                device, problem, "triangular", a, (rows, rows), square.matrix, matrices.size
            )

            def multiply(columns: Span) -> Iterator[Step]:
                own = b.at(rows.first, columns.first, matrices.first)
                sizes = rows.size, columns.size, matrices.size
                yield replace(copy_call(element, sizes, own, copied), when=TERMS >= 1)
                terms = minimum(TERMS, rows.size)
                call = gemm_call(
                    element, (*sizes[:2], terms, sizes[2]), (whole, copied, own), _ALPHA
                )
                # On the right, GEMM gets the transposes in the other order.
                triangle = ("b", not form.is_upper) if b.is_transposed else ("a", form.is_upper)
                yield from with_triangle(device, call, *triangle, terms)

            yield launch.only(TERMS >= 1)
            yield spans("columns", form.columns, width, multiply)

        steps = (
            spans("matrices", BATCH, at_once, on_the_diagonal),
            between_halves(problem, blocks, block, _ALPHA, 1, block >= 1),
        )
        scratch = square.scratch(at_once), old.scratch(at_once)
        return ComposedPlan((Loop(index, blocks.count, steps),), scratch)


class StripsTrmm(DiagonalStrips):
    operation = "trmm"

    def plan_for(self, device: Device, problem: Problem, config: Config) -> ComposedPlan:
        blocks, index = blocks_of(problem, config), Expression("block")
        block = blocks.count - 1 - index
        steps = (
            self.launch(device, problem, config, blocks.rows(block), True),
            between_halves(problem, blocks, block, _ALPHA, 1, block >= 1),
        )
        return ComposedPlan((Loop(index, blocks.count, steps),))


class Trmm(Level3Routine):
    name = "xtrmm"
    summary = "a triangular matrix times a matrix"
    case_type = TrmmCase

    def multiply_adds(self, problem: Problem) -> int:
        return math.prod(problem.sizes.values()) * (size_of_a(problem) + 1) // 2


ROUTINES = (Trmm(StripsTrmm(), BlockedTrmm()),)
