"""GEMM for a batch in which each product has its own offsets, alpha and beta.

Only the device knows the offsets, so the tuned GEMM cannot read the matrices where they lie.
`gathered` copies them into an evenly spaced batch for it. For small matrices the copies would cost
more than the products, and `direct` computes those in one launch.
"""

import math
from collections.abc import Sequence
from typing import Any

from clgemm_tuner.model.case import Case
from clgemm_tuner.model.composition import ComposedPlan, Loop
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import (
    Condition,
    Expression,
    Integer,
    ceil_div,
    maximum,
    minimum,
    round_up,
    select,
)
from clgemm_tuner.model.interface import Intent, Interface, OperandSpec, Size
from clgemm_tuner.model.plan import Buffer, Kernel, Launch, Plan, Scratch
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Variant
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from ..common.arguments import (
    BATCH,
    Arguments,
    K,
    M,
    N,
    element_of,
    ints,
    layout_value,
    longs,
    trans_of,
)
from ..common.case import Arrays
from ..common.device_limits import group_size, group_sizes, widths
from ..common.routine import BlasRoutine
from ..common.scalar_arrays import offsets_of_a_batch, scalars_of_a_batch
from ..common.scattered_batch import ScatteredCase, scaled
from ..common.views import Matrix, gemm_call
from .blocks import unrounded

_MAX_GROUPS = 1 << 20
_BLOCK_BYTES = 64 << 20  # of each operand; a larger matrix is taken in blocks
_MAX_BLOCK_EDGE, _BLOCK_STEP = 2048, 64
_MAX_GATHERED_ELEMENTS = 1 << 31  # in one matrix; a larger one would need too many launches
_PADDED_ROWS, _PADDING_STEP = 33, 8  # from this height on, a copy's columns start at whole vectors
_COLUMNS_FOR_A_CORE = 64
# The most multiply-adds in a product for which `direct` is the default.
_SMALL_ON_A_CPU, _SMALL_ON_A_GPU = 5**3, 32**3
# Each is m, n, k, the batch, the transposes and the fields of the case.
_SPOT_CHECKS: tuple[tuple[tuple[int, ...], str, dict[str, Any]], ...] = (
    ((131, 67, 75, 5), "NN", {"beta": 3, "offset": 3, "gap": 2, "conjugated": "a"}),
    ((37, 9, 13, 4), "NN", {"beta": 3, "offset": 1, "inc": -2, "conjugated": "b"}),
    ((19, 13, 11, 5), "TT", {"beta": -1, "offset": 1, "gap": 1, "conjugated": "a"}),
    ((7, 5, 9, 3000), "NN", {}),
    ((5, 3, 0, 3), "NN", {"beta": 3, "gap": 1}),
    ((1, 1, 2100, 2), "NN", {"beta": 1}),
)


class GemmBatchedCase(ScatteredCase):
    @staticmethod
    def declare(problem: Problem) -> Interface:
        return Interface(
            OperandSpec("a", (M, K), trans=trans_of(problem, "a"), conjugable=True),
            OperandSpec("b", (K, N), trans=trans_of(problem, "b"), conjugable=True),
            *map(offsets_of_a_batch, "abc"),
            *map(scalars_of_a_batch, ("alphas", "betas")),
            OperandSpec("c", (M, N), Intent.INOUT),
        )

    @property
    def terms(self) -> int:
        return self.problem.sizes["k"]

    def results(self, arrays: Arrays) -> Arrays:
        a, b, c = (self.items(arrays, name) for name in "abc")
        specs = self.interface.operands
        a, b = (x.swapaxes(1, 2) if specs[y].is_transposed else x for x, y in ((a, "a"), (b, "b")))
        return self.in_place("c", scaled(arrays["alphas"], a @ b) + scaled(arrays["betas"], c))


def _table(name: str, first: Integer = 0) -> Arguments:
    """Return the arguments for an array with a value for each product, from the `first` on."""
    return (Buffer(name), *longs(layout_value(name, "offset") + first))


def _steps(problem: Problem, name: str) -> tuple[Expression, Expression]:
    """Return the strides between the rows and between the columns of op(X)."""
    inc, ld = layout_value(name, "inc"), layout_value(name, "ld")
    return (inc, ld) if trans_of(problem, name) == "N" else (ld, inc)


