"""Gives any GEMM formulation split-K: the parameter `split_k`, and the launches for it."""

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

from .blas_call import BATCH, K, element_of
from .gemm_call import is_small, tile_count
from .gemm_output import Output, Partials

AS_FILLS = 0  # the `split_k` that follows the call: as many parts as fill the device
_SEARCHED = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256)
_SHORTEST_PART = 128
_BUSY_ITEMS = 512  # of a GPU's compute unit, when each has many sums
# Costs are in multiply-adds of one compute unit, as fitted on an H200.
_BYTE_COST, _JOIN_COST, _TENSOR_CORE_GAIN = 2, 900_000, 16


@dataclass(frozen=True)
class Grain:
    """What a group multiplies at a time."""

    block_m: int
    block_n: int
    block_k: int
    resident: int = 1  # groups that keep a compute unit busy

    @classmethod
    def of_blocks(cls, config: Config, items: int) -> Self:
        block_m, block_n, block_k = (int(config[f"block_{x}"]) for x in "mnk")
        return cls(block_m, block_n, block_k, max(_BUSY_ITEMS // items, 1))


class GemmVariant(Variant):
    @abstractmethod
    def kernel_space(self, device: Device, problem: Problem) -> Space: ...

    @abstractmethod
    def kernel_starts(self, device: Device, problem: Problem) -> Sequence[Config]:
        """Without `split_k`."""

    @abstractmethod
    def kernel_plan(self, device: Device, problem: Problem, config: Config, output: Output) -> Plan:
        """The launch's third dimension, if it has no other use for it, is `output.parts`."""

    @abstractmethod
    def grain(self, device: Device, problem: Problem, config: Config) -> Grain: ...

    def space(self, device: Device, problem: Problem) -> Space:
        most = evaluate(_most_parts(device), problem.sizes) if problem.sizes else 1
        searched = [AS_FILLS, *(x for x in _SEARCHED if x <= most)] if most > 1 else [1]
        own = _kernel_space(self, device, problem.sizeless)
        return own.with_parameter("split_k", range(MOST_SPLIT_K + 1), searched)

    def starts(self, device: Device, problem: Problem) -> Sequence[Config]:
        split_k = AS_FILLS if evaluate(_starts_split(device), problem.sizes) else 1
        return [{**start, "split_k": split_k} for start in self.kernel_starts(device, problem)]

    def defaults(self, device: Device, problem: Problem) -> Iterator[tuple[Condition, Config]]:
        splits = either(_starts_split(device))
        for start in self.kernel_starts(device, problem):
            suits = self.is_default(device, problem, start)
            for is_split, when in splits:
                yield all_of([when, suits]), {**start, "split_k": AS_FILLS if is_split else 1}

    def rough_cost(self, device: Device, problem: Problem, config: Config) -> float:
        if device.is_cpu:
            return super().rough_cost(device, problem, config)
        grain, sizes = self.grain(device, problem, config), problem.sizes
        parts = max(evaluate(self.partials(device, problem, config).parts, sizes), 1)
        groups = evaluate(tile_count(grain.block_m, grain.block_n) * BATCH, sizes) * parts
        steps = -(-groups // device.compute_units) * sizes["k"] / parts
        return float(steps * sum(self._step_costs(problem, grain)) + min(parts, 2) * _JOIN_COST)

    def plan(self, device: Device, problem: Problem, config: Config) -> Plan:
        own = {name: value for name, value in config.items() if name != "split_k"}
        whole = self.kernel_plan(device, problem, own, Output(problem))
        if config["split_k"] == 1:
            return whole
        partials = self.partials(device, problem, config)
        parted, splits = self.kernel_plan(device, problem, own, partials), partials.parts >= 2
        launches = _only(whole.launches, ~splits)
        launches += _only([*parted.launches, partials.join()], splits)
        unsplit = {one.name: one.size for one in whole.scratch}
        scratch = [
            Scratch(one.name, splits * one.size + ~splits * unsplit.get(one.name, 0))
            for one in (*parted.scratch, partials.scratch)
        ]
        return Plan(tuple(launches), tuple(scratch))

    def partials(self, device: Device, problem: Problem, config: Config) -> Partials:
        grain = self.grain(device, problem, config)
        wanted: Integer = int(config["split_k"])
        if wanted == AS_FILLS:
            units = device.compute_units
            tiles = minimum(maximum(tile_count(grain.block_m, grain.block_n) * BATCH, 1), 1 << 20)
            join_steps = _JOIN_COST // max(self._step_costs(problem, grain))
            shortest = max(_SHORTEST_PART, 2 * grain.block_k, join_steps)
            # What the idle units would take over must be more than the second launch costs.
            pays = K * round_up(tiles, units) * 8 >= K * tiles * 7 + join_steps * 9 * units
            wanted = minimum(units * grain.resident // tiles, K // shortest) * pays
        return Partials(device, problem, wanted, grain.block_k)

    def _step_costs(self, problem: Problem, grain: Grain) -> tuple[int, int]:
        """Of a group's products, and of its reads, for one step of k."""
        element = element_of(problem)
        products = grain.block_m * grain.block_n * element.parts**2
        reads = (grain.block_m + grain.block_n) * element.size * _BYTE_COST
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
