"""GEMM in single and complex single precision for NVIDIA's GPUs, with `cp.async` stages."""

from collections.abc import Sequence
from typing import Any

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Condition, either, equal, minimum
from clgemm_tuner.model.plan import Kernel, Launch, Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from ..common.arguments import BATCH, M, N, element_of, layout_value
from ..common.ptx import LARGE_LOCAL_MEMORY, local_limit, local_room
from .conditions import VECTOR_BYTES, fills_device, tile_count
from .inputs import VectorInputs
from .output import Output
from .slabs import PaddedSlab
from .variant import GemmVariant, TileShape

_LINES_WORTH_A_COPY = 2048
_SHAPE = ("block_m", "block_n", "block_k", "item_m", "item_n", "lanes_m", "stages", "sweep")
_GOOD_SHAPES = {
    "float": (
        (128, 128, 32, 8, 8, 8, 3, "to_and_fro"),
        (128, 128, 16, 8, 8, 8, 3, "to_and_fro"),
        (128, 64, 32, 8, 8, 8, 3, "to_and_fro"),
        (128, 64, 16, 8, 8, 8, 3, "to_and_fro"),
    ),
    "complex_float": (
        (128, 64, 16, 4, 8, 8, 3, "forwards"),
        (64, 64, 8, 8, 8, 8, 3, "forwards"),
        (64, 64, 16, 4, 8, 4, 3, "forwards"),
    ),
}


class Staged(GemmVariant):
    name = "staged"
    needs = "cp_async"
    optional_features = LARGE_LOCAL_MEMORY

    def applies_to(self, device: Device, problem: Problem) -> Condition:
        return element_of(problem).a_type in _GOOD_SHAPES and VectorInputs(problem, False).applies(
            device
        )

    def kernel_space(self, device: Device, problem: Problem) -> Space:
        size = element_of(problem).size

        return Space(
            {
                "block_m": (64, 128, 256),
                "block_n": (64, 128, 256),
                "block_k": (8, 16, 32),
                "item_m": (4, 8, 16),
                "item_n": (4, 8, 16),
                "lanes_m": (4, 8),
                "stages": (2, 3, 4),
                "sweep": ("to_and_fro", "forwards"),  # the order of a work-item's products
                "band": (1, 8),
            },
            {
                "the accumulators fill the registers": lambda item_m, item_n: (
                    128 <= item_m * item_n * size <= 512
                ),
                "a work-group is 2 to 8 warps": lambda block_m, block_n, item_m, item_n: (
                    64 <= _items(block_m, block_n, item_m, item_n) <= 256
                ),
                "the lanes fit the work-group": lambda block_m, item_m, lanes_m: (
                    lanes_m <= block_m // item_m
                ),
                "work-items copy whole vectors": lambda block_m, block_n, block_k, item_m, item_n: (
                    min(block_m, block_n) * block_k * size
                    >= _items(block_m, block_n, item_m, item_n) * VECTOR_BYTES
                ),
                "the loop fits the instruction cache": lambda block_k, item_m, item_n: (
                    block_k * item_m * item_n * (size // 4) ** 2 <= 2048
                ),
                "the stages fit local memory": lambda block_m, block_n, block_k, stages: (
                    stages * (block_m + block_n) * block_k * size <= local_room(device)
                ),
            },
        )

    def kernel_starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        shapes = _GOOD_SHAPES.get(element_of(problem).a_type, ())
        return [dict(zip(_SHAPE, shape, strict=True), band=8) for shape in shapes]

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        is_large = minimum(M, N) >= _LINES_WORTH_A_COPY
        return is_large & fills_device(device, int(start["block_m"]), int(start["block_n"]))

    def tile_shape(self, device: Device, problem: Problem, config: Config) -> TileShape:
        block_m, block_n, _, item_m, item_n = (int(config[name]) for name in _SHAPE[:5])
        return TileShape.of_blocks(config, _items(block_m, block_n, item_m, item_n))

    def kernel_plan(self, device: Device, problem: Problem, config: Config, output: Output) -> Plan:
        names: dict[str, Any] = dict(config)
        element, block_m, block_n = element_of(problem), names["block_m"], names["block_n"]
        items = _items(block_m, block_n, names["item_m"], names["item_n"])
        slabs = [
            PaddedSlab(name, block, names["block_k"], False, element.size, pad=0)
            for name, block in (("a", block_m), ("b", block_n))
        ]
        names |= {**output.names, "items": items, "slabs": slabs}
        aligned = output.has_whole_vectors(VECTOR_BYTES // element.size)
        alike = equal(layout_value("a", "conjugate"), layout_value("b", "conjugate"))
        extents, forms = (tile_count(block_m, block_n) * items, BATCH, output.parts), []
        for form, when in either(aligned):
            for opposed, also in either(~alike if element.is_complex else False):
                source = render("abc/staged.mako", aligned=form, opposed=opposed, **names)
                kernel = Kernel("gemm_staged", source, local_limit=local_limit(device))
                forms.append(Launch(kernel, extents, (items, 1, 1), (), also & when))
        return VectorInputs(problem, False).plan(output, forms)


def _items(block_m: int, block_n: int, item_m: int, item_n: int) -> int:
    return block_m // item_m * (block_n // item_n)
