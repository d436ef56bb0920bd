"""The terms of a GEMM's cost. See `model/cost.py`.

A rate is that of one compute unit, and an amount is the share of the busiest unit.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from clgemm_tuner.model.cost import Resource, Term
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import Element
from clgemm_tuner.model.expression import (
    Condition,
    Expression,
    Integer,
    ceil_div,
    is_multiple,
    maximum,
    minimum,
    round_up,
    select,
)
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.trial import Config

from ..common.arguments import BATCH, K, M, N, element_of, layout_value
from .conditions import (
    IS_TRIANGULAR,
    VECTOR_BYTES,
    along_k,
    capped,
    has_whole_vectors,
    inputs_have_vectors,
)
from .inputs import VectorInputs
from .output import Output, Partials, Streams
from .tile import TileShape

SERIAL, COMPUTE, CACHE, MEMORY = Resource
_GPU_LAUNCH_NS, _CPU_LAUNCH_NS = 3400, 15_000
_GPU_BYTE_NS, _CPU_BYTE_NS = 1 / 22, 1 / 15
_GPU_CACHED_BYTE_NS = 1 / 60
_GPU_CACHE_BYTES, _CPU_CACHE_BYTES = 192 << 10, 2 << 20  # for each compute unit
_LINE_BYTES = 128
_GPU_PRODUCTS_A_NS, _CPU_VECTORS_A_NS = 200, 5  # multiply-adds of floats, and of vectors


class Waves(NamedTuple):
    """How a launch's work-groups fall on the compute units."""

    tiles: Expression  # that the busiest unit starts
    steps: Expression  # along k, of all those
    rounds: Expression  # the tiles that it starts one after another, since they do not fit at once
    round_steps: Expression  # along k, of those
    mean_steps: Expression  # over all units
    streamed_steps: Expression | None = None  # the part of `steps` that is in streams


def product_ns(device: Device, element: Element, width: int = 1) -> float:
    """Return the time of an ordinary multiply-add, or on a CPU of one of `width` at once."""
    if device.is_cpu:
        return element.parts**2 / _CPU_VECTORS_A_NS / (width * element.parts)
    return element.parts * element.computed_size / 4 / _GPU_PRODUCTS_A_NS


def local_product_ns(device: Device, problem: Problem, config: Config) -> float:
    """Return the time of a multiply-add with its share of a work-item's reads of local memory."""
    slowdown = 0.8 + 1.2 / int(config["item_m"]) + 1.2 / int(config["item_n"])
    return product_ns(device, element_of(problem)) * slowdown


