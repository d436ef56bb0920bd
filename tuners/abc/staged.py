"""GEMM in single and complex single precision for NVIDIA's GPUs, with `cp.async` stages."""

from collections.abc import Iterator, Sequence
from typing import Any

from clgemm_tuner.model.cost import Term
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Condition, all_of, either, equal
from clgemm_tuner.model.plan import Kernel, Launch, Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from ..common.arguments import element_of, layout_value
from ..common.ptx import LARGE_LOCAL_MEMORY, local_limit, local_room
from .conditions import VECTOR_BYTES
from .costs import copy_terms, local_product_ns, tile_terms
from .inputs import VectorInputs
from .output import Output
from .slabs import PaddedSlab
from .tile import TileShape
from .variant import GemmVariant

_TURNED_PAD = 16  # bytes, which put the steps of a line in different banks
_SHAPE = ("block_m", "block_n", "block_k", "item_m", "item_n", "lanes_m", "stages", "sweep")
_GOOD_SHAPES = {
    "float": (
        (128, 128, 32, 8, 8, 8, 3, "to_and_fro"),
        (128, 128, 16, 8, 8, 8, 3, "to_and_fro"),
        (128, 64, 32, 8, 8, 8, 3, "to_and_fro"),
        (128, 64, 16, 8, 8, 8, 3, "to_and_fro"),
        (256, 128, 8, 16, 8, 8, 4, "to_and_fro"),
        (64, 128, 16, 8, 8, 8, 3, "to_and_fro"),
        (64, 64, 16, 8, 8, 8, 3, "to_and_fro"),
        (64, 64, 32, 8, 4, 8, 3, "to_and_fro"),
    ),
    "complex_float": (
        (128, 64, 16, 4, 8, 8, 3, "forwards"),
        (64, 64, 8, 8, 8, 8, 3, "forwards"),
        (64, 64, 16, 4, 8, 4, 3, "forwards"),
        (128, 128, 8, 8, 8, 8, 3, "by_parts"),
    ),
}


class Staged(GemmVariant):
    name = "staged"
    needs = "cp_async"
    optional_features = LARGE_LOCAL_MEMORY
    can_stream, triangles = True, "abc"

    def kernel_applies(self, device: Device, problem: Problem) -> Condition:
        return element_of(problem).a_type in _GOOD_SHAPES and _inputs(problem).applies(device)

    def kernel_space(self, device: Device, problem: Problem) -> Space:
        element = element_of(problem)
        size, sweeps = element.size, ("to_and_fro", "forwards", *["by_parts"] * element.is_complex)

        return Space(
            {
                "block_m": (64, 128, 256),
                "block_n": (64, 128, 256),
                "block_k": (8, 16, 32),
                "item_m": (4, 8, 16),
                "item_n": (4, 8, 16),
                "lanes_m": (4, 8),
                "stages": (2, 3, 4),
                "sweep": sweeps,  # the order of a work-item's products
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

    def tile_shape(self, device: Device, problem: Problem, config: Config) -> TileShape:
        block_m, block_n, _, item_m, item_n = (int(config[name]) for name in _SHAPE[:5])
        element, items = element_of(problem), _items(block_m, block_n, item_m, item_n)
        return TileShape.of_blocks(device, element, config, items, item_m * item_n, element.size)

    def kernel_terms(
        self, device: Device, problem: Problem, config: Config, output: Output
    ) -> Iterator[Term]:
        tile, inputs = self.tile_shape(device, problem, config), _inputs(problem)
        factor = 0.87 if config["sweep"] == "by_parts" else 0.92
        product = factor * local_product_ns(device, problem, config)
        yield from tile_terms(device, problem, tile, output, product, inputs.by_elements)
        yield from copy_terms(device, inputs)

    def kernel_plan(self, device: Device, problem: Problem, config: Config, output: Output) -> Plan:
        names: dict[str, Any] = {**config, **output.names}
        element, inputs, block_k = element_of(problem), _inputs(problem), names["block_k"]
        blocks, size = (names["block_m"], names["block_n"]), element.size
        items = names["items"] = _items(*blocks, names["item_m"], names["item_n"])
        has_room = names["stages"] * block_k * (sum(blocks) * size + 2 * _TURNED_PAD) <= local_room(
            device
        )
        alike = equal(layout_value("a", "conjugate"), layout_value("b", "conjugate"))

        def forms(
            turned: Sequence[bool], by_elements: Sequence[bool], aligned: bool, when: Condition
        ) -> Iterator[Launch]:
            slabs = [
                PaddedSlab(
                    *(name, block, block_k, False, size),
                    pad=_TURNED_PAD * (is_turned and has_room),
                    unit=size if is_narrow else VECTOR_BYTES,
                    turned=is_turned,
                )
                for name, block, is_turned, is_narrow in zip(
                    "ab", blocks, turned, by_elements, strict=True
                )
            ]
            for opposed, also in either(~alike if element.is_complex else False):
                source = render(
                    "abc/staged.mako", slabs=slabs, aligned=aligned, opposed=opposed, **names
                )
                kernel = Kernel("gemm_staged", source, local_limit=local_limit(device))
                extents = output.global_size(output.tile_count(*blocks), items)
                yield Launch(kernel, extents, (items, 1, 1), (), all_of([also, when]))

        aligned, turned, neither = (
            output.has_whole_vectors(VECTOR_BYTES // size),
            inputs.turned,
            (False, False),
        )
        by_vectors = [one for form in either(aligned) for one in forms(neither, neither, *form)]
        # Without copies, a call whose other operands have whole vectors reads only the turned
        # ones element by element.
        others = (x or in_place for x, in_place in zip(turned, inputs.in_place, strict=True))
        by_elements = [
            one
            for has_vectors, when in either(all_of([any(turned), aligned, *others]))
            for one in forms(turned, turned if has_vectors else (True, True), has_vectors, when)
        ]
        return inputs.plan(output, by_vectors, by_elements)


def _inputs(problem: Problem) -> VectorInputs:
    return VectorInputs(problem, False, reads_elements=True)


def _items(block_m: int, block_n: int, item_m: int, item_n: int) -> int:
    return block_m // item_m * (block_n // item_n)
