"""Kernels that copy a matrix, or transpose it, into one of any size."""

from collections.abc import Iterator, Sequence
from typing import Any

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Condition, Expression, ceil_div, minimum
from clgemm_tuner.model.plan import Kernel, Launch, Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Variant
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from .blas_call import (
    BATCH,
    Arguments,
    M,
    N,
    counts,
    element_of,
    factors,
    input_operand,
    operand,
    place,
)
from .device_fit import forms, group_size, group_sizes, native_width, widths
from .matrix_walks import MatrixWalk, Strips, Tiles

_MOST_BYTES_IN_FLIGHT = 128  # of one item


def _arguments(problem: Problem) -> Arguments:
    """As `kernels/move_shared.mako` declares them."""
    sizes = counts(M, N, Expression("inside_m"), Expression("inside_n"))
    kinds = ("inc", "ld", "stride")
    return (*sizes, *factors(problem, "alpha"), *input_operand("a", *kinds), *operand("b", *kinds))


class _CopyKernel(MatrixWalk):
    def plan(self, device: Device, problem: Problem, config: Config) -> Plan:
        launches, arguments = [], _arguments(problem)
        for names, groups, items, when in self.walks(device, problem, config, "ab"):
            kernel = Kernel("copy_matrix", render("copy.mako", **names))
            launches.append(Launch(kernel, (groups * items, BATCH), (items, 1), arguments, when))
        return Plan(tuple(launches))


class TilesCopy(Tiles, _CopyKernel):
    pass


class StripsCopy(Strips, _CopyKernel):
    pass


def _transposing_forms(
    device: Device, problem: Problem, config: Config
) -> Iterator[tuple[dict[str, Any], Expression]]:
    steps = [place(name, "inc") for name in "ab"]
    starts = [place(name, kind) for name in "ab" for kind in ("offset", "ld", "stride")]
    for form, when in forms(device, int(config["width"]), steps, starts):
        yield {**config, **form, "element": element_of(problem)}, when


class TiledTranspose(Variant):
    """For GPUs: through a tile in local memory."""

    name = "tiled"

    def suits(self, device: Device, problem: Problem) -> bool:
        return not device.is_cpu

    def space(self, device: Device, problem: Problem) -> Space:
        size, sizes = element_of(problem).computed_size, group_sizes(device, 512)
        return Space(
            {
                "width": widths(device, problem, 4),
                "group": sizes,
                "block": tuple(x for x in (1, 2, 4, 8, 16, 32, 64) if x >= min(16, sizes[0])),
                "pad": (0, 1),  # against bank conflicts
                "band": (1, 8, 64),
            },
            {
                "the group takes whole lines of the tile": lambda block, group, width: (
                    block <= group <= block * block // width and width <= block
                ),
                "an item's share fits its registers": lambda block, group: (
                    block * block * size <= group * _MOST_BYTES_IN_FLIGHT
                ),
                "the tile fits local memory": lambda block, pad: (
                    block * (block + pad) * size < device.local_bytes
                ),
            },
        )

    def starts(self, device: Device, problem: Problem) -> Sequence[Config]:
        group, width = group_size(device, 256), native_width(device, problem)
        blocks = [min(block, group) for block in (64, 32, 16)]
        return [
            {"width": min(width, block * block // group), "group": group, "block": block}
            | {"pad": 1, "band": 8}
            for block in blocks
        ]

    def plan(self, device: Device, problem: Problem, config: Config) -> Plan:
        block, items, launches = int(config["block"]), int(config["group"]), []
        extents = (ceil_div(M, block) * ceil_div(N, block) * items, BATCH)
        for names, when in _transposing_forms(device, problem, config):
            kernel = Kernel("transpose_tiled", render("transpose_tiled.mako", **names))
            launches.append(Launch(kernel, extents, (items, 1), _arguments(problem), when))
        return Plan(tuple(launches))


class BlockedTranspose(Variant):
    """For CPUs: through squares in registers."""

    name = "blocked"

    def suits(self, device: Device, problem: Problem) -> bool:
        return device.is_cpu

    def space(self, device: Device, problem: Problem) -> Space:
        parameters = {
            "width": widths(device, problem, 3),
            "prefetch": (0, 1),
            "block_m": (16, 64, 256, 1024),  # a group's block of B
            "block_n": (16, 64, 256, 1024),
        }
        worth_a_group = {
            "a block is worth a group": lambda block_m, block_n: block_m * block_n >= 4096
        }
        return Space(parameters, worth_a_group)

    def starts(self, device: Device, problem: Problem) -> Sequence[Config]:
        return [
            {"width": width, "prefetch": 1, "block_m": 256, "block_n": 256}
            for width in reversed(widths(device, problem, 3))
        ]

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        """The widest squares that the matrix holds. A GPU comes to it only if no tile fits."""
        is_narrowest = start["width"] == widths(device, problem, 3)[0]
        return (minimum(M, N) >= int(start["width"])) | is_narrowest

    def plan(self, device: Device, problem: Problem, config: Config) -> Plan:
        block_m, block_n, launches = int(config["block_m"]), int(config["block_n"]), []
        extents = (ceil_div(M, block_m) * ceil_div(N, block_n), BATCH)
        arguments = (*_arguments(problem), *counts(block_m, block_n))
        for names, when in _transposing_forms(device, problem, config):
            kernel = Kernel("transpose_blocked", render("transpose_blocked.mako", **names))
            launches.append(Launch(kernel, extents, (1, 1), arguments, when))
        return Plan(tuple(launches))