def call_terms(device: Device, problem: Problem, output: Output) -> Iterator[Term]:
    """Yield what any kernel pays: its launch, each operand's bytes once, and joining its parts."""
    element, units = element_of(problem), device.compute_units
    launch_ns, byte_ns = _launch_ns(device), _CPU_BYTE_NS if device.is_cpu else _GPU_BYTE_NS
    results = _all(M * N)
    moved = (_all(M * K) + _all(N * K)) * element.size + results * element.output_size
    cache_bytes = _CPU_CACHE_BYTES if device.is_cpu else _GPU_CACHE_BYTES
    yield Term("launch", SERIAL, 1, launch_ns * 1.3)
    yield Term("bytes", MEMORY, moved // units, byte_ns * 0.7)
    is_uncached = moved // units >= cache_bytes
    yield Term("uncached_bytes", MEMORY, moved // units * is_uncached, byte_ns * 0.3)
    if isinstance(output, Partials):
        parts = output.parts * (output.parts >= 2)
        partial_bytes = results * element.computed_size // units * parts
        yield Term("join_launch", SERIAL, output.parts >= 2, launch_ns * 1.2)
        yield Term("join_bytes", SERIAL, partial_bytes, byte_ns)
        yield Term("join_parts", SERIAL, parts, 50)


def copy_terms(device: Device, inputs: VectorInputs) -> Iterator[Term]:
    """Yield the launches that pad, transpose or split the operands."""
    yield Term("copy_launches", SERIAL, inputs.copies, _launch_ns(device) * 1.2)
    yield Term("copy_bytes", SERIAL, inputs.copy_bytes // device.compute_units, 2 * _GPU_BYTE_NS)


def waves_of(device: Device, tile: TileShape, output: Output) -> Waves:
    units, wave = device.compute_units, device.compute_units * tile.occupancy
    if isinstance(output, Streams):
        depth, piece = round_up(K, tile.block_k), output.share * tile.block_k
        whole, streams = capped(output.whole_tiles), ceil_div(output.streams, units)
        steps = whole // units * depth + streams * piece
        mean = (whole * depth + output.streams * piece) // units
        rounds = whole // wave
        in_rounds = rounds + 1, rounds * depth + piece
        return Waves(whole // units + streams, steps, *in_rounds, mean, streams * piece)
    depth = round_up(ceil_div(K, maximum(output.parts, 1)), tile.block_k)
    groups = capped(capped(output.tile_count(*tile.blocks)) * BATCH) * maximum(output.parts, 1)
    tiles, rounds = ceil_div(groups, units), ceil_div(groups, wave)
    if output.triangle in ("a", "b"):
        # The tiles have half of k on average, but the busiest unit has one of the longest as well.
        half = (depth + tile.blocks[output.triangle == "b"]) // 2
        usual, more = select(IS_TRIANGULAR >= 1, half, depth), depth // 3 * IS_TRIANGULAR
        steps, round_steps = (maximum(x * usual + more, depth) for x in (tiles, rounds))
        return Waves(tiles, steps, rounds, round_steps, groups * usual // units)
    return Waves(tiles, tiles * depth, rounds, rounds * depth, groups * depth // units)


def tile_terms(
    device: Device,
    problem: Problem,
    tile: TileShape,
    output: Output,
    product: float,
    by_elements: Condition | None = None,
    slab_ns: float = 120,
) -> Iterator[Term]:
    """Yield the terms of a GPU's kernel whose work-groups compute tiles.

    `product` is the time of one multiply-add. `by_elements` says when the kernel cannot read
    vectors, which by default is when an operand is not aligned. `slab_ns` is the latency of a slab.
    """
    element, waves = element_of(problem), waves_of(device, tile, output)
    step_ns = tile.block_m * tile.block_n * product
    # Idle units leave their power to the others, so the mean counts too.
    yield Term("steps", COMPUTE, waves.steps, step_ns * 0.75)
    yield Term("mean_steps", COMPUTE, waves.mean_steps, step_ns * 0.15)
    for layout in layouts(problem):
        yield Term(f"{layout}_steps", COMPUTE, waves.steps, step_ns * 0.05)
    yield Term("rounds", COMPUTE, waves.rounds, 800)
    yield Term("round_steps", COMPUTE, waves.round_steps, slab_ns / tile.block_k)

    lines = minimum(M, tile.blocks[0]), minimum(N, tile.blocks[1])
    stored = waves.tiles * lines[0] * lines[1]
    result_ns = output.element.output_size * _GPU_BYTE_NS / 3
    is_unaligned = ~has_whole_vectors("c", M, VECTOR_BYTES // element.output_size)
    yield Term("stores", COMPUTE, stored, result_ns)
    yield Term("unaligned_stores", COMPUTE, stored * is_unaligned, 2 * result_ns)

    if by_elements is None:
        by_elements = ~inputs_have_vectors(problem, VECTOR_BYTES // element.size)
    if by_elements is not False:
        element_ns = (tile.block_m + tile.block_n) / (25 if element.size < 4 else 50)
        yield Term("element_steps", COMPUTE, waves.steps * by_elements, element_ns)
        yield Term(
            "element_round_steps", COMPUTE, waves.round_steps * by_elements, 50 / tile.block_k
        )
    yield from _read_terms(device, problem, lines, waves)
    if isinstance(output, Streams):
        handed = output.pieces * lines[1] * tile.block_m
        yield Term("stream_steps", COMPUTE, waves.steps, step_ns * 0.08)
        yield Term("stream_start", SERIAL, 1, 3000)
        yield Term("stream_bytes", SERIAL, handed, element.computed_size * _GPU_CACHED_BYTE_NS)


def _read_terms(
    device: Device, problem: Problem, lines: Sequence[Expression], waves: Waves
) -> Iterator[Term]:
    """Yield the reads of tiles with so many `lines` of A and of B."""
    size, steps = element_of(problem).size, minimum(waves.steps, 1 << 50)
    cached_ns, far_lines = size * _GPU_CACHED_BYTE_NS, K * 0
    others = ~(lines[1] >= N), ~(lines[0] >= M)
    for name, layout, own, extent, is_shared in zip(
        "ab", layouts(problem), lines, (M, N), others, strict=True
    ):
        splits_lines = ~is_multiple(layout_value(name, "ld"), _LINE_BYTES // size)
        yield Term(f"{layout}_reads", CACHE, steps * own, cached_ns / 2)
        yield Term("unaligned_reads", CACHE, steps * own * splits_lines, cached_ns / 8)
        is_far = _all(extent * K) * size // device.compute_units >= _GPU_CACHE_BYTES
        far_lines += own * (is_far & is_shared)
    # Several tiles read a line of a large operand. Unless they run in step, each reads the memory.
    yield Term("reads_in_step", MEMORY, steps * far_lines, size * _GPU_BYTE_NS * 0.05)
    if waves.streamed_steps is not None:
        yield Term(
            "streamed_reads", MEMORY, waves.streamed_steps * far_lines, size * _GPU_BYTE_NS * 0.3
        )


def layouts(problem: Problem) -> list[str]:
    """Return names for the layouts of A and B, so that each layout can have its own rates."""
    ways = zip("ab", along_k(problem), strict=True)
    return [f"{name}_{'along' if way else 'across'}_k" for name, way in ways]


def per_core(amount: Expression, cores: Integer) -> Expression:
    """Return one core's share of an amount that each matrix of the batch has."""
    return ceil_div(_all(amount), maximum(cores, 1))


def _all(amount: Expression) -> Expression:
    """Return the amount for the whole batch, within a limit that no real call reaches."""
    return minimum(amount, (1 << 52) // maximum(BATCH, 1)) * BATCH


def _launch_ns(device: Device) -> float:
    return _CPU_LAUNCH_NS if device.is_cpu else _GPU_LAUNCH_NS
