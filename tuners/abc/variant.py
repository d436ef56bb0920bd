"""The base class of the GEMM variants. It adds split-K and stream-K, which `split_k` selects."""

import functools
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from clgemm_tuner.model.cost import Cost, Term
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import (
    Condition,
    Expression,
    Integer,
    all_of,
    evaluate,
    maximum,
    minimum,
    round_up,
)
from clgemm_tuner.model.plan import Plan, Scratch
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Variant
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.trial import Candidate, Config
from clgemm_tuner.model.workload import MOST_SPLIT_K

from ..common.arguments import BATCH, K, element_of
from ..common.gpu_families import FAMILY_DEVICES, FAMILY_FEATURES, as_modelled
from ..common.intel_registers import SUB_GROUP
from ..common.long_sums import ADDITIONS, parts_needed
from .conditions import TRIANGLE, has_moduli, is_small
from .costs import call_terms
from .output import Output, Partials, Streams
from .tile import TileShape

AUTOMATIC_SPLIT = 0  # the `split_k` that chooses as many parts as fill the device
STREAM_K = -1  # the one that spreads the last wave of tiles evenly
_SEARCHED = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 64, 128, 256)
_SHORTEST_PART = 128
_LONGEST_PART = 1 << 15  # even if C is so large that its parts take much memory
# For the automatic split, in multiply-adds of one compute unit. It cannot ask the cost model,
# since a stored entry must launch the same parts whatever the calibration.
_BYTE_COST, _FINISH_COST, _TENSOR_CORE_GAIN = 2, 900_000, 16