def _is_small(device: Device) -> Expression:
    most = _SMALL_ON_A_CPU if device.is_cpu else _SMALL_ON_A_GPU
    return minimum(M * N, most + 1) * K <= most


class DirectBatched(Variant):
    """Each work-item computes a small tile straight from global memory."""

    name = "direct"

    def suits(self, device: Device, problem: Problem) -> bool:
        return (
            math.prod(problem.sizes[size] for size in "mnk") <= (16 if device.is_cpu else 96) ** 3
        )

    def space(self, device: Device, problem: Problem) -> Space:
        return Space(
            {"group": group_sizes(device, 256), "item_m": (1, 2, 4), "item_n": (1, 2, 4)}, {}
        )

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        group = group_size(device, 128)
        return [{"group": group, "item_m": x, "item_n": y} for x, y in ((4, 4), (2, 2), (1, 1))]

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        edge = int(start["item_m"])
        return (minimum(M, N) >= (edge if device.is_cpu else edge * edge + edge)) | (edge == 1)

    def held_bytes(self, problem: Problem, config: Config) -> int:
        return int(config["item_m"]) * int(config["item_n"]) * element_of(problem).computed_size

    def plan_for(self, device: Device, problem: Problem, config: Config) -> Plan:
        source = render("abc/batched_direct.mako", element=element_of(problem), **config)
        arguments = ints(M, N, K, BATCH)
        for name in "abc":
            places = longs(layout_value(name, "offset"), *_steps(problem, name))
            arguments += (Buffer(name), *places, *_table(f"{name}_offsets"))
        arguments += ints(*(layout_value(name, "conjugate") for name in "ab"))
        arguments += (*_table("alphas"), *_table("betas"))
        group = int(config["group"])
        tiles = ceil_div(M, int(config["item_m"])) * ceil_div(N, int(config["item_n"])) * BATCH
        items = minimum(ceil_div(tiles, group), _MAX_GROUPS) * group
        return Plan((Launch(Kernel("gemm_batched", source), (items,), (group,), arguments),))


