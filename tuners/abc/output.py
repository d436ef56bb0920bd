"""The output of a GEMM's main kernel, and the arguments that `abc/shared.mako` declares.

With split-K, the kernel writes each part's sums to a scratch buffer, and a second launch adds them
in order. With stream-K, the kernel's own work-groups add them.
"""

from dataclasses import replace
from typing import Any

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
from clgemm_tuner.model.plan import Buffer, Kernel, Launch, Scalar, Scratch
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.template import render

from ..common.arguments import (
    BATCH,
    Arguments,
    K,
    M,
    N,
    element_of,
    input_operand,
    ints,
    longs,
    operand,
    scalars,
)
from ..common.device_limits import group_size
from .conditions import (
    IS_TRIANGULAR,
    TRIANGLE,
    VECTOR_BYTES,
    capped,
    has_whole_vectors,
    suits_async_copy,
    tile_count,
)
from .epilogue import Epilogue
from .tile import TileShape

_MAX_PARTIAL_BYTES, _MAX_REQUIRED_BYTES = 64 << 20, 1 << 30
_PADDED_ROWS = 4  # the widest vector in which a kernel stores
_FINISH_ITEMS = 128
_LONGEST_STREAMED, _MOST_PIECES, _SHORTEST_PIECE = 1 << 18, 12, 3  # steps, pieces and slabs


class Output:
    """Writes C itself, after applying the epilogue."""

    parts: Integer = 1

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self.element, self._epilogue = element_of(problem), Epilogue.of(problem)
        self.triangle = str(problem.options.get(TRIANGLE, ""))
        if type(self) is not Output and self.triangle != "c":  # every part of k must be as long
            self.triangle = ""

    @property
    def names(self) -> dict[str, Any]:
        """The names that the template needs."""
        modes = {"in_parts": False, "streamed": False, "triangle": self.triangle}
        return {"element": self.element, "epilogue": self._epilogue, **modes}

    def tile_count(self, block_m: Integer, block_n: Integer) -> Expression:
        """Return the tiles that are computed in one matrix of the batch."""
        if self.triangle != "c":
            return tile_count(block_m, block_n)
        assert isinstance(block_m, int) and isinstance(block_n, int)
        squares = ceil_div(N, side := max(block_m, block_n))
        in_triangle = squares * (squares + 1) // 2 * (side * side // block_m // block_n)
        return in_triangle * IS_TRIANGULAR + tile_count(block_m, block_n) * (IS_TRIANGULAR <= 0)

    def jobs(self, tiles: Expression) -> tuple[Integer, Integer, Integer]:
        """Return the work-groups in each dimension, for so many tiles in a matrix."""
        return tiles, BATCH, self.parts

    def global_size(self, tiles: Expression, items: int) -> tuple[Integer, ...]:
        first, *others = self.jobs(tiles)
        return first * items, *others

    def has_whole_vectors(self, width: int) -> Condition:
        return has_whole_vectors("c", M, width)

    def suits_tensor_copy(self) -> Condition:
        return suits_async_copy("c", M, self.element.output_size)

    def arguments(self, a: Arguments = (), b: Arguments = ()) -> Arguments:
        """Return the main kernel's arguments. `a` and `b` replace the caller's operands."""
        a, b = a or input_operand("a", "ld", "stride"), b or input_operand("b", "ld", "stride")
        return (*ints(M, N, K), *self.scalars, *a, *b, *self.destination)

    @property
    def scalars(self) -> Arguments:
        return scalars(self._problem, "alpha", "beta")

    @property
    def destination(self) -> Arguments:
        return (*operand("c", "ld", "stride"), *self._epilogue.arguments, *self._which_triangle)

    @property
    def _which_triangle(self) -> Arguments:
        return ints(Expression("is_upper")) if self.triangle else ()


