"""What the level 3 routines share: their blocks, their scratch, and their kernels beside GEMM.

Each of them cuts its symmetric or triangular matrix into blocks. GEMM does the work off the
diagonal in place. For the blocks on the diagonal it works on full matrices in scratch, which
`expand` fills from a triangle, or which `merge` adds to one.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from clgemm_tuner.model.composition import Loop, RoutineCall, Step
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import Element
from clgemm_tuner.model.expression import (
    Condition,
    Expression,
    Integer,
    ceil_div,
    equal,
    lowest_bit,
    maximum,
    minimum,
    round_up,
)
from clgemm_tuner.model.plan import Buffer, Kernel, Launch, Scratch
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Variant
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from ..common.arguments import BATCH, Arguments, element_of, ints, letter_of, longs, scalars
from ..common.device_limits import group_size, native_width, powers_of_two
from ..common.views import Matrix
from .conditions import IS_TRIANGULAR, TRIANGLE

_MOST_SCRATCH = 128 << 20  # bytes in each buffer
_LINE = 16  # elements; columns in scratch start at multiples of it
_SMALLEST_SKIPPED = 256  # a smaller triangle has too few tiles to skip any
_ZERO, _PLAIN = 0, 1  # as in `abc/expand.mako`; one more than _PLAIN conjugates
_AS_STORED, _REAL, _UNIT = range(3)


class Span(NamedTuple):
    """Some adjacent rows or columns, or matrices of a batch."""

    first: Integer
    size: Integer


def spans(
    name: str, total: Integer, most: Integer, steps: Callable[[Span], Iterable[Step]]
) -> Loop:
    """Return a loop over `total` in spans of at most `most`. `steps` gives those for a span."""
    index = Expression(name)
    span = Span(index * most, minimum(total - index * most, most))
    return Loop(index, ceil_div(total, most), tuple(steps(span)))


def even_share(total: Integer, most: Integer, step: int = 1) -> Expression:
    """Return the multiple of `step` that cuts `total` into the fewest and most even shares.

    It is at most `most`, if that is a positive multiple of `step`.
    """
    total = maximum(total, 1)
    return round_up(ceil_div(total, ceil_div(total, maximum(most, 1))), step)


@dataclass(frozen=True)
class Blocks:
    """The rows of a square matrix, in blocks that are numbered from the first row or the last."""

    order: Expression
    size: int
    is_backward: bool = False

    @property
    def count(self) -> Expression:
        return ceil_div(self.order, self.size)

    @property
    def largest(self) -> Expression:
        return minimum(self.order, self.size)

    def rows(self, first: Integer, end: Integer | None = None) -> Span:
        """Return the rows of the blocks from `first` up to `end`, or of that one block."""
        end = minimum(first + 1 if end is None else end, self.count)
        if self.is_backward:
            first, end = self.count - end, self.count - first
        return Span(first * self.size, minimum(end * self.size, self.order) - first * self.size)

    def halves(self, middle: Expression) -> tuple[Span, Span]:
        """Return the rows before and after the start of a block, in the halving that cuts there.

        Halving the matrix again and again cuts once before each block but the first. The rectangles
        between the two halves then cover the triangle, with few and large GEMMs.
        """
        reach = lowest_bit(middle)
        return self.rows(middle - reach, middle), self.rows(middle, middle + reach)


def scratch_room(device: Device) -> Any:
    """Return the bytes that one scratch buffer may have."""
    return minimum(_MOST_SCRATCH, device.max_buffer_bytes)


class Workspace(NamedTuple):
    """A scratch buffer for column-major matrices of at most this many rows and columns."""

    name: str
    rows: Integer
    columns: Integer
    element_size: int

    @property
    def matrix(self) -> Matrix:
        ld = round_up(self.rows, _LINE)
        return Matrix(self.name, 0, ld, ld * self.columns)

    def fitting(self, device: Device) -> Expression:
        """Return how many matrices of the batch it can hold at once."""
        each = maximum(self.matrix.stride * self.element_size, 1)
        return maximum(minimum(scratch_room(device) // each, BATCH), 1)

    def scratch(self, matrices: Integer) -> Scratch:
        return Scratch(self.name, self.matrix.stride * matrices * self.element_size)


def lines_that_fit(device: Device, length: Integer, element_size: int) -> Expression:
    """Return how many rows or columns of this length fit a workspace, in round numbers."""
    lines = scratch_room(device) // (round_up(length, _LINE) * element_size)
    return maximum(lines // _LINE * _LINE, 1)


class Blocked(Variant):
    """A variant whose only parameter is the size of its blocks."""

    name = "blocked"
    usual_blocks: Mapping[bool, Sequence[int]]  # by whether the device is a CPU; the default first

    def space(self, device: Device, problem: Problem) -> Space:
        room = scratch_room(device) // element_of(problem).computed_size
        fits = {"a block fits the scratch": lambda block: block * block <= room}
        return Space({"block": powers_of_two(32, 4096)}, fits)

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        return [{"block": block} for block in (*self.usual_blocks[device.is_cpu], 32)]


def with_triangle(
    device: Device, call: RoutineCall, matrix: str, is_upper: bool, order: Integer
) -> Iterator[Step]:
    """Yield the GEMM, which is told that a matrix is triangular wherever that saves time."""
    if device.is_cpu and matrix != "c":  # no CPU's kernel skips a triangular input's zeros
        yield call
        return
    is_large = maximum(order, 0) >= _SMALLEST_SKIPPED
    yield replace(call, when=~is_large & call.when)
    problem = call.problem.with_options({TRIANGLE: matrix})
    values = (*call.values, (IS_TRIANGULAR.name, 1), ("is_upper", int(is_upper)))
    yield replace(call, problem=problem, values=values, when=is_large & call.when)


def expand(
    device: Device,
    problem: Problem,
    structure: str,
    source: Matrix,
    block: tuple[Span, Span],
    target: Matrix,
    matrices: Integer,
) -> tuple[Launch, Matrix]:
    """Return the launch that writes a block of `source` to `target` in full, and the result.

    `source` is a view of the whole of A. If one A serves the whole batch, it is written only once.
    """
    (rows, columns), own = block, _PLAIN + source.conjugate
    other = {"triangular": _ZERO, "symmetric": own, "hermitian": 2 * _PLAIN + 1 - own}[structure]
    taken = (other, own) if source.is_transposed else (own, other)
    is_unit = letter_of(problem, "diag") == "U"
    diagonal = _REAL if structure == "hermitian" else _UNIT if is_unit else _AS_STORED
    is_upper, is_batch = letter_of(problem, "uplo") == "U", ~equal(source.stride, 0)
    arguments = (
        *ints(rows.size, columns.size, rows.first, columns.first, is_upper, *taken, diagonal),
        *_places(source),
        *_places(target),
    )
    sizes = rows.size, columns.size, maximum(is_batch * matrices, 1)
    launch = _on_squares(device, problem, "expand", sizes, arguments)
    return launch, replace(target, stride=is_batch * target.stride)


def merge(
    device: Device,
    problem: Problem,
    is_hermitian: bool,
    sizes: tuple[Integer, Integer, Integer, Integer],
    products: Sequence[Matrix],
    target: Matrix,
    is_diagonal: Condition,
) -> Launch:
    """Return the launch that updates a block of C with one product or two, as `merge.mako` says.

    `sizes` are the block's rows and columns, k, and the matrices of the batch.
    """
    m, n, k, matrices = sizes
    arguments = (
        *ints(m, n, k, is_diagonal, letter_of(problem, "uplo") == "U", is_hermitian),
        *scalars(problem, "alpha", "beta"),
        *(argument for matrix in (*products, target) for argument in _places(matrix)),
    )
    has_q = len(products) == 2
    return _on_squares(device, problem, "merge", (m, n, matrices), arguments, has_q=has_q)


def unrounded(element: Element) -> Element:
    """Return the types of a GEMM that leaves its sums in scratch, to be rounded later."""
    return replace(element, c_type=element.accumulator_type.name)


def _places(matrix: Matrix) -> Arguments:
    places = longs(matrix.offset, matrix.ld, matrix.stride)
    return (Buffer(matrix.buffer), *places)


def _on_squares(
    device: Device,
    problem: Problem,
    name: str,
    sizes: tuple[Integer, Integer, Integer],
    arguments: Arguments,
    **names: Any,
) -> Launch:
    items = 1 if device.is_cpu else group_size(device, 256)
    width = min(native_width(device, problem), 8) if device.is_cpu else 1
    down = min(items, 8 if names.get("has_q", True) else 32)  # fewer if it reads along rows too
    tile_m, tile_n = (64, 64) if device.is_cpu else (8 * down, items // down)
    names |= {"items_m": down, "items_n": items // down, "tile_m": tile_m, "tile_n": tile_n}
    source = render(f"abc/{name}.mako", element=element_of(problem), width=width, **names)
    groups = ceil_div(sizes[0], tile_m) * ceil_div(sizes[1], tile_n)
    return Launch(Kernel(name, source), (groups * items, sizes[2]), (items, 1), arguments)