class Gathered(Variant):
    """Copies some of the matrices into scratch, calls GEMM, and adds its results to C.

    The results stay in the accumulators' type until then, so half precision is rounded once.
    """

    name = "gathered"

    def applies_to(self, device: Device, problem: Problem) -> Condition:
        return (K >= 1) & (maximum(M * N, maximum(M, N) * K) <= _MAX_GATHERED_ELEMENTS)

    def space(self, device: Device, problem: Problem) -> Space:
        # The scratch for the matrices that are multiplied at once, unless one product needs more.
        return Space({"scratch_kib": (1 << 10, 1 << 12, 1 << 14, 1 << 16, 1 << 18)}, {})

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        return [{"scratch_kib": 1 << (14 if device.is_cpu else 18)}]

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        return ~_is_small(device)

    def plan_for(self, device: Device, problem: Problem, config: Config) -> ComposedPlan:
        element = element_of(problem)
        edge = minimum(maximum(_BLOCK_BYTES // (maximum(K, 1) * element.size), 1), _MAX_BLOCK_EDGE)
        edge -= edge % _BLOCK_STEP * (edge >= _BLOCK_STEP)
        block_m, block_n = minimum(M, edge), minimum(N, edge)
        a, b = (
            _copy_of(name, *shape, trans_of(problem, name) != "N")
            for name, shape in (("a", (block_m, K)), ("b", (K, block_n)))
        )
        c = _copy_of("c", block_m, block_n, False)
        sizes = {a: element.size, b: element.size, c: element.computed_size}
        bytes_of_a_product = (a.stride + b.stride) * element.size + c.stride * sizes[c]
        at_once = minimum(
            maximum((int(config["scratch_kib"]) << 10) // bytes_of_a_product, 1), BATCH
        )

        indices = [Expression(f"{name}_block") for name in ("batch", "n", "m")]
        first, column, row = indices[0] * at_once, indices[1] * block_n, indices[2] * block_m
        count = minimum(at_once, BATCH - first)
        rows, columns = minimum(block_m, M - row), minimum(block_n, N - column)
        mover = _Mover(device, problem, first, count)
        widened = unrounded(element)
        down = (
            mover.launch("a", a, (row, 0), (rows, K)),
            gemm_call(widened, (rows, columns, K, count), (a, b, c)),
            mover.launch("c", c, (row, column), (rows, columns)),
        )
        across = (
            mover.launch("b", b, (0, column), (K, columns)),
            Loop(indices[2], ceil_div(M, block_m), down),
        )
        blocks = Loop(indices[1], ceil_div(N, block_n), across)
        return ComposedPlan(
            (Loop(indices[0], ceil_div(BATCH, at_once), (blocks,)),),
            tuple(Scratch(x.buffer, at_once * x.stride * size) for x, size in sizes.items()),
        )


def _copy_of(name: str, rows: Expression, columns: Expression, is_transposed: bool) -> Matrix:
    """Return the scratch for blocks of op(X). They are stored in the same order as X is."""
    height, width = (columns, rows) if is_transposed else (rows, columns)
    ld = select(height >= _PADDED_ROWS, round_up(height, _PADDING_STEP), height)
    return Matrix(f"{name}_copies", 0, ld, ld * width, is_transposed)


class _Mover:
    """Makes the launches that move blocks of `count` products, from the `first` on."""

    def __init__(
        self, device: Device, problem: Problem, first: Expression, count: Expression
    ) -> None:
        self._device, self._problem, self._first, self._count = device, problem, first, count

    def launch(
        self,
        name: str,
        copy: Matrix,
        corner: tuple[Integer, Integer],
        shape: tuple[Expression, Expression],
    ) -> Launch:
        """Return the launch that gathers a block of op(A) or op(B), or that updates one of C."""
        device, problem, first = self._device, self._problem, self._first
        down, across = _steps(problem, name)
        offset = layout_value(name, "offset") + down * corner[0] + across * corner[1]
        rows, columns = shape[::-1] if copy.is_transposed else shape
        arguments = (
            *ints(rows, columns, self._count),
            Buffer(name),
            *longs(offset, layout_value(name, "inc"), layout_value(name, "ld")),
            *_table(f"{name}_offsets", first),
            Buffer(copy.buffer),
            *longs(copy.ld, copy.stride),
        )
        if scatters := name == "c":
            arguments += (*_table("alphas", first), *_table("betas", first))
        else:
            arguments += ints(layout_value(name, "conjugate"))
        group, width = group_size(device, 256), 1
        groups = ceil_div(rows * columns * self._count, group)
        if device.is_cpu:
            group, width = 1, widths(device, problem, 2)[0]
            groups = minimum(columns * self._count, device.compute_units * _COLUMNS_FOR_A_CORE)
        settings = {
            "group": group,
            "width": width,
            "by_columns": device.is_cpu,
            "scatters": scatters,
        }
        source = render("abc/batched_move.mako", element=element_of(problem), **settings)
        kernel = Kernel("scatter_batch" if scatters else "gather_batch", source)
        return Launch(kernel, (groups * group,), (group,), arguments)


class GemmBatched(BlasRoutine):
    name = "xgemmbatched"
    summary = "a batch of matrix products, each with its own offsets, alpha and beta"
    sizes = (
        Size("m", 16, "rows of C"),
        Size("n", 16, "columns of C"),
        Size("k", 16, "columns of op(A) and rows of op(B)"),
        Size("batch", 1, "matrix products in one call"),
    )
    case_type = GemmBatchedCase
    max_distance = 3.5

    def to_column_major(self, sizes: dict[str, int], options: dict[str, Any]) -> None:
        """Swap the operands: read by columns, the same memory holds Cᵀ = Bᵀ Aᵀ."""
        super().to_column_major(sizes, options)
        options["trans_a"], options["trans_b"] = options["trans_b"], options["trans_a"]

    def elements_moved(self, problem: Problem) -> int:
        return 0

    def multiply_adds(self, problem: Problem) -> int:
        return math.prod(problem.sizes.values())

    def bringup_problems(self, device: Device, precision: int) -> list[dict[str, Any]]:
        return [{"m": 16, "n": 16, "k": 16, "batch": 512 if device.is_cpu else 8192}]

    def spot_checks(self, problem: Problem) -> Sequence[Case]:
        return [
            self.spot_check(
                problem, sizes, dict(zip(self.transposes, letters, strict=True)), **fields
            )
            for sizes, letters, fields in _SPOT_CHECKS
        ]


ROUTINES = (GemmBatched(Gathered(), DirectBatched()),)
