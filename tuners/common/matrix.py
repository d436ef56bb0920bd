"""The base classes of the routines that pass once over a matrix, and of their variants.

The variants use the loop in `kernels/common/matrix_loop.mako`.
"""

import itertools
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

from clgemm_tuner.model.case import Case
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Condition, Expression, ceil_div
from clgemm_tuner.model.interface import Size
from clgemm_tuner.model.problem import Options, Problem
from clgemm_tuner.model.routine import Variant
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.trial import Config

from .arguments import M, N, element_of, layout_value
from .device_limits import (
    group_size,
    group_sizes,
    native_width,
    stream_elements,
    vector_forms,
    widths,
    with_working_prefetch,
)
from .routine import BlasRoutine

_SPOT_CHECKS: tuple[tuple[tuple[int, int], dict[str, int]], ...] = (
    ((4229, 263), {"offset": 3, "gap": 2}),  # odd, and larger than most tiles
    ((333, 1061), {"offset": 16, "gap": 3}),  # odd, but each column starts at a whole vector
    ((264, 136), {"offset": 8, "gap": 8, "step": -2}),  # in whole vectors
    ((70_000, 3), {}),
    ((3, 70_001), {"offset": 1, "step": 3}),
    ((131, 77), {"inc": -2}),
    ((1, 1), {}),
)


def matrix_sizes(default: int) -> tuple[Size, Size]:
    return Size("m", default, "rows of A"), Size("n", default, "columns of A")


class MatrixRoutine(BlasRoutine):
    """A routine that passes once over a matrix of m by n elements."""

    sizes = matrix_sizes(2048)

    def spot_checks(self, problem: Problem) -> Sequence[Case]:
        """Return the checks for each transpose, and with and without beta if there is one."""
        return [
            case
            for letters in itertools.product("NT", repeat=len(self.transposes))
            for beta in self.spot_check_betas
            for case in self.checks_of_each_layout(
                problem, dict(zip(self.transposes, letters, strict=True)), beta=beta
            )
        ]

    def checks_of_each_layout(
        self, problem: Problem, options: Options, **fields: Any
    ) -> list[Case]:
        """Return cases with irregular sizes and strides, which conjugate each input in turn."""
        operands = self.interface(options).operands.values()
        names = itertools.cycle([*(one.name for one in operands if one.conjugable), ""])
        return [
            self.spot_check(problem, sizes, options, conjugated=name, **layout, **fields)
            for (sizes, layout), name in zip(_SPOT_CHECKS, names, strict=False)
        ]

    def bringup_problems(self, device: Device, precision: int) -> list[dict[str, Any]]:
        """Return a matrix that is too large for the caches, and square or twice as high as wide."""
        elements = stream_elements(device, precision)
        n = 1 << (elements.bit_length() - 1) // 2
        return [{"m": elements // n, "n": n}]


_MAX_IN_FLIGHT = 8  # vectors that a work-item loads at once
_STRIP_BYTES = 64 << 10  # of each column


class MatrixVariant(Variant):
    @abstractmethod
    def settings(self, problem: Problem, config: Config, form: dict[str, Any]) -> dict[str, Any]:
        """Return the template's settings for one form of the kernel."""

    def kernel_forms(
        self, device: Device, problem: Problem, config: Config, matrices: str
    ) -> Iterator[tuple[dict[str, Any], Expression, int, Expression]]:
        """Yield each form's template names, work-group count, work-group size and condition."""
        steps = [layout_value(name, "inc") for name in matrices]
        starts = [
            layout_value(name, kind) for name in matrices for kind in ("offset", "ld", "stride")
        ]
        for form, when in vector_forms(device, int(config["width"]), steps, starts):
            names = {"element": element_of(problem), **self.settings(problem, config, form), **form}
            down = names["rounds"] * names["item_m"] * names["group_m"] * names["width"]
            groups = ceil_div(M, down) * ceil_div(N, names["item_n"] * names["group_n"])
            yield names, groups, names["group_m"] * names["group_n"], when


class Tiles(MatrixVariant):
    """For GPUs: adjacent work-items process adjacent vectors of a tile."""

    name = "tiles"

    def suits(self, device: Device, problem: Problem) -> bool:
        return not device.is_cpu

    def space(self, device: Device, problem: Problem) -> Space:
        return Space(
            {
                "width": widths(device, problem, 2),
                "group": group_sizes(device, 512),
                "group_m": (1, 8, 32, 128, 512),  # the work-items along a column
                "item_m": (1, 2),
                "item_n": (1, 2, 4),
            },
            {
                "group_m is at most the work-group size": lambda group, group_m: group_m <= group,
                "item_m exceeds 1 only in a tall tile": lambda item_m, group_m: (
                    item_m == 1 or group_m >= 32
                ),
            },
        )

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        usual = {"width": native_width(device, problem), "group": group_size(device, 256)}
        return [usual | {"group_m": down, "item_m": 1, "item_n": 2} for down in (128, 32, 8, 1)]

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        tile_is_busy = (int(start["group_m"]) - 1) * int(start["width"]) // 2 <= M
        return tile_is_busy & self.suits(device, problem)

    def settings(self, problem: Problem, config: Config, form: dict[str, Any]) -> dict[str, Any]:
        group_m, item_m, item_n = (int(config[x]) for x in ("group_m", "item_m", "item_n"))
        if form["strided"]:  # keep as many bytes in flight as with vectors
            item_m = min(item_m * int(config["width"]), _MAX_IN_FLIGHT // item_n)
        group_n = int(config["group"]) // group_m
        shape = {"group_m": group_m, "group_n": group_n, "item_m": item_m, "item_n": item_n}
        return shape | {"rounds": 1, "prefetch": 0}


class Strips(MatrixVariant):
    """For CPUs: a work-group is one work-item, which streams down a few columns at once."""

    name = "strips"

    def suits(self, device: Device, problem: Problem) -> bool:
        return device.is_cpu

    def space(self, device: Device, problem: Problem) -> Space:
        space = Space(
            {
                "width": widths(device, problem, 2),
                "item_m": (1, 2, 4),
                "item_n": (1, 2, 4, 8),
                "prefetch": (0, 512, 2048),  # bytes ahead
            },
            {"the vectors fit the registers": lambda item_m, item_n: 2 <= item_m * item_n <= 8},
        )
        return with_working_prefetch(device, space)

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        narrow, wide = widths(device, problem, 2)[0], native_width(device, problem)
        return [
            {"width": wide, "item_m": 1, "item_n": 4, "prefetch": 512},
            {"width": narrow, "item_m": 1, "item_n": 8, "prefetch": 0},
        ]

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        is_for_short_columns = start == self.starting_configs(device, problem)[-1]
        return ((4 * int(start["width"]) <= M) | is_for_short_columns) & device.is_cpu

    def settings(self, problem: Problem, config: Config, form: dict[str, Any]) -> dict[str, Any]:
        rounds = _STRIP_BYTES // element_of(problem).size // form["width"] // int(config["item_m"])
        return {**config, "group_m": 1, "group_n": 1, "rounds": rounds}