class Partials(Output):
    """Writes the sums of up to `wanted` parts of k. All but the last are a multiple of `step` long.

    There are fewer parts if k is short, or if they would take too much memory. The `required`
    parts, without which the result would be inaccurate, are allowed more memory.
    """

    def __init__(
        self, device: Device, problem: Problem, wanted: Integer, required: Integer, step: int
    ) -> None:
        super().__init__(problem)
        self._device, self._whole = device, Output(problem.without_options(TRIANGLE))
        sums_type = self.element.accumulator_type.name
        self.element = replace(self.element, c_type=sums_type)
        self._ld = round_up(M, _PADDED_ROWS)
        self._each = self._ld * N * BATCH
        part_bytes = maximum(self._each, 1) * self.element.computed_size
        most: Integer = 1
        for parts, room in ((wanted, _MAX_PARTIAL_BYTES), (required, _MAX_REQUIRED_BYTES)):
            fitting = minimum(room, device.max_buffer_bytes) // part_bytes
            most = maximum(most, minimum(parts, fitting))
        self._share = round_up(ceil_div(maximum(K, 1), most), step)
        self.parts: Expression = ceil_div(K, self._share)

    @property
    def names(self) -> dict[str, Any]:
        return super().names | {"epilogue": Epilogue(), "in_parts": True}

    def has_whole_vectors(self, width: int) -> Condition:
        return True

    def suits_tensor_copy(self) -> Condition:
        return True

    @property
    def scalars(self) -> Arguments:
        return tuple(Scalar(self.element.computed.name, value) for value in (1, 0))

    @property
    def destination(self) -> Arguments:
        places = longs(0, self._ld, self._ld * N, self._each)
        return (Buffer("partials"), *places, *ints(self._share, self.parts), *self._which_triangle)

    @property
    def scratch(self) -> Scratch:
        return Scratch("partials", self._each * self.parts * self.element.computed_size)

    def finish_launch(self) -> Launch:
        width = VECTOR_BYTES // self.element.computed_size
        items, whole = group_size(self._device, _FINISH_ITEMS), self._whole
        source = render(
            "abc/split_k_finish.mako", width=width, items=items, has_terms=True, **whole.names
        )
        sizes = ints(M, N, self._ld, self._each, self.parts)
        arguments = (*sizes, *whole.scalars, Buffer("partials"), *whole.destination)
        extents = (round_up(ceil_div(M, width) * N, items), BATCH)
        return Launch(Kernel("gemm_join", source), extents, (items, 1), arguments)


class Streams(Output):
    """Writes C itself, with the last wave of tiles spread evenly. See `abc/stream_k.mako`."""

    def __init__(self, device: Device, problem: Problem, tile: TileShape) -> None:
        super().__init__(problem)
        tiles = capped(self.tile_count(tile.block_m, tile.block_n)) * BATCH
        slabs = ceil_div(minimum(K, _LONGEST_STREAMED), tile.block_k)
        wave = device.compute_units * tile.occupancy
        self.whole_tiles, self._slabs = tiles // wave * wave, tiles % wave * slabs
        # One work-group adds all the pieces of a tile, so they must not be many.
        shortest = slabs // _MOST_PIECES + _SHORTEST_PIECE
        self.share = maximum(ceil_div(self._slabs, wave), shortest)
        self.streams = ceil_div(self._slabs, self.share)
        self.pieces = ceil_div(slabs, self.share)  # of a tile, or one more
        self.is_of_use = (self.streams >= 1) & (self.pieces >= 2)
        self.is_of_use &= (tiles <= 1 << 29) & (K <= _LONGEST_STREAMED)
        tile_bytes = tile.block_m * tile.block_n * self.element.computed_size
        self.scratch = (
            Scratch("handed", self.streams * tile_bytes * self.is_of_use),
            Scratch("ready", self.streams * (tile.items // 32 * 8) * self.is_of_use),
        )

    @property
    def names(self) -> dict[str, Any]:
        return super().names | {"streamed": True}

    def jobs(self, tiles: Expression) -> tuple[Integer, Integer, Integer]:
        return self.whole_tiles + self.streams, 1, 1

    @property
    def destination(self) -> Arguments:
        counts = ints(self.whole_tiles, self._slabs, self.share)
        return (*super().destination, *counts, *(Buffer(one.name) for one in self.scratch))
