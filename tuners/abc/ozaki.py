"""Split double and complex GEMM, from int8 products (Ozaki, Uchino and Imamura, arXiv:2504.08009).

A *line* is a row of op(A) or a column of op(B). Each line is scaled by a power of two and rounded
to integers. The int8 GEMM multiplies those modulo several small numbers, and the Chinese remainder
theorem gives their exact product. So the only error is that of rounding the lines, which is
dithered.

C is computed in blocks. For each, the device measures the lines, and chooses the cheapest `Level`
of moduli that is accurate enough, or else the plain GEMM. The host launches all of them, and the
kernels of those that were not chosen return at once.
"""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from clgemm_tuner.model.composition import ComposedPlan, Loop, RoutineCall, Step
from clgemm_tuner.model.cost import Cost, Resource, Term
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import (
    Condition,
    Expression,
    Integer,
    ceil_div,
    maximum,
    minimum,
    round_up,
)
from clgemm_tuner.model.plan import Buffer, Kernel, Launch, Scratch
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Variant
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Candidate, Config

from ..common.arguments import BATCH, Arguments, K, M, N, element_of, ints, longs
from ..common.device_limits import group_size, powers_of_two
from ..common.views import Matrix, gemm_call
from .blocks import Span, even_share, spans
from .conditions import capped, has_moduli
from .epilogue import RESIDUE_TYPES, Epilogue
from .guard import guarded_call
from .moduli import FIRST_PLANE, LONGEST_SUM, Level
from .output import Output
from .plain import op, plain_call

_SHARE_OF_MEMORY = 16  # each of the three buffers of residues may take one part in this many
_LINES, _TERMS = 64, 128  # the planes are padded to multiples of these, as in the templates
_SMALLEST_BLOCK, _USUAL_BLOCK = 128, 8192
_ITEMS = 256
_DOUBLES = "cl_khr_fp64"
_MEASURED_LINES, _CONVERTED_LINES = 8, 32  # by one work-group
_SUMMARY_BYTES = 16  # of a line
# The rates of one compute unit. The first are multiply-adds of int8, by the device's best feature.
# That of `mma` is estimated from the A100's peak, and the others were measured on an H100.
_PRODUCTS_A_NS = {"wgmma": 6000, "mma": 2000}
_BYTES_A_NS, _LAUNCH_NS = 20, 3400


