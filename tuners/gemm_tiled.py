"""GEMM for GPUs: local-memory tiles, register tiles, vector loads and double buffering."""

from collections.abc import Sequence
from typing import Any

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Expression, ceil_div, is_multiple
from clgemm_tuner.model.plan import Kernel, Launch, Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Variant
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from .gemm_call import K, M, N, along_k, common_arguments, element_of

_MOST_ITEMS = 256
_MOST_ACCUMULATOR_BYTES = 512  # half of an item's registers, where there are most
_MOST_FETCHED_BYTES = 128

# block_m, block_n, block_k, item_m, item_n; the largest tiles first.
_GOOD_SHAPES = (
    (128, 128, 16, 8, 8),
    (128, 128, 8, 8, 8),
    (128, 128, 8, 16, 8),
    (128, 64, 16, 8, 8),
    (128, 64, 16, 8, 4),
    (128, 64, 8, 8, 4),
    (64, 64, 16, 4, 4),
    (32, 32, 16, 4, 4),
    (16, 16, 8, 4, 4),
)


class Tiled(Variant):
    name = "tiled"

    def suits(self, device: Device, problem: Problem) -> bool:
        return not device.is_cpu

    def space(self, device: Device, problem: Problem) -> Space:
        size = element_of(problem).size
        fewest_items = 64 if device.max_group_size >= 64 else 4

        def group_fits(block_m: int, block_n: int, item_m: int, item_n: int) -> bool:
            items = block_m // item_m * (block_n // item_n)
            return fewest_items <= items <= _MOST_ITEMS and device.holds_group(items)

        def fetch_is_shared(
            block_m: int, block_n: int, block_k: int, item_m: int, item_n: int, load_width: int
        ) -> bool:
            items = block_m // item_m * (block_n // item_n)
            return (
                min(block_m, block_n) * block_k >= items * load_width
                and (block_m + block_n) * block_k * size <= items * _MOST_FETCHED_BYTES
            )

        def slabs_fit(
            block_m: int,
            block_n: int,
            block_k: int,
            buffers: int,
            pad: int,
            load_width: int,
            read_width: int,
        ) -> bool:
            pitches = block_m + block_n + 2 * pad * max(load_width, read_width)
            return buffers * block_k * pitches * size <= device.local_bytes

        return Space(
            {
                "block_m": (16, 32, 64, 128, 256),  # a group's tile of C
                "block_n": (16, 32, 64, 128, 256),
                "block_k": (8, 16, 32),
                "item_m": (2, 4, 8, 16),  # an item's tile of C
                "item_n": (2, 4, 8, 16),
                "load_width": (1, 2, 4),  # of vectors read from global memory
                "read_width": (1, 2, 4),  # and from local memory
                "lanes_m": (4, 8, 16),
                "unroll": (8, 16, 32),
                "buffers": (1, 2),
                "pad": (0, 1),  # against bank conflicts
                "band": (1, 8),
            },
            {
                "the group fits the device": group_fits,
                "the accumulators fit the registers": lambda item_m, item_n: (
                    item_m * item_n * size <= _MOST_ACCUMULATOR_BYTES
                ),
                "an item's tile holds whole vectors": lambda item_m, item_n, read_width: (
                    min(item_m, item_n) >= read_width
                ),
                "the lanes fit the group": lambda block_m, item_m, lanes_m: (
                    lanes_m <= block_m // item_m
                ),
                "unrolling ends with the slab": lambda unroll, block_k: unroll <= block_k,
                "every item fetches a few whole vectors": fetch_is_shared,
                "the slabs fit local memory": slabs_fit,
            },
        )

    def starts(self, device: Device, problem: Problem) -> Sequence[Config]:
        width = 16 // element_of(problem).size
        return [
            {"block_m": block_m, "block_n": block_n, "block_k": block_k, "unroll": block_k}
            | {"item_m": item_m, "item_n": item_n, "load_width": width, "read_width": width}
            | {"lanes_m": min(8, block_m // item_m), "buffers": 2, "pad": 1, "band": 8}
            for block_m, block_n, block_k, item_m, item_n in _GOOD_SHAPES
        ]

    def plan(self, device: Device, problem: Problem, config: Config) -> Plan:
        chosen: dict[str, Any] = dict(config)
        block_m, block_n = chosen["block_m"], chosen["block_n"]
        items = block_m // chosen["item_m"] * (block_n // chosen["item_n"])
        groups = ceil_div(M, block_m) * ceil_div(N, block_n)
        a_along_k, b_along_k = along_k(problem)
        aligned = (
            _holds_vectors("a", K if a_along_k else M, chosen["load_width"])
            & _holds_vectors("b", K if b_along_k else N, chosen["load_width"])
            & _holds_vectors("c", M, chosen["read_width"])
        )
        names = {"element": element_of(problem), "a_along_k": a_along_k, "b_along_k": b_along_k}
        return Plan(
            tuple(
                Launch(
                    Kernel(
                        "gemm_tiled", render("gemm_tiled.mako", aligned=form, **names, **chosen)
                    ),
                    (groups * items,),
                    (items,),
                    common_arguments(problem),
                    when,
                )
                for form, when in ((True, aligned), (False, ~aligned))
            )
        )


def _holds_vectors(operand: str, rows: Expression, width: int) -> Expression:
    """Whether each of an operand's columns consists of whole, aligned vectors."""
    offset, ld = Expression(f"{operand}_offset"), Expression(f"{operand}_ld")
    return is_multiple(rows, width) & is_multiple(offset, width) & is_multiple(ld, width)
