"""The XY routine y += alpha x for a batch of vectors, each with its own offsets and alpha."""

from collections.abc import Sequence
from types import MappingProxyType
from typing import Any

from clgemm_tuner.model.case import Case
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Condition, Expression, ceil_div, minimum
from clgemm_tuner.model.interface import Intent, Interface, OperandSpec, Size
from clgemm_tuner.model.plan import Kernel, Launch, Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from ..common.arguments import BATCH, N, ints, longs, operand_arguments
from ..common.case import Arrays
from ..common.device_limits import group_size, powers_of_two, stream_elements
from ..common.scalar_arrays import offsets_of_a_batch, scalars_of_a_batch
from ..common.scattered_batch import ScatteredCase, scaled
from .vector import Chunked, Interleaved, VectorRoutine, VectorVariant

_MAX_GROUPS_ACROSS = (1 << 16) - 1  # along an NDRange's second dimension
_GROUPS_FOR_A_CORE = 16
# Each is n, the batch and the layout.
_SPOT_CHECKS: tuple[tuple[int, int, dict[str, int]], ...] = (
    (140_003, 2, {"offset": 3, "gap": 1}),
    (1061, 4, {"offset": 1, "gap": 2}),
    (517, 5, {"step": -2}),
    (3, 70_001, {}),
    (67, 7, {"offset": 5, "step": 3}),
    (1, 1, {}),
)


class AxpyBatchedCase(ScatteredCase):
    @staticmethod
    def declare(problem: Problem) -> Interface:
        return Interface(
            OperandSpec("x", (N,)),
            *map(offsets_of_a_batch, "xy"),
            scalars_of_a_batch("alphas"),
            OperandSpec("y", (N,), Intent.INOUT),
        )

    def results(self, arrays: Arrays) -> Arrays:
        x, y = (self.items(arrays, name) for name in "xy")
        return self.in_place("y", y + scaled(arrays["alphas"], x))


class _BatchedKernel(VectorVariant):
    def groups_across(self, device: Device) -> Expression:
        """Return how many work-groups take the vectors in turn."""
        most = device.compute_units * _GROUPS_FOR_A_CORE if device.is_cpu else _MAX_GROUPS_ACROSS
        return minimum(BATCH, most)

    def plan_for(self, device: Device, problem: Problem, config: Config) -> Plan:
        specs = AxpyBatchedCase.declare(problem).operands.values()
        arguments = (*longs(N), *ints(BATCH), *operand_arguments(specs))
        launches = []
        for names, groups, when in self.kernel_forms(device, problem, {"width": 1, **config}, "xy"):
            # Only the device knows the offsets, so no vector is sure to be aligned.
            source = render("xy/axpy_batched.mako", **names | {"aligned": False})
            extents, group = (groups * names["group"], self.groups_across(device)), names["group"]
            launches.append(
                Launch(Kernel("axpy_batched", source), extents, (group, 1), arguments, when)
            )
        return Plan(tuple(launches))


class InterleavedAxpyBatched(Interleaved, _BatchedKernel):
    """It loads single elements, since a GPU's vectors must be aligned."""

    def space(self, device: Device, problem: Problem) -> Space:
        groups = powers_of_two(group_size(device, 32), group_size(device, 512))
        return Space({"work": (1, 2, 4, 8), "group": groups}, {})

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        return [{"work": 4, "group": group_size(device, most)} for most in (256, 32)]

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        is_for_short_vectors = start == self.starting_configs(device, problem)[-1]
        return ((N >= 1024) | is_for_short_vectors) & self.suits(device, problem)

    def groups(self, device: Device, config: Config, tile: int) -> Expression:
        return minimum(ceil_div(N, tile), 1 << 12)


class ChunkedAxpyBatched(Chunked, _BatchedKernel):
    pass


class AxpyBatched(VectorRoutine):
    name = "xaxpybatched"
    summary = "y += alpha x for a batch, with offsets and an alpha for each pair of vectors"
    sizes = (
        Size("n", 4096, "elements in each vector", maximum=1 << 40),
        Size("batch", 1, "pairs of vectors in one call"),
    )
    case_type = AxpyBatchedCase
    implied_options = MappingProxyType({"a_type": "", "c_type": ""})

    def spot_checks(self, problem: Problem) -> Sequence[Case]:
        return [self.spot_check(problem, sizes, {}, **layout) for *sizes, layout in _SPOT_CHECKS]

    def elements_moved(self, problem: Problem) -> int:
        return 3 * problem.sizes["n"] * problem.sizes["batch"]

    def bringup_problems(self, device: Device, precision: int) -> list[dict[str, Any]]:
        return [{"n": 4096, "batch": max(stream_elements(device, precision) // 4096 // 4, 1)}]


ROUTINES = (AxpyBatched(InterleavedAxpyBatched(), ChunkedAxpyBatched()),)
