"""GEMM for CPUs that reads its operands in place, for small matrices and for a short k."""

from collections.abc import Iterator, Sequence
from typing import Any

from clgemm_tuner.model.cost import Term
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import (
    Condition,
    Expression,
    ceil_div,
    maximum,
    minimum,
    round_up,
)
from clgemm_tuner.model.plan import Kernel, Launch, Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from ..common.arguments import BATCH, K, M, N, element_of, ints
from ..common.device_limits import native_width, powers_of_two, widths
from .conditions import along_k, capped, layout_arguments
from .costs import COMPUTE, per_core, product_ns
from .output import Output
from .tile import TileShape
from .variant import GemmVariant

_MOST_K = 256
_PRODUCTS_WORTH_A_CORE = 1 << 16
_BLOCKS_IN_A_CHUNK = 32  # of `nr` columns, which share their rows of A


class Unpacked(GemmVariant):
    name = "unpacked"
    is_for_cpus, is_for_gpus = True, False
    splits_by_default = False

    def kernel_applies(self, device: Device, problem: Problem) -> Condition:
        return device.is_cpu and K <= _MOST_K

    def suits(self, device: Device, problem: Problem) -> bool:
        return device.is_cpu and problem.sizes["k"] <= _MOST_K

    def kernel_space(self, device: Device, problem: Problem) -> Space:
        return Space(
            {
                "width": widths(device, problem, 5),
                "vectors_m": (1, 2, 3, 4),  # the register block is vectors_m vectors by nr
                "nr": (2, 3, 4, 5, 6, 8),
            },
            {"the block fits the registers": lambda vectors_m, nr: vectors_m * (nr + 1) < 32},
        )

    def kernel_starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        *narrow, widest = powers_of_two(1, native_width(device, problem))
        # AVX has 16 vector registers; AVX-512 and NEON have 32.
        blocks = [(3, 4), (2, 6)] if device.vector_bytes == 32 else [(4, 6), (3, 6), (2, 8)]
        shapes = [(widest, *block) for block in (*blocks, (2, 4), (1, 8))]
        shapes += [(x, count, 4 if x > 2 else 3) for x in reversed(narrow[1:]) for count in (2, 1)]
        return [dict(zip(("width", "vectors_m", "nr"), x, strict=True)) for x in shapes]

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        return int(start["width"]) <= M

    def tile_shape(self, device: Device, problem: Problem, config: Config) -> TileShape:
        return TileShape(
            int(config["vectors_m"]) * int(config["width"]), int(config["nr"]), _MOST_K
        )

    def kernel_terms(
        self, device: Device, problem: Problem, config: Config, output: Output
    ) -> Iterator[Term]:
        width, vectors, nr = (int(config[name]) for name in ("width", "vectors_m", "nr"))
        (chunk, cores), k = _division(device, nr), minimum(K, _MOST_K)
        is_wide = width <= M
        down = ceil_div(M, vectors * width) * is_wide + ceil_div(M, vectors) * ~is_wide
        blocks = per_core(down * ceil_div(N, nr), cores)
        step_ns = (
            max(vectors * nr, vectors + nr, 8)
            * width
            * product_ns(device, element_of(problem), width)
        )
        vectors_turned = per_core(capped(down * ceil_div(N, chunk)) * (vectors * k), cores)
        yield Term("steps", COMPUTE, blocks * k, step_ns * 1.2)
        yield Term("blocks", COMPUTE, blocks, 3 + vectors * nr * 0.35)
        yield Term("matrices", COMPUTE, ceil_div(BATCH, cores), 3)
        is_large = capped(M * N) >= 1 << 15
        yield Term("far_steps", COMPUTE, blocks * k * is_large, step_ns * 0.08)
        yield Term("far_results", COMPUTE, blocks * is_large, vectors * nr * 0.8)
        if along_k(problem)[0]:
            yield Term("transposed", COMPUTE, vectors_turned, 0.6 * width.bit_length())
            yield Term("transposed_in_pieces", COMPUTE, vectors_turned * ~(width <= K), 0.1 * width)

    def kernel_plan(self, device: Device, problem: Problem, config: Config, output: Output) -> Plan:
        names: dict[str, Any] = {**config, **output.names, "most_k": _MOST_K}
        names["a_along_k"], width = along_k(problem)[0], names.pop("width")
        chunk, cores = _division(device, names["nr"])
        arguments = (*output.arguments(), layout_arguments(problem)[1], *ints(BATCH, chunk))
        launches = []
        for own_width, when in ((width, width <= M), (1, ~(width <= M))):
            kernel = Kernel("gemm_unpacked", render("abc/unpacked.mako", width=own_width, **names))
            launches.append(Launch(kernel, (cores, 1, output.parts), (1, 1, 1), arguments, when))
        return Plan(tuple(launches))


def _division(device: Device, nr: int) -> tuple[Expression, Expression]:
    """Return the columns in a chunk, and the cores that share the chunks."""
    products = capped(capped(M * N) * BATCH) * (K + 1)
    cores = minimum(products // _PRODUCTS_WORTH_A_CORE + 1, device.compute_units)
    sharing = ceil_div(cores, maximum(BATCH, 1))  # one matrix
    columns = maximum(N, 1)
    chunks = round_up(ceil_div(columns, nr * _BLOCKS_IN_A_CHUNK), sharing)
    chunk = round_up(ceil_div(columns, chunks), nr)
    return chunk, minimum(cores, ceil_div(columns, chunk) * maximum(BATCH, 1))
