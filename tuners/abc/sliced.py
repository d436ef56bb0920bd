"""GEMM for GPUs when C is small or thin. Each work-group divides k between slices of work-items."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

from clgemm_tuner.model.cost import Term
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Condition, either, minimum
from clgemm_tuner.model.plan import Kernel, Launch, Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from ..common.arguments import BATCH, K, M, N, element_of
from ..common.gpu_families import FAMILY_FEATURES, GCN, family_of
from ..common.ptx import LARGE_LOCAL_MEMORY, local_limit, local_room
from .conditions import (
    VECTOR_BYTES,
    along_k,
    has_whole_vectors,
    leaves_units_idle,
    tile_count,
)
from .costs import local_product_ns, tile_terms
from .output import Output
from .slabs import SlicedSlab
from .tile import TileShape
from .variant import PortableGemmVariant

_BLOCKS = (4, 8, 16, 32, 48, 64, 128, 256)
_THIN = 64
_MAX_SUM_BYTES = 384
_MAX_COPIED_BYTES = 256  # for one work-item and one slab
_READING_TOGETHER = 8  # work-items, whose vectors must be in different banks
_SHAPE = ("block_m", "block_n", "block_k", "item_m", "item_n", "items", "stages")
_GOOD_SHAPES = (  # for floats and a short n; the largest tiles first
    (64, 48, 32, 8, 12, 128, 3),
    (64, 32, 32, 4, 8, 128, 3),
    (64, 16, 64, 4, 8, 256, 3),
    (32, 32, 64, 8, 8, 128, 4),
    (128, 8, 64, 4, 8, 256, 3),
    (16, 48, 128, 4, 12, 128, 3),
    (32, 16, 128, 8, 4, 256, 3),
    (16, 16, 64, 8, 4, 128, 4),
    (32, 8, 64, 4, 8, 128, 3),
    (64, 4, 64, 8, 4, 128, 4),
    (32, 4, 128, 4, 4, 128, 4),
    (16, 8, 64, 4, 4, 128, 3),
    (8, 4, 256, 4, 4, 128, 3),
    (8, 4, 128, 4, 4, 64, 2),  # for little local memory
)
# The default in a family of GPUs, which takes few registers. CDNA has too few scalar ones for it.
_FAMILY_SHAPE, _GCN_SHAPE = (32, 8, 64, 4, 4, 128, 2), (32, 8, 32, 4, 4, 128, 2)


class Sliced(PortableGemmVariant):
    name = "sliced"
    optional_features = ("cp_async", *LARGE_LOCAL_MEMORY, *FAMILY_FEATURES)

    def suits(self, device: Device, problem: Problem) -> bool:
        is_thin = min(problem.sizes["m"], problem.sizes["n"]) <= _THIN
        return not device.is_cpu and (is_thin or leaves_units_idle(device, problem))

    def kernel_space(self, device: Device, problem: Problem) -> Space:
        size, width = element_of(problem).computed_size, _width(problem)
        room = local_room(device) // size

        def slices_share_a_slab(
            block_m: int, block_n: int, block_k: int, item_m: int, item_n: int, items: int
        ) -> bool:
            seats = block_m // item_m * (block_n // item_n)
            return seats <= items and items // seats * width <= block_k

        def stages_fit(
            block_m: int, block_n: int, block_k: int, item_m: int, item_n: int, stages: int
        ) -> bool:
            pad = _pad_along_k(block_m // item_m * (block_n // item_n), width)
            slabs = (max(x * (block_k + pad), (x + width) * block_k) for x in (block_m, block_n))
            return stages * sum(slabs) <= room

        return Space(
            {
                "block_m": _BLOCKS,
                "block_n": _BLOCKS,
                "block_k": (8, 16, 32, 64, 128, 256),
                "item_m": (4, 8, 12),
                "item_n": (4, 8, 12),
                "items": (64, 128, 256),
                "stages": (2, 3, 4, 6),
            },
            {
                "the work-group fits the device": lambda items: device.allows_work_group(items),
                "a power of two of work-items share the rows": lambda block_m, item_m: (
                    block_m / item_m in (1, 2, 4, 8, 16, 32)
                ),
                "a power of two of work-items share the columns": lambda block_n, item_n: (
                    block_n / item_n in (1, 2, 4, 8, 16, 32)
                ),
                "the accumulators fit the registers": lambda item_m, item_n: (
                    item_m * item_n * size <= _MAX_SUM_BYTES
                ),
                "each slice has whole vectors of a slab": slices_share_a_slab,
                "a work-item copies a few vectors": lambda block_m, block_n, block_k, items: (
                    (block_m + block_n) * block_k * size <= items * _MAX_COPIED_BYTES
                ),
                "the loop fits the instruction cache": lambda block_m, block_n, block_k, items: (
                    block_m * block_n * block_k <= items * 2048
                ),
                "the stages fit local memory": stages_fit,
                "the slices' accumulators fit local memory": lambda item_m, item_n, items: (
                    items * item_m * item_n <= room
                ),
            },
        )

    def kernel_starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        shapes = _GOOD_SHAPES[-1 if device.is_cpu else 0 :]
        return _both_ways((*_family_shapes(device), *shapes), problem)

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        if not family_of(device):
            return True
        own = {name: start[name] for name in _SHAPE}
        return own in _both_ways(_family_shapes(device), problem) and minimum(M, N) <= _THIN

    def held_bytes(self, problem: Problem, config: Config) -> int:
        """Add the vectors of one operand, which stay while those of the other are read."""
        lines = max(int(config["item_m"]), int(config["item_n"]))
        return super().held_bytes(problem, config) + lines * VECTOR_BYTES

    def tile_shape(self, device: Device, problem: Problem, config: Config) -> TileShape:
        element, items = element_of(problem), int(config["items"])
        results = int(config["item_m"]) * int(config["item_n"])
        return TileShape.of_blocks(device, element, config, items, results, element.computed_size)

    def kernel_terms(
        self, device: Device, problem: Problem, config: Config, output: Output
    ) -> Iterator[Term]:
        tile = self.tile_shape(device, problem, config)
        product = 1.1 * local_product_ns(device, problem, config)
        yield from tile_terms(device, problem, tile, output, product)

    def kernel_plan(self, device: Device, problem: Problem, config: Config, output: Output) -> Plan:
        names: dict[str, Any] = dict(config)
        element, width, ways = element_of(problem), _width(problem), along_k(problem)
        # A narrow type is widened as it is loaded, which an asynchronous copy cannot do.
        is_async = "cp_async" in device.features and element.dtype == element.computed
        names |= {**output.names, "width": width, "is_async": is_async, "is_cpu": device.is_cpu}
        seats = names["block_m"] // names["item_m"] * (names["block_n"] // names["item_n"])
        tiles, items = tile_count(names["block_m"], names["block_n"]), names["items"]
        forms = [
            either(has_whole_vectors(name, K if way else lines, width))
            for name, lines, way in zip("ab", (M, N), ways, strict=True)
        ]
        launches = []
        for (a_is_aligned, a_when), (b_is_aligned, b_when) in itertools.product(*forms):
            slabs = [
                SlicedSlab(
                    name,
                    names[f"block_{extent}"],
                    names["block_k"],
                    way,
                    names[f"item_{extent}"],
                    width,
                    copy_width=width if is_aligned else 1,
                    pad=_pad_along_k(seats, width) if way else width,
                )
                for name, extent, way, is_aligned in zip(
                    "ab", "mn", ways, (a_is_aligned, b_is_aligned), strict=True
                )
            ]
            source = render("abc/sliced.mako", slabs=slabs, **names)
            kernel = Kernel("gemm_sliced", source, local_limit=local_limit(device))
            extents, arguments = (tiles * items, BATCH, output.parts), output.arguments()
            launches.append(Launch(kernel, extents, (items, 1, 1), arguments, a_when & b_when))
        return Plan(tuple(launches))


def _family_shapes(device: Device) -> list[tuple[int, ...]]:
    if not (family := family_of(device)):
        return []
    return [_GCN_SHAPE if family is GCN else _FAMILY_SHAPE]


def _both_ways(shapes: Sequence[tuple[int, ...]], problem: Problem) -> list[Config]:
    both_ways = []
    for m, n, k, item_m, item_n, *rest in shapes:
        block_k = k * _width(problem) // 4  # as many bytes as of floats
        both_ways.append((m, n, block_k, item_m, item_n, *rest))
        if m != n:
            both_ways.append((n, m, block_k, item_n, item_m, *rest))
    return [dict(zip(_SHAPE, shape, strict=True)) for shape in both_ways]


def _width(problem: Problem) -> int:
    return VECTOR_BYTES // element_of(problem).computed_size


def _pad_along_k(seats: int, width: int) -> int:
    """Return the padding. If a slice is small, work-items of several slices read together."""
    return max(_READING_TOGETHER // max(seats, 2), 1) * width
