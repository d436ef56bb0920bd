"""GEMM on tensor cores when m or n is small, as for a few tokens. It runs at the memory's speed."""

from collections.abc import Iterator, Sequence
from typing import Any

from clgemm_tuner.model.cost import Term
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Condition, Expression, all_of, either, minimum
from clgemm_tuner.model.plan import Kernel, Launch, Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from ..common.arguments import K, M, N, element_of
from .conditions import VECTOR_BYTES, along_k, fits_int32_sums, has_whole_vectors, tile_count
from .costs import tile_terms
from .output import Output
from .tile import TileShape, occupancy
from .variant import GemmVariant

_TYPES = ("half", "bfloat16", "int8")
_THIN = 64
_STEP_BYTES = 4 * VECTOR_BYTES  # of k, that a warp reads of a line at once
_MAX_DATA_REGISTERS = 160
_PRODUCT_NS = 1 / 2500
_SHAPE = ("lines", "few", "warps", "unroll")
_GOOD_SHAPES = (
    (32, 32, 8, 2),
    (32, 16, 16, 1),
    (16, 16, 8, 4),
    (64, 8, 16, 1),
    (64, 8, 2, 2),
    (32, 8, 8, 2),
    (32, 8, 4, 2),
    (16, 8, 16, 4),
    (16, 8, 8, 4),
)


class Thin(GemmVariant):
    name = "thin"
    needs = "mma"
    uses_tensor_cores = True

    def kernel_applies(self, device: Device, problem: Problem) -> Condition:
        return element_of(problem).a_type in _TYPES and fits_int32_sums(problem)

    def suits(self, device: Device, problem: Problem) -> bool:
        return self.runs_on(device) and min(problem.sizes["m"], problem.sizes["n"]) <= _THIN

    def kernel_space(self, device: Device, problem: Problem) -> Space:
        size = element_of(problem).size
        return Space(
            {
                "lines": (16, 32, 64, 128),  # of the long operand, in a work-group
                "few": (8, 16, 32),  # and of the short one
                "warps": (1, 2, 4, 8, 16),
                "unroll": (1, 2, 4, 8),
            },
            {
                "a lane's lines are one vector": lambda lines: lines // 8 * size <= VECTOR_BYTES,
                "the loads and accumulators fit the registers": lambda lines, few, unroll, warps: (
                    _data_registers(lines, few, unroll) <= _MAX_DATA_REGISTERS // (1 + warps // 16)
                ),
                "the warps' sums fit local memory": lambda lines, few, warps: (
                    _local_bytes(lines, few, warps) < device.local_bytes
                ),
            },
        )

    def kernel_starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        shapes = _GOOD_SHAPES if element_of(problem).a_type in _TYPES else ()
        return [dict(zip(_SHAPE, shape, strict=True)) for shape in shapes]

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        return minimum(M, N) <= _THIN

    def tile_shape(self, device: Device, problem: Problem, config: Config) -> TileShape:
        """Return the tile for a short n. For a short m it is the other way round."""
        lines, few, warps, unroll = (int(config[name]) for name in _SHAPE)
        block_k, items = warps * unroll * _STEP_BYTES // element_of(problem).size, 32 * warps
        registers, local_bytes = (
            _data_registers(lines, few, unroll),
            _local_bytes(lines, few, warps),
        )
        fitting = occupancy(device, items, registers, local_bytes)
        return TileShape(lines, few, block_k, fitting, 1, items, fitting, can_turn=True)

    def kernel_terms(
        self, device: Device, problem: Problem, config: Config, output: Output
    ) -> Iterator[Term]:
        tile = self.tile_shape(device, problem, config)
        by_elements = (N <= M) & ~_is_aligned(problem, "n") | ~(N <= M) & ~_is_aligned(problem, "m")
        yield from tile_terms(device, problem, tile, output, _PRODUCT_NS, by_elements, slab_ns=900)

    def kernel_plan(self, device: Device, problem: Problem, config: Config, output: Output) -> Plan:
        names: dict[str, Any] = {**config, **output.names}
        names["a_along_k"], names["b_along_k"] = along_k(problem)
        blocks, items, launches = (names["lines"], names["few"]), 32 * names["warps"], []
        for n_is_short, when in either(N <= M):
            short, tiles = "mn"[n_is_short], tile_count(*blocks[:: 1 if n_is_short else -1])
            for aligned, also in either(_is_aligned(problem, short)):
                source = render("abc/thin.mako", short=short, aligned=aligned, **names)
                kernel, extents = Kernel("gemm_thin", source), output.global_size(tiles, items)
                arguments = output.arguments()
                launches.append(
                    Launch(kernel, extents, (items, 1, 1), arguments, all_of([when, also]))
                )
        return Plan(tuple(launches))


def _is_aligned(problem: Problem, short: str) -> Expression:
    """Return whether the long operand has whole vectors, and the short one if it runs along k."""
    width = VECTOR_BYTES // element_of(problem).size
    first, *others = (
        has_whole_vectors(name, K if way else Expression(extent), width)
        for name, extent, way in zip("ab", "mn", along_k(problem), strict=True)
        if way or extent != short
    )
    return first & all_of(others)


def _data_registers(lines: int, few: int, unroll: int) -> int:
    return (lines + few) // 2 * unroll + lines * few // 32


def _local_bytes(lines: int, few: int, warps: int) -> int:
    return warps * few * (lines + 4) * 4