class GemmVariant(Variant):
    is_for_cpus, is_for_gpus = False, True
    splits_by_default = True  # an untuned call may split k, which its terms account for
    is_last_resort = False  # it fits every device
    can_stream = False  # its template uses `abc/stream_k.mako`
    triangles = ""  # the matrices, of a, b and c, in which it can skip what a triangle leaves out

    @abstractmethod
    def kernel_space(self, device: Device, problem: Problem) -> Space:
        """Return the space, without `split_k`."""

    @abstractmethod
    def kernel_starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        """Return the starting configurations, without `split_k`."""

    @abstractmethod
    def kernel_plan(self, device: Device, problem: Problem, config: Config, output: Output) -> Plan:
        """Return the kernel's plan. Unless it has another use, dimension 3 is `output.parts`."""

    def kernel_terms(
        self, device: Device, problem: Problem, config: Config, output: Output
    ) -> Iterable[Term]:
        """Return the terms of its cost, other than those of `costs.call_terms`.

        Only a variant that is a default on CPUs or on GPUs needs them.
        """
        raise NotImplementedError

    @abstractmethod
    def tile_shape(self, device: Device, problem: Problem, config: Config) -> TileShape:
        """Return the tile of a work-group."""

    def kernel_applies(self, device: Device, problem: Problem) -> Condition:
        """Return the condition under which it computes a call correctly."""
        return True

    def applies_to(self, device: Device, problem: Problem) -> Condition:
        return _kernel_applies(self, device, problem.sizeless)

    def space(self, device: Device, problem: Problem) -> Space:
        most = evaluate(_most_parts(device), problem.sizes) if problem.sizes else 1
        searched = [AUTOMATIC_SPLIT, *(x for x in _SEARCHED if x <= most)] if most > 1 else [1]
        own = _kernel_space(self, device, problem.sizeless)
        valid = range(STREAM_K if self.can_stream else 0, MOST_SPLIT_K + 1)
        return own.with_parameter("split_k", valid, [STREAM_K] * self.can_stream + searched)

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        if has_moduli(problem):
            return []
        is_split = not device.is_cpu and evaluate(_most_parts(device), problem.sizes) >= 2
        split = {"split_k": AUTOMATIC_SPLIT if is_split else 1}
        return [{**start, **split} for start in self.kernel_starting_configs(device, problem)]

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        return True

    def defaults(self, device: Device, problem: Problem) -> Iterator[tuple[Condition, Config]]:
        """Yield each starting configuration whole, and in each way that would divide k."""
        is_for_it = self._is_for(device) and not self.missing_feature(device, problem)
        if not is_for_it or self.applies_to(device, problem) is False:
            return
        if self._as_planned(problem) != problem and not self.is_last_resort:
            return
        modelled = as_modelled(device)
        divides_k = problem.options.get(TRIANGLE, "c") == "c"
        for own in self.kernel_starting_configs(device, problem):
            start = {**own, "split_k": 1}
            if (is_default := self.is_default(device, problem, start)) is False:
                continue
            is_whole: Condition = is_default
            if self.splits_by_default and divides_k:
                # A k that is too long for one sum is split anyway, and only this cost shows that.
                split = {**own, "split_k": AUTOMATIC_SPLIT}
                parts, fewest = (self.partials(modelled, problem, x).parts for x in (split, start))
                is_whole = all_of([is_default, fewest <= 1])
                yield all_of([is_default, parts >= 2]), split
            yield is_whole, start
            if self.can_stream and divides_k:
                streams = Streams(device, problem, self.tile_shape(device, problem, start))
                yield all_of([is_whole, streams.is_of_use]), {**own, "split_k": STREAM_K}

    def cost(self, device: Device, problem: Problem, config: Config) -> Cost | None:
        if not self._is_for(device):  # if it has won there, the driver is not typical
            return None
        problem, modelled = self._as_planned(problem), as_modelled(device)
        own, output = _without_split(config), Output(problem)
        if config["split_k"] == STREAM_K:
            output = Streams(device, problem, self.tile_shape(device, problem, config))
        elif config["split_k"] != 1:
            output = self.partials(device, problem, config)
        terms = (
            *call_terms(modelled, problem, output),
            *self.kernel_terms(modelled, problem, own, output),
        )
        return Cost(Candidate.of(self.name, own), terms)

    def plan_for(self, device: Device, problem: Problem, config: Config) -> Plan:
        own, problem = _without_split(config), self._as_planned(problem)
        plan = self.kernel_plan(device, problem, own, Output(problem))
        if config["split_k"] == STREAM_K:
            streams = Streams(device, problem, self.tile_shape(device, problem, config))
            streamed = self.kernel_plan(device, problem, own, streams)
            streamed = Plan(streamed.launches, (*streamed.scratch, *streams.scratch))
            plan = _either(streams.is_of_use, streamed, plan)
        if config["split_k"] in (1, STREAM_K) and element_of(problem).c_name != "float":
            return plan
        partials = self.partials(device, problem, config)
        split = self.kernel_plan(device, problem, own, partials)
        launches = (*split.launches, partials.finish_launch())
        return _either(
            partials.parts >= 2, Plan(launches, (*split.scratch, partials.scratch)), plan
        )

    def partials(self, device: Device, problem: Problem, config: Config) -> Partials:
        """Return the parts that `split_k` asks for, or more if k is too long for one sum."""
        tile, element = self.tile_shape(device, problem, config), element_of(problem)
        wanted: Integer = 1 if config["split_k"] == STREAM_K else int(config["split_k"])
        if wanted == AUTOMATIC_SPLIT:
            # An entry for an Intel GPU that has no `sub_group` keeps the parts that were timed.
            filled = as_modelled(device) if SUB_GROUP in config else device
            wanted = self._parts_that_fill(filled, problem, tile)
        # A narrow result has fewer digits to lose.
        length = ADDITIONS * max(tile.presummed_terms, 4 if element.is_narrowed else 1)
        # A multiple of the tuned split fills the device just as evenly.
        wanted = round_up(parts_needed(element, K, length), maximum(wanted, 1))
        required = parts_needed(element, K, max(length, _LONGEST_PART))
        return Partials(device, problem, wanted, required, tile.block_k)

    def _as_planned(self, problem: Problem) -> Problem:
        can_skip = str(problem.options.get(TRIANGLE, "")) in self.triangles
        return problem if can_skip else problem.without_options(TRIANGLE)

    def _is_for(self, device: Device) -> bool:
        return self.is_for_cpus if device.is_cpu else self.is_for_gpus

    def _parts_that_fill(self, device: Device, problem: Problem, tile: TileShape) -> Expression:
        """Return 0 unless the idle compute units would save more than the second launch costs."""
        element, units = element_of(problem), device.compute_units
        products = tile.block_m * tile.block_n * element.parts**2
        products //= _TENSOR_CORE_GAIN if self.uses_tensor_cores else 1
        reads = (tile.block_m + tile.block_n) * element.size * _BYTE_COST
        finish_steps = _FINISH_COST // max(products, reads)
        tiles = minimum(
            maximum(Output(self._as_planned(problem)).tile_count(*tile.blocks) * BATCH, 1), 1 << 20
        )
        shortest = max(_SHORTEST_PART, 2 * tile.block_k, finish_steps // 4)
        pays = K * round_up(tiles, units) * 8 >= K * tiles * 7 + finish_steps * 9 * units
        return minimum(units * tile.resident // tiles, K // shortest) * pays


class PortableGemmVariant(GemmVariant):
    """A variant for any GPU, in which a work-item computes `item_m` by `item_n` results.

    It has defaults for each family of GPU.
    """

    optional_features: Sequence[str] = FAMILY_FEATURES
    family_devices = FAMILY_DEVICES

    def held_bytes(self, problem: Problem, config: Config) -> int:
        return int(config["item_m"]) * int(config["item_n"]) * element_of(problem).computed_size


@functools.lru_cache(maxsize=256)
def _kernel_space(variant: GemmVariant, device: Device, sizeless: Problem) -> Space:
    return variant.kernel_space(device, sizeless)


@functools.lru_cache(maxsize=1024)
def _kernel_applies(variant: GemmVariant, device: Device, sizeless: Problem) -> Condition:
    return not has_moduli(sizeless) and variant.kernel_applies(device, sizeless)


def _without_split(config: Config) -> Config:
    return {name: value for name, value in config.items() if name != "split_k"}


def _most_parts(device: Device) -> Expression:
    return K // _SHORTEST_PART * is_small(device)


def _either(condition: Expression, first: Plan, second: Plan) -> Plan:
    """Return the plan that is `first` where the condition holds, and otherwise `second`."""
    launches, sizes = [], dict[str, Integer]()
    for plan, when in ((second, ~condition), (first, condition)):
        launches += [replace(one, when=when & one.when) for one in plan.launches]
        for one in plan.scratch:
            sizes[one.name] = when * one.size + sizes.get(one.name, 0)
    return Plan(tuple(launches), tuple(Scratch(*one) for one in sizes.items()))
