"""GEMM with no local memory: for small problems, small devices, and GPUs with good caches."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from clgemm_tuner.model.cost import Term
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Condition, Expression, ceil_div, either
from clgemm_tuner.model.plan import Kernel, Launch, Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from ..common.arguments import BATCH, K, M, N, element_of
from ..common.device_limits import powers_of_two
from ..common.gpu_families import family_of
from .conditions import VECTOR_BYTES, along_k, inputs_have_vectors, layout_arguments
from .costs import COMPUTE, product_ns, tile_terms, waves_of
from .family_tiles import family_tiles, runs_direct
from .output import Output
from .tile import TileShape
from .variant import PortableGemmVariant

_SHAPE = ("group_m", "group_n", "item_m", "item_n")
_GOOD_CPU_SHAPES = ((1, 1, 4, 2), (1, 1, 1, 1))
_GOOD_GPU_SHAPES = ((16, 4, 1, 1), (16, 8, 2, 2), (4, 2, 2, 2), (1, 1, 4, 4))


class Direct(PortableGemmVariant):
    name = "direct"
    is_last_resort = True
    is_for_cpus = True

    def suits(self, device: Device, problem: Problem) -> bool:
        m, n, k = (problem.sizes[size] for size in "mnk")
        if (tiles := family_tiles(device, problem)) and tiles.searches_direct:
            return True
        little_reuse = min(m, n, k) <= 16 or m * n * k <= 256**3
        return little_reuse or (not device.is_cpu and device.max_group_size < 64)

    def kernel_space(self, device: Device, problem: Problem) -> Space:
        parameters: dict[str, Sequence[int]] = {
            "group_m": (1, 2, 4, 8, 16, 32, 64),
            "group_n": (1, 2, 4, 8, 16),
            "item_m": (1, 2, 4, 8),
            "item_n": (1, 2, 4, 8),
            "unroll": (1, 4, 8),
        }
        most_results = 64 if family_of(device) else 32
        constraints: dict[str, Callable[..., bool]] = {
            "the work-group fits the device": lambda group_m, group_n: (
                group_m * group_n <= 256 and device.allows_work_group(group_m * group_n)
            ),
            "the accumulators fit the registers": lambda item_m, item_n: (
                item_m * item_n <= most_results
            ),
        }
        if not family_of(device):
            return Space(parameters, constraints)
        widths = parameters["width"] = powers_of_two(1, _widest(problem))
        constraints["a work-item's tile holds whole vectors"] = lambda item_m, item_n, width: (
            min(item_m, item_n) >= width
        )
        return Space(parameters, constraints).with_parameter("width", widths, widths, if_omitted=1)

    def kernel_starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        shapes = _GOOD_CPU_SHAPES if device.is_cpu else _GOOD_GPU_SHAPES
        unroll = 1 if device.is_cpu else 8
        starts = [dict(zip(_SHAPE, shape, strict=True), unroll=unroll) for shape in shapes]
        if not (tiles := family_tiles(device, problem)):
            return starts
        large = [
            dict(zip(_SHAPE, (m // item_m, n // item_n, item_m, item_n), strict=True))
            | {"unroll": 1, "width": _widest(problem)}
            for m, n, item_m, item_n in tiles.direct
        ]
        return [*large, *(start | {"width": 1} for start in starts)]

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        if not (tiles := family_tiles(device, problem)):
            return True
        shape = tuple(start[name] for name in _SHAPE)
        if shape in _GOOD_GPU_SHAPES:  # those with fewer work-items are for smaller devices
            return shape in _GOOD_GPU_SHAPES[:2]
        return runs_direct(tiles, problem)

    def tile_shape(self, device: Device, problem: Problem, config: Config) -> TileShape:
        block_m, block_n = (int(config[f"group_{x}"]) * int(config[f"item_{x}"]) for x in "mn")
        items = int(config["group_m"]) * int(config["group_n"])
        fitting = 1 if device.is_cpu else 1024 // items
        return TileShape(block_m, block_n, 16, fitting, 1, items, min(fitting, 32))

    def kernel_terms(
        self, device: Device, problem: Problem, config: Config, output: Output
    ) -> Iterator[Term]:
        tile = self.tile_shape(device, problem, config)
        product = product_ns(device, element_of(problem))
        if device.is_cpu:
            tiles, results = waves_of(device, tile, output).tiles, tile.block_m * tile.block_n
            yield Term("steps", COMPUTE, tiles * K, max(results, 6) * product * 1.5)
            yield Term("tiles", COMPUTE, tiles, 10 + results)
            return
        # Each product waits for its loads, and a small work-group leaves most lanes idle.
        width = int(config.get("width", 1))
        loads = (1 / int(config["item_m"]) + 1 / int(config["item_n"])) / width
        product *= (1 + 4 * loads) * max(32 / tile.items, 1)
        by_elements = width > 1 and ~_has_vectors(problem, output, width)
        yield from tile_terms(device, problem, tile, output, product, by_elements)

    def kernel_plan(self, device: Device, problem: Problem, config: Config, output: Output) -> Plan:
        chosen: dict[str, Any] = dict(config)
        names, width = chosen | output.names, chosen.get("width", 1)
        items = chosen["group_m"] * chosen["group_n"]
        down = ceil_div(M, chosen["group_m"] * chosen["item_m"])
        across = ceil_div(N, chosen["group_n"] * chosen["item_n"])
        extents, launches = (down * across * items, BATCH, output.parts), []
        for in_vectors, when in either(width > 1 and _has_vectors(problem, output, width)):
            arguments = output.arguments()
            if in_vectors:
                ways = dict(zip(("a_along_k", "b_along_k"), along_k(problem), strict=True))
                source = render("abc/direct_vectors.mako", **names, **ways)
            else:
                source = render("abc/direct.mako", **names)
                arguments = (*arguments, *layout_arguments(problem))
            kernel = Kernel("gemm_direct", source)
            launches.append(Launch(kernel, extents, (items, 1, 1), arguments, when))
        return Plan(tuple(launches))


def _widest(problem: Problem) -> int:
    return VECTOR_BYTES // element_of(problem).computed_size


def _has_vectors(problem: Problem, output: Output, width: int) -> Expression:
    return inputs_have_vectors(problem, width) & output.has_whole_vectors(width)
