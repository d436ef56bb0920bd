"""The AB routines: B = alpha A or B = alpha Aᵀ, where B may be padded with zeros."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from clgemm_tuner.model.call_terms import CallTerms, given
from clgemm_tuner.model.case import Case
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Condition, Expression, ceil_div, minimum
from clgemm_tuner.model.interface import Intent, Interface, OperandSpec
from clgemm_tuner.model.plan import Kernel, Launch, Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Variant
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from ..common.arguments import (
    BATCH,
    Arguments,
    M,
    N,
    element_of,
    input_operand,
    ints,
    layout_value,
    operand,
    scalars,
)
from ..common.case import Arrays, BlasCase
from ..common.device_limits import (
    group_size,
    group_sizes,
    native_width,
    vector_forms,
    widths,
    with_working_prefetch,
)
from ..common.matrix import (
    MatrixRoutine,
    MatrixVariant,
    Strips,
    Tiles,
    matrix_sizes,
)

_MAX_BYTES_IN_FLIGHT = 128  # for one work-item


def _arguments(problem: Problem) -> Arguments:
    """Return the arguments that `kernels/ab/shared.mako` declares."""
    sizes = ints(M, N, Expression("inside_m"), Expression("inside_n"))
    kinds = ("inc", "ld", "stride")
    return (*sizes, *scalars(problem, "alpha"), *input_operand("a", *kinds), *operand("b", *kinds))


class _CopyKernel(MatrixVariant):
    def plan_for(self, device: Device, problem: Problem, config: Config) -> Plan:
        launches, arguments = [], _arguments(problem)
        for names, groups, items, when in self.kernel_forms(device, problem, config, "ab"):
            kernel = Kernel("copy_matrix", render("ab/copy.mako", **names))
            launches.append(Launch(kernel, (groups * items, BATCH), (items, 1), arguments, when))
        return Plan(tuple(launches))


class TilesCopy(Tiles, _CopyKernel):
    pass


class StripsCopy(Strips, _CopyKernel):
    pass


def _transposing_forms(
    device: Device, problem: Problem, config: Config
) -> Iterator[tuple[dict[str, Any], Expression]]:
    steps = [layout_value(name, "inc") for name in "ab"]
    starts = [layout_value(name, kind) for name in "ab" for kind in ("offset", "ld", "stride")]
    for form, when in vector_forms(device, int(config["width"]), steps, starts):
        yield {**config, **form, "element": element_of(problem)}, when


class TiledTranspose(Variant):
    """For GPUs: transposes a tile in local memory."""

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
                "pad": (0, 1),  # avoids bank conflicts
                "band": (1, 8, 64),
            },
            {
                "the work-group takes whole lines of the tile": lambda block, group, width: (
                    block <= group <= block * block // width and width <= block
                ),
                "a work-item's share fits its registers": lambda block, group: (
                    block * block * size <= group * _MAX_BYTES_IN_FLIGHT
                ),
                "the tile fits local memory": lambda block, pad: (
                    block * (block + pad) * size < device.local_bytes
                ),
            },
        )

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        group, width = group_size(device, 256), native_width(device, problem)
        blocks = [min(block, group) for block in (64, 32, 16)]
        return [
            {"width": min(width, block * block // group), "group": group, "block": block}
            | {"pad": 1, "band": 8}
            for block in blocks
        ]

    def plan_for(self, device: Device, problem: Problem, config: Config) -> Plan:
        block, items, launches = int(config["block"]), int(config["group"]), []
        extents = (ceil_div(M, block) * ceil_div(N, block) * items, BATCH)
        for names, when in _transposing_forms(device, problem, config):
            kernel = Kernel("transpose_tiled", render("ab/transpose_tiled.mako", **names))
            launches.append(Launch(kernel, extents, (items, 1), _arguments(problem), when))
        return Plan(tuple(launches))


class BlockedTranspose(Variant):
    """For CPUs: transposes small squares in registers."""

    name = "blocked"

    def suits(self, device: Device, problem: Problem) -> bool:
        return device.is_cpu

    def space(self, device: Device, problem: Problem) -> Space:
        parameters = {
            "width": widths(device, problem, 3),
            "prefetch": (0, 1),
            "block_m": (16, 64, 256, 1024),  # a work-group's block of B
            "block_n": (16, 64, 256, 1024),
        }
        worth_a_group = {
            "a block has at least 4096 elements": lambda block_m, block_n: block_m * block_n >= 4096
        }
        space = Space(parameters, worth_a_group)
        return with_working_prefetch(device, space)

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        return [
            {"width": width, "prefetch": 1, "block_m": 256, "block_n": 256}
            for width in reversed(widths(device, problem, 3))
        ]

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        """Choose the widest squares that fit the matrix. A GPU gets here only if no tile fits."""
        is_narrowest = start["width"] == widths(device, problem, 3)[0]
        return (minimum(M, N) >= int(start["width"])) | is_narrowest

    def plan_for(self, device: Device, problem: Problem, config: Config) -> Plan:
        block_m, block_n, launches = int(config["block_m"]), int(config["block_n"]), []
        extents = (ceil_div(M, block_m) * ceil_div(N, block_n), BATCH)
        arguments = (*_arguments(problem), *ints(block_m, block_n))
        for names, when in _transposing_forms(device, problem, config):
            kernel = Kernel("transpose_blocked", render("ab/transpose_blocked.mako", **names))
            launches.append(Launch(kernel, extents, (1, 1), arguments, when))
        return Plan(tuple(launches))


_PADDED_MULTIPLE = 32
_Shape = tuple[Expression, Expression]


def _pads(routine: str) -> bool:
    return routine.startswith("pad")


def _transposes(routine: str) -> bool:
    return routine.endswith("transpose")


def _output_shape(routine: str) -> _Shape:
    """Return the shape of B when A is m by n."""
    rows, columns = (N, M) if _transposes(routine) else (M, N)
    if _pads(routine):
        rows, columns = ((x // _PADDED_MULTIPLE + 1) * _PADDED_MULTIPLE for x in (rows, columns))
    return rows, columns


def _interface(routine: str, a: _Shape, b: _Shape) -> Interface:
    """Return the operands, and the kernels' sizes: B's shape, and the part that comes from A."""
    rows, columns = a[::-1] if _transposes(routine) else a
    inside = {"inside_m": minimum(b[0], rows), "inside_n": minimum(b[1], columns)}
    return Interface(
        OperandSpec("a", a, conjugable=True),
        OperandSpec("b", b, Intent.OUT),
        scalars=("alpha",),
        kernel_sizes={**inside, "m": b[0], "n": b[1], "batch": 1},
        zeroed_without_alpha="inside_m",
    )


@dataclass(frozen=True)
class MoveCase(BlasCase):
    back: bool = False  # A is the padded matrix, and B is m by n

    @staticmethod
    def declare(problem: Problem) -> Interface:
        return _interface(problem.routine, (M, N), _output_shape(problem.routine))

    @property
    def interface(self) -> Interface:
        routine = self.problem.routine
        return (
            _interface(routine, _output_shape(routine), (M, N)) if self.back else super().interface
        )

    def results(self, arrays: Arrays) -> Arrays:
        source = arrays["a"].T if _transposes(self.problem.routine) else arrays["a"]
        result = np.zeros_like(arrays["b"])
        inside = np.s_[: self.values["inside_m"], : self.values["inside_n"]]
        result[inside] = self.alpha * source[inside]
        return {"b": result}


class Move(MatrixRoutine):
    """Any of the four routines. Its name says whether it pads and whether it transposes."""

    sizes = matrix_sizes(1024)
    case_type = MoveCase

    def __init__(self, name: str, summary: str) -> None:
        self.name, self.summary = name, summary
        if _transposes(name):
            super().__init__(TiledTranspose(), BlockedTranspose())
        else:
            super().__init__(TilesCopy(), StripsCopy())

    def elements_moved(self, problem: Problem) -> int:
        """Return the elements of A twice. The padding is not counted."""
        return 2 * problem.sizes["m"] * problem.sizes["n"]

    def cases(self, problem: Problem, **scalars: Any) -> Sequence[BlasCase]:
        cases = super().cases(problem, **scalars)
        return [*cases, MoveCase(problem, back=True, **scalars)] if _pads(self.name) else cases

    def call_terms(self, problem: Problem) -> CallTerms:
        """Return the terms of a call, in which the caller may choose the shape of a padded B."""
        m, n = _output_shape(self.name)
        if _pads(self.name):
            m, n = given("b_rows", m), given("b_columns", n)
        in_range = tuple((size >= 1) & (size <= (1 << 30) + _PADDED_MULTIPLE) for size in (m, n))
        return CallTerms.of(_interface(self.name, (M, N), (m, n))) | CallTerms({}, in_range)

    def spot_checks(self, problem: Problem) -> Sequence[Case]:
        directions = (False, True) if _pads(self.name) else (False,)
        return [
            x for back in directions for x in self.checks_of_each_layout(problem, {}, back=back)
        ]


ROUTINES = (
    Move("copy", "copying a matrix (blas.omatcopy)"),
    Move("pad", "copying a matrix into a larger one with zeros, and back"),
    Move("transpose", "transposing a matrix"),
    Move("padtranspose", "transposing a matrix into a larger one with zeros, and back"),
)