class Ozaki(Variant):
    name = "ozaki"
    optional_features = tuple(_PRODUCTS_A_NS)
    uses_tensor_cores = True

    def missing_feature(self, device: Device, problem: Problem) -> str | None:
        """Its kernels compute in double. For the double types, the routine already needs that."""
        has_doubles = element_of(problem).extension or _DOUBLES in device.extensions
        return None if has_doubles else _DOUBLES

    def applies_to(self, device: Device, problem: Problem) -> Condition:
        return has_moduli(problem) and K >= 1

    def suits(self, device: Device, problem: Problem) -> bool:
        return has_moduli(problem) and bool(_products_a_ns(device))

    def space(self, device: Device, problem: Problem) -> Space:
        return Space({"block": powers_of_two(_SMALLEST_BLOCK, 2 * _USUAL_BLOCK)}, {})

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        return [{"block": _USUAL_BLOCK}] if has_moduli(problem) else []

    def cost(self, device: Device, problem: Problem, config: Config) -> Cost | None:
        """Return the cost on data for which the first level suffices."""
        if not (rate := _products_a_ns(device)):
            return None
        element, blocks = element_of(problem), _BlockSizes.of(device, problem, config)
        levels = Level.all_for(element)
        planes, count = levels[0].planes, capped(blocks.count)
        # The products are counted in whole tiles of the int8 GEMM, each with a fixed overhead.
        tiles = ceil_div(blocks.rows, 128) * ceil_div(blocks.columns, 256) * planes
        steps = ceil_div(tiles, device.compute_units) * (round_up(K, _TERMS) + 2 * _TERMS)
        moved = (blocks.rows + blocks.columns) * K * (2 * element.size + planes)
        moved += blocks.rows * blocks.columns * (planes + element.size)
        launches = 5 + ceil_div(K, blocks.terms) * (2 + len(levels))
        terms = (
            ("residue_steps", steps, 128 * 256 / rate),
            ("residue_bytes", moved // device.compute_units, 1 / _BYTES_A_NS),
            ("residue_launches", launches, _LAUNCH_NS),
        )
        return Cost(
            Candidate.of(self.name, config),
            [Term(name, Resource.SERIAL, count * capped(each), ns) for name, each, ns in terms],
        )

    def plan_for(self, device: Device, problem: Problem, config: Config) -> ComposedPlan:
        blocks, index = _BlockSizes.of(device, problem, config), Expression("block_index")
        block = _Block(device, problem, blocks, index)
        return ComposedPlan((Loop(index, blocks.count, tuple(block.steps())),), block.scratch)


@dataclass(frozen=True)
class _BlockSizes:
    """The largest block of C, and the most terms along k whose residues are held at once."""

    rows: Expression
    columns: Expression
    terms: Expression

    @classmethod
    def of(cls, device: Device, problem: Problem, config: Config) -> Self:
        planes, most = Level.all_for(element_of(problem))[-1].planes, int(config["block"])
        room = minimum(device.max_buffer_bytes, device.global_bytes // _SHARE_OF_MEMORY) // planes
        fitting = (x * (room >= x * x) for x in powers_of_two(_SMALLEST_BLOCK, most))
        side = functools.reduce(maximum, fitting, maximum(_SMALLEST_BLOCK, 0))
        rows, columns = even_share(M, side, _LINES), even_share(N, side, _LINES)
        terms = maximum(room // maximum(rows, columns) // _TERMS, 1) * _TERMS
        return cls(rows, columns, even_share(K, minimum(terms, min(2 * most, LONGEST_SUM)), _TERMS))

    @property
    def count(self) -> Expression:
        return ceil_div(M, self.rows) * ceil_div(N, self.columns) * BATCH


@dataclass(frozen=True)
class _Lines:
    """The lines of one operand that a block needs."""

    name: str
    matrix: Matrix  # its rows are the lines
    count: Integer
    planes: Matrix  # each column is a line

    @property
    def summaries(self) -> Buffer:
        return Buffer(f"{self.name}_summaries")

    def arguments(self, terms: Span) -> Arguments:
        """Return the arguments that `abc/ozaki.mako` declares as `lines`."""
        start = self.matrix.at(column=terms.first)
        places = longs(start.offset, *start.steps)
        return (*ints(self.count, terms.size), Buffer(self.name), *places, self.summaries)


class _Block:
    """Makes the steps that compute one block of C."""

    def __init__(
        self, device: Device, problem: Problem, most: _BlockSizes, index: Expression
    ) -> None:
        self._problem, self._element, self._most = problem, element_of(problem), most
        self._levels, self._items = Level.all_for(self._element), group_size(device, _ITEMS)
        down, across = ceil_div(M, most.rows), ceil_div(N, most.columns)
        self._top, self._left = index % down * most.rows, index // down % across * most.columns
        self._matrix = index // down // across
        self._a = self._lines("a", op(problem, "a"), self._top, M, most.rows)
        self._b = self._lines("b", op(problem, "b").transposed(), self._left, N, most.columns)
        self._products = Matrix("c_residues", 0, most.rows, most.rows * most.columns)

    @property
    def scratch(self) -> tuple[Scratch, ...]:
        buffers = self._a.planes, self._b.planes, self._products
        return (
            *(Scratch(one.buffer, one.stride * self._levels[-1].planes) for one in buffers),
            Scratch(self._a.summaries.name, self._most.rows * _SUMMARY_BYTES),
            Scratch(self._b.summaries.name, self._most.columns * _SUMMARY_BYTES),
            Scratch("chosen", 4 * (len(self._levels) + 1)),
        )

    def steps(self) -> Iterator[Step]:
        yield from (self._measure(self._a), self._measure(self._b), self._choose())
        yield spans("terms_index", K, self._most.terms, self._multiply)
        yield from (self._finish(), self._plain_gemm())

    def _lines(
        self, name: str, whole: Matrix, first: Integer, total: Integer, most: Integer
    ) -> _Lines:
        matrix = whole.at(first, 0, self._matrix)
        planes = Matrix(f"{name}_residues", 0, self._most.terms, self._most.terms * most)
        return _Lines(name, matrix, minimum(total - first, most), planes)

    def _measure(self, lines: _Lines) -> Launch:
        together = min(_MEASURED_LINES, self._items)
        extents = (ceil_div(lines.count, together) * self._items,)
        return self._launch("measure", extents, lines.arguments(Span(0, K)), together=together)

    def _choose(self) -> Launch:
        counts = ints(self._a.count, self._b.count)
        arguments = (*counts, self._a.summaries, self._b.summaries, Buffer("chosen"))
        digits = np.finfo(self._element.computed).nmant + 1
        return self._launch("choose", (self._items,), arguments, digits=digits)

    def _multiply(self, terms: Span) -> Iterator[Step]:
        a, b = self._a, self._b
        yield from (self._convert(a, terms), self._convert(b, terms))
        for number, level in enumerate(self._levels):
            first, count = level.added_planes.start, len(level.added_planes)
            sizes = round_up(a.count, _LINES), b.count, round_up(terms.size, _TERMS), count
            left, right, sums = (x.at(matrix=first) for x in (a.planes, b.planes, self._products))
            is_added = maximum(terms.first, 0) >= 1
            call = gemm_call(RESIDUE_TYPES, sizes, (left.transposed(), right, sums), beta=is_added)
            problem = Epilogue(reduced=1).applied_to(call.problem)
            values = (*call.values, (FIRST_PLANE.name, level.first_in_table))
            yield guarded_call(replace(call, problem=problem, values=values), "chosen", number)

    def _convert(self, lines: _Lines, terms: Span) -> Launch:
        planes, width = lines.planes, 16 // self._element.parts
        arguments = (
            *lines.arguments(terms),
            *ints(terms.first, lines.matrix.conjugate, lines is self._a),
            Buffer("chosen"),
            Buffer(planes.buffer),
            *longs(planes.ld, planes.stride),
        )
        together = _CONVERTED_LINES
        groups_of_lines = round_up(lines.count, _LINES) // together
        extents = _TERMS // width * together, ceil_div(terms.size, _TERMS), groups_of_lines
        return self._launch("convert", extents, arguments, width=width, together=together)

    def _finish(self) -> Launch:
        a, b, products, output = self._a, self._b, self._products, Output(self._problem)
        arguments = (
            *ints(a.count, b.count, self._top, self._left, self._matrix),
            *(a.summaries, b.summaries, Buffer("chosen"), Buffer(products.buffer)),
            *longs(products.ld, products.stride),
            *output.scalars,
            *output.destination,
        )
        extents = round_up(round_up(a.count, _LINES) // 4, self._items), b.count
        return self._launch("finish", extents, arguments, **output.names)

    def _plain_gemm(self) -> RoutineCall:
        corner = self._top, self._left, self._matrix
        call = plain_call(self._problem, (self._a.count, self._b.count, 1), corner)
        return guarded_call(call, "chosen", len(self._levels))

    def _launch(
        self, name: str, extents: tuple[Integer, ...], arguments: Arguments, **names: Any
    ) -> Launch:
        names |= {"element": self._element, "levels": self._levels, "items": self._items}
        names |= {"padded_lines": _LINES, "padded_terms": _TERMS}
        kernel = Kernel(f"ozaki_{name}", render(f"abc/ozaki_{name}.mako", **names))
        return Launch(kernel, extents, (self._items, 1, 1)[: len(extents)], arguments)


def _products_a_ns(device: Device) -> int:
    return max(
        (rate for name, rate in _PRODUCTS_A_NS.items() if name in device.features), default=0
    )
