"""GEMM for GPUs: local-memory tiles, register tiles, vector loads and double buffering."""

from collections.abc import Iterator, Sequence
from typing import Any

from clgemm_tuner.model.cost import Term
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Condition, Expression, either
from clgemm_tuner.model.plan import Kernel, Launch, Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from ..common.arguments import BATCH, element_of
from ..common.device_limits import powers_of_two
from ..common.intel_registers import sub_group_sizes
from .conditions import along_k, inputs_have_vectors
from .costs import local_product_ns, tile_terms
from .family_tiles import Tile, family_tiles, runs_direct
from .output import Output
from .tile import TileShape
from .variant import PortableGemmVariant

_MAX_ITEMS = 256
_MAX_ACCUMULATOR_BYTES = 512  # half of a work-item's registers, on the GPUs with the most
_MAX_FETCHED_BYTES = 128
_ALIGNMENT_BYTES = 32  # of the local array, which a driver may add to its size
_BANKS = 32

_SHAPE = ("block_m", "block_n", "block_k", "item_m", "item_n", "slices")
_GOOD_SHAPES = (  # the largest tiles first
    (128, 256, 8, 8, 16, 1),
    (128, 128, 8, 8, 16, 1),
    (128, 128, 8, 8, 8, 1),
    (128, 64, 16, 8, 8, 2),
    (128, 64, 16, 4, 8, 1),
    (128, 64, 8, 4, 8, 1),
    (128, 64, 8, 8, 8, 1),
    (64, 64, 16, 8, 8, 2),
    (64, 64, 16, 4, 4, 1),
    (64, 64, 8, 4, 4, 1),
    (32, 32, 16, 4, 4, 2),
    (32, 32, 8, 4, 4, 1),
    (16, 16, 8, 4, 4, 1),
)


