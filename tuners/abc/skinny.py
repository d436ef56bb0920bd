"""GEMM for CPUs when m or n is very small. Nothing is packed, and the long operand is read once."""

from collections.abc import Iterator, Sequence
from typing import Any

from clgemm_tuner.model.cost import Term
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import ceil_div, maximum, minimum, round_up
from clgemm_tuner.model.plan import Kernel, Launch, Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from ..common.arguments import BATCH, K, M, N, element_of, ints
from ..common.device_limits import native_width, widths
from .conditions import along_k, capped
from .costs import CACHE, COMPUTE, per_core, product_ns
from .output import Output
from .tile import TileShape
from .variant import GemmVariant

_THIN = 16
_PRODUCTS_WORTH_A_CORE = 1 << 17


class Skinny(GemmVariant):
    name = "skinny"
    is_for_cpus, is_for_gpus = True, False
    splits_by_default = False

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

    def tile_shape(self, device: Device, problem: Problem, config: Config) -> TileShape:
        return TileShape(256, 256, 64)

    def kernel_terms(
        self, device: Device, problem: Problem, config: Config, output: Output
    ) -> Iterator[Term]:
        element, width, few = element_of(problem), int(config["width"]), int(config["few"])
        short, long, (a_way, b_way) = minimum(M, N), maximum(M, N), along_k(problem)
        by_dots = (N <= M) * a_way + ~(N <= M) * b_way
        gathers = by_dots * (a_way != b_way)  # the short operand's vectors
        cores = minimum(
            long * (K + 1) // _PRODUCTS_WORTH_A_CORE * BATCH + BATCH, device.compute_units
        )
        passes = capped(long * ceil_div(short, few))
        read, results = per_core(passes * K, cores), per_core(passes * few, cores)
        step_ns = max(few * 1.2, 2) * product_ns(device, element, width)
        yield Term("dot_steps", COMPUTE, read * by_dots, step_ns)
        yield Term("column_steps", COMPUTE, read * ~by_dots, step_ns * 1.5)
        yield Term("gathered", COMPUTE, read * gathers, 0.4 * few / int(config["lines"]))
        yield Term("results", COMPUTE, results, 1)
        # What does not fill a vector is computed element by element.
        tails = (
            results * (K % width) * by_dots
            + per_core(capped(long % width * short) * K, cores) * ~by_dots
        )
        yield Term("tails", COMPUTE, tails, 0.8)
        yield Term("groups", COMPUTE, per_core(ceil_div(short, few), cores), 30)
        yield Term("reads", CACHE, read, element.size / 25)
        yield Term("rereads", CACHE, read * (short >= few + 1), element.size / 15)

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
