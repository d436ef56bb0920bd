"""Gives any GEMM formulation split-K: the parameter `split_k`, and the launches for it."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Expression, Integer, maximum, minimum
from clgemm_tuner.model.plan import Launch, Plan, Scratch
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Variant
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.trial import Config
from clgemm_tuner.model.workload import MOST_SPLIT_K

from .blas_call import BATCH, K
from .gemm_call import leaves_units_idle, tile_count
from .gemm_output import Output, Partials

AS_FILLS = 0  # the `split_k` that follows the call: as many parts as fill the device
_SEARCHED = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256)
_SHORTEST_PART = 128
_BUSY_ITEMS = 256  # of a GPU's compute unit, when each has many sums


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
        """Those that have no `split_k` do not split."""

    @abstractmethod
    def kernel_plan(self, device: Device, problem: Problem, config: Config, output: Output) -> Plan:
        """The launch's third dimension, if it has no other use for it, is `output.parts`."""

    @abstractmethod
    def grain(self, device: Device, problem: Problem, config: Config) -> Grain: ...

    def space(self, device: Device, problem: Problem) -> Space:
        most = problem.sizes["k"] // _SHORTEST_PART if leaves_units_idle(device, problem) else 1
        searched = [AS_FILLS, *(x for x in _SEARCHED if x <= most)] if most > 1 else [1]
        own = self.kernel_space(device, problem)
        return own.with_parameter("split_k", range(MOST_SPLIT_K + 1), searched)

    def starts(self, device: Device, problem: Problem) -> Sequence[Config]:
        return [{"split_k": 1, **start} for start in self.kernel_starts(device, problem)]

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
            tiles = maximum(tile_count(grain.block_m, grain.block_n) * BATCH, 1)
            shortest = max(_SHORTEST_PART, 2 * grain.block_k)
            wanted = minimum(device.compute_units * grain.resident // tiles, K // shortest)
        return Partials(device, problem, wanted, grain.block_k)


def _only(launches: Iterable[Launch], condition: Expression) -> list[Launch]:
    return [replace(one, when=condition & one.when) for one in launches]
