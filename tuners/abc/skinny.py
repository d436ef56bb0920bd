"""GEMM for CPUs when m or n is very small. Nothing is packed, and the long operand is read once."""

from collections.abc import Sequence
from typing import Any

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Condition, ceil_div, minimum, round_up
from clgemm_tuner.model.plan import Kernel, Launch, Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from ..common.arguments import BATCH, K, M, N, element_of, ints
from ..common.device_limits import native_width, widths
from .conditions import along_k
from .output import Output
from .variant import GemmVariant, TileShape

_THIN = 16
_PRODUCTS_WORTH_A_CORE = 1 << 17


class Skinny(GemmVariant):
    name = "skinny"

    def suits(self, device: Device, problem: Problem) -> bool:
        return device.is_cpu and min(problem.sizes["m"], problem.sizes["n"]) <= _THIN

    def kernel_space(self, device: Device, problem: Problem) -> Space:
        return Space(
            {
                "width": widths(device, problem, 2),
                "few": (1, 2, 4, 8),  # lines of the short operand at a time
                "lines": (2, 4, 8),  # contiguous runs of the long operand at a time
                "sum_bytes": (4 << 10, 16 << 10, 64 << 10),  # a work-group's accumulators
            },
            {"the block fits the registers": lambda few, lines: few * lines <= 32},
        )

    def kernel_starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        # A GPU reserves private memory for every work-item that it could run at once.
        sum_bytes = 16 << 10 if device.is_cpu else 4 << 10
        shared = {"width": native_width(device, problem), "sum_bytes": sum_bytes}
        shapes = ((1, 8), (2, 4), (4, 4), (8, 2))[: None if device.is_cpu else 1]
        return [shared | {"few": few, "lines": lines} for few, lines in shapes]

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        few = int(start["few"])
        return device.is_cpu and few <= 4 and (minimum(M, N) <= few) & (M + N >= 32)

    def tile_shape(self, device: Device, problem: Problem, config: Config) -> TileShape:
        return TileShape(256, 256, 64)

    def kernel_plan(self, device: Device, problem: Problem, config: Config, output: Output) -> Plan:
        names: dict[str, Any] = dict(config)
        width, few = names["width"], names["few"]
        vectors = names["sum_bytes"] // (few * width * element_of(problem).computed_size)
        names |= {**output.names, "most_vectors": vectors}
        names["a_along_k"], names["b_along_k"] = along_k(problem)
        launches = []
        for side, short, long, when in (("n", N, M, N <= M), ("m", M, N, ~(N <= M))):
            # Give each core the same number of equal chunks, but use fewer cores for little work.
            cores = minimum(ceil_div(long * (K + 1), _PRODUCTS_WORTH_A_CORE), device.compute_units)
            chunk = round_up(
                ceil_div(long, round_up(ceil_div(long, vectors * width), cores)), width
            )
            extents = (ceil_div(long, chunk) * ceil_div(short, few), BATCH, output.parts)
            kernel = Kernel("gemm_skinny", render("abc/skinny.mako", short=side, **names))
            arguments = (*output.arguments(), *ints(chunk))
            launches.append(Launch(kernel, extents, (1, 1, 1), arguments, when))
        return Plan(tuple(launches))
