"""The two ways to share a matrix's elements out, as in `kernels/matrix_walk.mako`."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Condition, Expression, ceil_div
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Variant
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.trial import Config

from .blas_call import M, N, element_of, place
from .device_fit import forms, group_size, group_sizes, native_width, widths

_MOST_IN_FLIGHT = 8  # vectors that an item takes at once
_STRIP_BYTES = 64 << 10  # of each column


class MatrixWalk(Variant):
    @abstractmethod
    def settings(self, problem: Problem, config: Config, form: dict[str, Any]) -> dict[str, Any]:
        """The template's."""

    def walks(
        self, device: Device, problem: Problem, config: Config, matrices: str
    ) -> Iterator[tuple[dict[str, Any], Expression, int, Expression]]:
        """For each form of the kernel: the template's names, groups, items, and when it runs."""
        steps = [place(name, "inc") for name in matrices]
        starts = [place(name, kind) for name in matrices for kind in ("offset", "ld", "stride")]
        for form, when in forms(device, int(config["width"]), steps, starts):
            names = {"element": element_of(problem), **self.settings(problem, config, form), **form}
            down = names["rounds"] * names["item_m"] * names["group_m"] * names["width"]
            groups = ceil_div(M, down) * ceil_div(N, names["item_n"] * names["group_n"])
            yield names, groups, names["group_m"] * names["group_n"], when


class Tiles(MatrixWalk):
    """For GPUs: neighbouring items take neighbouring vectors of a tile."""

    name = "tiles"

    def suits(self, device: Device, problem: Problem) -> bool:
        return not device.is_cpu

    def space(self, device: Device, problem: Problem) -> Space:
        return Space(
            {
                "width": widths(device, problem, 2),
                "group": group_sizes(device, 512),
                "group_m": (1, 8, 32, 128, 512),  # of its items, those that lie down a column
                "item_m": (1, 2),
                "item_n": (1, 2, 4),
            },
            {
                "a column's items are in the group": lambda group, group_m: group_m <= group,
                "only a tall tile has several vectors down": lambda item_m, group_m: (
                    item_m == 1 or group_m >= 32
                ),
            },
        )

    def starts(self, device: Device, problem: Problem) -> Sequence[Config]:
        usual = {"width": native_width(device, problem), "group": group_size(device, 256)}
        return [usual | {"group_m": down, "item_m": 1, "item_n": 2} for down in (128, 32, 8, 1)]

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        tile_is_busy = (int(start["group_m"]) - 1) * int(start["width"]) // 2 <= M
        return tile_is_busy & self.suits(device, problem)

    def settings(self, problem: Problem, config: Config, form: dict[str, Any]) -> dict[str, Any]:
        group_m, item_m, item_n = (int(config[x]) for x in ("group_m", "item_m", "item_n"))
        if form["strided"]:  # as many bytes in flight as with vectors
            item_m = min(item_m * int(config["width"]), _MOST_IN_FLIGHT // item_n)
        group_n = int(config["group"]) // group_m
        shape = {"group_m": group_m, "group_n": group_n, "item_m": item_m, "item_n": item_n}
        return shape | {"rounds": 1, "prefetch": 0}


class Strips(MatrixWalk):
    """For CPUs: a group is one item, which streams down a few columns side by side."""

    name = "strips"

    def suits(self, device: Device, problem: Problem) -> bool:
        return device.is_cpu

    def space(self, device: Device, problem: Problem) -> Space:
        return Space(
            {
                "width": widths(device, problem, 2),
                "item_m": (1, 2, 4),
                "item_n": (1, 2, 4, 8),
                "prefetch": (0, 512, 2048),  # bytes ahead
            },
            {"the vectors fit the registers": lambda item_m, item_n: 2 <= item_m * item_n <= 8},
        )

    def starts(self, device: Device, problem: Problem) -> Sequence[Config]:
        narrow, wide = widths(device, problem, 2)[0], native_width(device, problem)
        return [
            {"width": wide, "item_m": 1, "item_n": 4, "prefetch": 512},
            {"width": narrow, "item_m": 1, "item_n": 8, "prefetch": 0},
        ]

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        is_for_short_columns = start == self.starts(device, problem)[-1]
        return ((4 * int(start["width"]) <= M) | is_for_short_columns) & device.is_cpu

    def settings(self, problem: Problem, config: Config, form: dict[str, Any]) -> dict[str, Any]:
        rounds = _STRIP_BYTES // element_of(problem).size // form["width"] // int(config["item_m"])
        return {**config, "group_m": 1, "group_n": 1, "rounds": rounds}