class Tiled(PortableGemmVariant):
    name = "tiled"
    triangles = "abc"

    def suits(self, device: Device, problem: Problem) -> bool:
        return not device.is_cpu

    def kernel_space(self, device: Device, problem: Problem) -> Space:
        element = element_of(problem)
        size = element.computed_size
        fewest_items = 64 if device.max_group_size >= 64 else 4
        room = (device.local_bytes - _ALIGNMENT_BYTES) // size

        def group_fits(block_m: int, block_n: int, item_m: int, item_n: int, slices: int) -> bool:
            items = _items(block_m, block_n, item_m, item_n, slices)
            return fewest_items <= items <= _MAX_ITEMS and device.allows_work_group(items)

        def fetch_is_shared(
            block_m: int,
            block_n: int,
            block_k: int,
            item_m: int,
            item_n: int,
            slices: int,
            load_width: int,
        ) -> bool:
            items = _items(block_m, block_n, item_m, item_n, slices)
            return (
                min(block_m, block_n) * block_k >= items * load_width
                and (block_m + block_n) * block_k * size <= items * _MAX_FETCHED_BYTES
            )

        space = Space(
            {
                "block_m": (16, 32, 64, 128, 256),  # a work-group's tile of C
                "block_n": (16, 32, 64, 128, 256),
                "block_k": (8, 16, 32),
                "item_m": (2, 4, 8, 16),  # a work-item's tile of C
                "item_n": (2, 4, 8, 16),
                "slices": (1, 2, 4),  # sets of work-items that divide the steps of a slab
                "load_width": _widths(1, 4, size),  # of vectors read from global memory
                "read_width": _widths(2 // element.parts, 4, size),  # and from local memory
                "lanes_m": (4, 8, 16),
                "unroll": (4, 8, 16),
                "buffers": (1, 2),
                "pad": (0, 1),  # avoids bank conflicts
                "band": (1, 8),
            },
            {
                "the work-group fits the device": group_fits,
                "the accumulators fit the registers": lambda item_m, item_n: (
                    item_m * item_n * size <= _MAX_ACCUMULATOR_BYTES
                ),
                "a work-item's tile holds whole vectors": lambda item_m, item_n, read_width: (
                    min(item_m, item_n) >= read_width
                ),
                "the lanes fit the work-group": lambda block_m, item_m, lanes_m: (
                    lanes_m <= block_m // item_m
                ),
                "unrolling ends with a slice's steps": lambda unroll, block_k, slices: (
                    unroll * slices <= block_k
                ),
                "slices are used only with large work-item tiles": lambda slices, item_m, item_n: (
                    slices == 1 or min(item_m, item_n) >= 4
                ),
                "every work-item fetches a few whole vectors": fetch_is_shared,
                "the slabs fit local memory": lambda block_m, block_n, block_k, buffers, pad: (
                    buffers * (block_k * (block_m + block_n) + 2 * pad * _BANKS) <= room
                ),
                "the slices' accumulators fit local memory": lambda block_m, block_n, slices: (
                    slices == 1 or block_m * block_n <= room
                ),
            },
        )
        if sub_group_sizes(device):  # Intel's two parameters would make it too large to list
            space = space.with_parameter("pad", (0, 1), searched=(1,))
            space = space.with_parameter("band", (1, 8), searched=(8,))
        return space

    def kernel_starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        width = 16 // element_of(problem).computed_size
        tiles = family_tiles(device, problem)
        own = _family_shapes(tiles.tiled + tiles.also_searched) if tiles else ()
        shapes = dict.fromkeys([*own, *_GOOD_SHAPES])
        return [
            shape
            | {"load_width": width, "read_width": width, "buffers": 2, "pad": 1, "band": 8}
            | {"lanes_m": min(8, shape["block_m"] // shape["item_m"])}
            | {"unroll": shape["block_k"] // shape["slices"]}
            for shape in (dict(zip(_SHAPE, values, strict=True)) for values in shapes)
        ]

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        if tiles := family_tiles(device, problem):
            if tuple(start[name] for name in _SHAPE) not in _family_shapes(tiles.tiled):
                return False
            is_direct = runs_direct(tiles, problem)
            return ~is_direct if isinstance(is_direct, Expression) else not is_direct
        # A work-item has 255 registers on NVIDIA's GPUs. Elsewhere only tuning can find out.
        safe_bytes = 512 if "cl_nv_device_attribute_query" in device.extensions else 256
        sum_bytes = int(start["item_m"]) * int(start["item_n"]) * element_of(problem).computed_size
        return sum_bytes <= safe_bytes

    def tile_shape(self, device: Device, problem: Problem, config: Config) -> TileShape:
        items = _items(*(int(config[name]) for name in _SHAPE if name != "block_k"))
        element, results = element_of(problem), int(config["item_m"]) * int(config["item_n"])
        return TileShape.of_blocks(device, element, config, items, results, element.computed_size)

    def kernel_terms(
        self, device: Device, problem: Problem, config: Config, output: Output
    ) -> Iterator[Term]:
        tile = self.tile_shape(device, problem, config)
        product = local_product_ns(device, problem, config)
        yield from tile_terms(device, problem, tile, output, product)

    def kernel_plan(self, device: Device, problem: Problem, config: Config, output: Output) -> Plan:
        names: dict[str, Any] = dict(config)
        items = _items(*(names[name] for name in _SHAPE if name != "block_k"))
        groups = output.tile_count(names["block_m"], names["block_n"])
        a_along_k, b_along_k = along_k(problem)
        names |= {**output.names, "a_along_k": a_along_k, "b_along_k": b_along_k}
        # This spreads each four steps of a slab evenly over the banks.
        names["padding"] = names["pad"] * _BANKS * 4 // names["block_k"]
        aligned = inputs_have_vectors(problem, names["load_width"]) & output.has_whole_vectors(
            names["read_width"]
        )
        launches = []
        for form, when in either(aligned):
            kernel = Kernel("gemm_tiled", render("abc/tiled.mako", aligned=form, **names))
            extents, arguments = (groups * items, BATCH, output.parts), output.arguments()
            launches.append(Launch(kernel, extents, (items, 1, 1), arguments, when))
        return Plan(tuple(launches))


def _family_shapes(tiles: Sequence[Tile]) -> list[tuple[int, ...]]:
    return [(m, n, 8, item_m, item_n, 1) for m, n, item_m, item_n in tiles]


def _widths(least: int, most: int, size: int) -> tuple[int, ...]:
    return powers_of_two(least, min(most, _ALIGNMENT_BYTES // size))


def _items(block_m: int, block_n: int, item_m: int, item_n: int, slices: int) -> int:
    return block_m // item_m * (block_n // item_n) * slices
