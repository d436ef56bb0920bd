"""The base class of the GEMM variants. It adds split-K, for the parameter `split_k` or a long k."""

import functools
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import (
    Condition,
    Expression,
    Integer,
    all_of,
    either,
    evaluate,
    maximum,
    minimum,
    round_up,
)
from clgemm_tuner.model.plan import Launch, Plan, Scratch
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Variant
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.trial import Config
from clgemm_tuner.model.workload import MOST_SPLIT_K

from ..common.arguments import BATCH, K, M, N, element_of
from ..common.long_sums import ADDITIONS, parts_needed
from .conditions import fills_device, is_half_inside, is_small, tile_count
from .output import Output, Partials

AUTOMATIC_SPLIT = 0  # the `split_k` that chooses as many parts as fill the device
_SEARCHED = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256)
_SHORTEST_PART = 128
_LONGEST_PART = 1 << 15  # even if C is so large that its parts take much memory
_BUSY_ITEMS = 512  # work-items that keep a GPU's compute unit busy, if each has many results
# Costs are in multiply-adds of one compute unit, as fitted on an H200.
_BYTE_COST, _FINISH_COST, _TENSOR_CORE_GAIN = 2, 900_000, 16


@dataclass(frozen=True)
class TileShape:
    """What a work-group multiplies at a time."""

    block_m: int
    block_n: int
    block_k: int
    resident: int = 1  # the work-groups that keep a compute unit busy
    # The number of terms that are summed first, and then added to a result together. A tensor
    # core's terms do not count: it truncates at each step, so its error equals that of one addition
    # per term.
    presummed_terms: int = 1

    @classmethod
    def of_blocks(cls, config: Config, items: int) -> Self:
        block_m, block_n, block_k = (int(config[f"block_{x}"]) for x in "mnk")
        return cls(block_m, block_n, block_k, max(_BUSY_ITEMS // items, 1))


class GemmVariant(Variant):
    @abstractmethod
    def kernel_space(self, device: Device, problem: Problem) -> Space:
        """Return the space, without `split_k`."""

    @abstractmethod
    def kernel_starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        """Return the starting configurations, without `split_k`."""

    @abstractmethod
    def kernel_plan(self, device: Device, problem: Problem, config: Config, output: Output) -> Plan:
        """Return the kernel's plan. Unless it has another use, dimension 3 is `output.parts`."""

    @abstractmethod
    def tile_shape(self, device: Device, problem: Problem, config: Config) -> TileShape:
        """Return the tile of a work-group, from which split-K and the cost are estimated."""

    def space(self, device: Device, problem: Problem) -> Space:
        most = evaluate(_most_parts(device), problem.sizes) if problem.sizes else 1
        searched = [AUTOMATIC_SPLIT, *(x for x in _SEARCHED if x <= most)] if most > 1 else [1]
        own = _kernel_space(self, device, problem.sizeless)
        return own.with_parameter("split_k", range(MOST_SPLIT_K + 1), searched)

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        split_k = AUTOMATIC_SPLIT if evaluate(_starts_split(device), problem.sizes) else 1
        return [
            {**start, "split_k": split_k} for start in self.kernel_starting_configs(device, problem)
        ]

    def defaults(self, device: Device, problem: Problem) -> Iterator[tuple[Condition, Config]]:
        choices = either(_starts_split(device))
        for start in self.kernel_starting_configs(device, problem):
            suits = self.is_default(device, problem, start)
            for is_split, when in choices:
                yield (
                    all_of([when, suits]),
                    {**start, "split_k": AUTOMATIC_SPLIT if is_split else 1},
                )

    def rough_cost(self, device: Device, problem: Problem, config: Config) -> float:
        if device.is_cpu:
            return super().rough_cost(device, problem, config)
        tile, sizes = self.tile_shape(device, problem, config), problem.sizes
        parts = max(evaluate(self.partials(device, problem, config).parts, sizes), 1)
        groups = evaluate(tile_count(tile.block_m, tile.block_n) * BATCH, sizes) * parts
        steps = -(-groups // device.compute_units) * sizes["k"] / parts
        return float(steps * sum(self._step_costs(problem, tile)) + min(parts, 2) * _FINISH_COST)

    def plan_for(self, device: Device, problem: Problem, config: Config) -> Plan:
        own = {name: value for name, value in config.items() if name != "split_k"}
        whole = self.kernel_plan(device, problem, own, Output(problem))
        if config["split_k"] == 1 and element_of(problem).c_name != "float":
            return whole
        partials = self.partials(device, problem, config)
        in_parts, is_split = self.kernel_plan(device, problem, own, partials), partials.parts >= 2
        launches = _only(whole.launches, ~is_split)
        launches += _only([*in_parts.launches, partials.finish_launch()], is_split)
        unsplit = {one.name: one.size for one in whole.scratch}
        scratch = [
            Scratch(one.name, is_split * one.size + ~is_split * unsplit.get(one.name, 0))
            for one in (*in_parts.scratch, partials.scratch)
        ]
        return Plan(tuple(launches), tuple(scratch))

    def partials(self, device: Device, problem: Problem, config: Config) -> Partials:
        tile = self.tile_shape(device, problem, config)
        wanted: Integer = int(config["split_k"])
        if wanted == AUTOMATIC_SPLIT:
            units = device.compute_units
            tiles = minimum(maximum(tile_count(tile.block_m, tile.block_n) * BATCH, 1), 1 << 20)
            finish_steps = _FINISH_COST // max(self._step_costs(problem, tile))
            shortest = max(_SHORTEST_PART, 2 * tile.block_k, finish_steps)
            # Split only if the idle compute units would save more than the second launch costs.
            pays = K * round_up(tiles, units) * 8 >= K * tiles * 7 + finish_steps * 9 * units
            wanted = minimum(units * tile.resident // tiles, K // shortest) * pays
        element = element_of(problem)
        # A narrow result has fewer digits to lose.
        length = ADDITIONS * max(tile.presummed_terms, 4 if element.is_narrowed else 1)
        # A multiple of the tuned split fills the device just as evenly.
        wanted = round_up(parts_needed(element, K, length), maximum(wanted, 1))
        required = parts_needed(element, K, max(length, _LONGEST_PART))
        return Partials(device, problem, wanted, required, tile.block_k)

    def _step_costs(self, problem: Problem, tile: TileShape) -> tuple[int, int]:
        """Return the costs of a work-group's products and of its reads, for one step of k."""
        element = element_of(problem)
        products = tile.block_m * tile.block_n * element.parts**2
        reads = (tile.block_m + tile.block_n) * element.size * _BYTE_COST
        return products // (_TENSOR_CORE_GAIN if self.uses_tensor_cores else 1), reads


@functools.lru_cache(maxsize=256)
def _kernel_space(variant: GemmVariant, device: Device, sizeless: Problem) -> Space:
    return variant.kernel_space(device, sizeless)


def _most_parts(device: Device) -> Expression:
    return K // _SHORTEST_PART * is_small(device)


def _starts_split(device: Device) -> Condition:
    return all_of([not device.is_cpu, _most_parts(device) >= 2])


def _only(launches: Iterable[Launch], condition: Expression) -> list[Launch]:
    return [replace(one, when=condition & one.when) for one in launches]


# The problems that are large enough for tensor cores to repay their padding, copies and longer
# start-up.
_SUITS_TENSOR_CORES = (minimum(minimum(M, N), K) >= 16) & (
    minimum(M * N * BATCH, 1 << 30) * K >= 128**3
)


class TensorCoreVariant(GemmVariant):
    """A variant on tensor cores. Its starting configurations must have the largest tiles first."""

    uses_tensor_cores = True

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        starts = self.kernel_starting_configs(device, problem)
        own, *smaller = (
            (int(one["block_m"]), int(one["block_n"])) for one in starts[starts.index(start) :]
        )
        if not smaller:
            return _SUITS_TENSOR_CORES
        # One round that leaves some units idle is quicker than two.
        next_needs_two_rounds = tile_count(*smaller[0]) * BATCH >= device.compute_units + 1
        return _SUITS_TENSOR_CORES & (
            fills_device(device, *own) | (next_needs_two_rounds & is_half_inside(*own))
        )
