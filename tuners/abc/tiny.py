"""GEMM for GPUs on a batch of tiny matrices, several of them to a work-group."""

from collections.abc import Iterator, Sequence
from typing import Any

from clgemm_tuner.model.cost import Term
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import (
    Condition,
    Expression,
    ceil_div,
    evaluate,
    maximum,
    minimum,
)
from clgemm_tuner.model.plan import Kernel, Launch, Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from ..common.arguments import BATCH, K, M, N, element_of, ints
from ..common.device_limits import group_size, group_sizes
from ..common.gpu_families import FAMILY_FEATURES, family_of
from .conditions import VECTOR_BYTES, layout_arguments
from .costs import COMPUTE, product_ns
from .output import Output
from .tile import TileShape, occupancy
from .variant import PortableGemmVariant

_MOST_LINES, _MOST_K = 64, 256
_PAD = 4  # the most elements that follow a line or a matrix in local memory
_PAIR = 2 * (32 * (32 + _PAD) + _PAD)  # the elements of an A and a B of 32 by 32
_SLACK = 4 * _PAD  # for operands that start within a vector
_SHAPE = ("items", "item_m", "item_n", "pairs")
_GOOD_SHAPES = (
    (128, 4, 4, 2),
    (128, 2, 8, 2),
    (64, 4, 4, 1),
    (64, 3, 3, 1),
    (128, 2, 4, 1),
    (128, 1, 8, 1),
    (128, 2, 2, 1),
    (128, 1, 4, 1),
    (128, 1, 2, 1),
)
_FAMILY_SHAPES = (
    (128, 2, 4, 1),
    (128, 2, 2, 1),
    (128, 1, 2, 1),
)  # the defaults in a family of GPUs


class Tiny(PortableGemmVariant):
    name = "tiny"
    optional_features = ("cp_async", *FAMILY_FEATURES)
    splits_by_default = False

    def kernel_applies(self, device: Device, problem: Problem) -> Condition:
        return (maximum(M, N) <= _MOST_LINES) & (K <= _MOST_K) & (_padded_elements() <= _PAIR)

    def suits(self, device: Device, problem: Problem) -> bool:
        return not device.is_cpu and bool(evaluate(self.applies_to(device, problem), problem.sizes))

    def kernel_space(self, device: Device, problem: Problem) -> Space:
        size = element_of(problem).computed_size
        return Space(
            {
                "items": group_sizes(device, 256),
                "item_m": (1, 2, 3, 4),
                "item_n": (1, 2, 3, 4, 8),
                "pairs": (1, 2),  # local memory holds so many A and B of 32 by 32
            },
            {
                "the matrices fit local memory": lambda pairs: (
                    (pairs * _PAIR + _SLACK) * size < device.local_bytes
                )
            },
        )

    def kernel_starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        shapes = dict.fromkeys((group_size(device, items), *rest) for items, *rest in _GOOD_SHAPES)
        return [dict(zip(_SHAPE, shape, strict=True)) for shape in shapes]

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        return not family_of(device) or tuple(start[name] for name in _SHAPE) in _FAMILY_SHAPES

    def tile_shape(self, device: Device, problem: Problem, config: Config) -> TileShape:
        items, item_m, item_n, pairs = (int(config[name]) for name in _SHAPE)
        size = element_of(problem).computed_size
        fitting = occupancy(device, items, item_m * item_n * size // 2, pairs * _PAIR * size)
        return TileShape(_MOST_LINES, _MOST_LINES, _MOST_K, fitting, 1, items, fitting)

    def kernel_terms(
        self, device: Device, problem: Problem, config: Config, output: Output
    ) -> Iterator[Term]:
        items, item_m, item_n, _ = (int(config[name]) for name in _SHAPE)
        element, count = element_of(problem), _matrices_in_a_group(device, config)
        groups, units = ceil_div(BATCH, count), device.compute_units
        own = ceil_div(groups, units)
        rounds = ceil_div(groups, units * self.tile_shape(device, problem, config).occupancy)
        m, n, k = (minimum(size, _MOST_K) for size in (M, N, K))
        seats = count * ceil_div(m, item_m) * ceil_div(n, item_n)
        warps, turns = own * ceil_div(seats, 32), rounds * ceil_div(seats, items)
        step_ns = (item_m + item_n) * 0.5 + 32 * item_m * item_n * product_ns(device, element) / 2
        yield Term("copied", COMPUTE, own * count * (m + n) * k, element.size * 0.012)
        yield Term("steps", COMPUTE, warps * k, step_ns)
        yield Term("seats", COMPUTE, warps, 5 + 2 * item_m * item_n)
        yield Term("stores", COMPUTE, own * count * m * n, element.output_size * item_m / 200)
        yield Term("rounds", COMPUTE, rounds, 1000)
        yield Term("round_steps", COMPUTE, turns * k, 10)

    def kernel_plan(self, device: Device, problem: Problem, config: Config, output: Output) -> Plan:
        names: dict[str, Any] = {
            **config,
            **output.names,
            "room": int(config["pairs"]) * _PAIR + _SLACK,
        }
        element, items = element_of(problem), names["items"]
        # A narrow type is widened as it is loaded, which an asynchronous copy cannot do.
        names["is_async"] = "cp_async" in device.features and element.dtype == element.computed
        names["width"] = VECTOR_BYTES // element.computed_size
        kernel = Kernel("gemm_tiny", render("abc/tiny.mako", **names))
        count = _matrices_in_a_group(device, config)
        arguments = (*output.arguments(), *layout_arguments(problem), *ints(BATCH, count))
        extents = ceil_div(BATCH, count) * items, 1, output.parts
        return Plan((Launch(kernel, extents, (items, 1, 1), arguments),))


def _padded_elements() -> Expression:
    """Return the most local memory that one A and B take."""
    return (M + N) * (K + _PAD) + 2 * _PAD


def _matrices_in_a_group(device: Device, config: Config) -> Expression:
    """Return as many as fit, in whole turns of the work-items, unless that leaves units idle."""
    items, item_m, item_n, pairs = (int(config[name]) for name in _SHAPE)
    fitting = pairs * _PAIR // _padded_elements()
    seats = maximum(ceil_div(M, item_m) * ceil_div(N, item_n), 1)
    most = minimum(fitting, ceil_div(BATCH, 4 * device.compute_units))
    turns = minimum(most * seats // items, 4)
    return maximum(minimum(most, maximum(turns, 1) * items // seats), 1)
