"""The two ways to share vectors out, as in `kernels/vector_walk.mako`."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Expression, ceil_div, minimum
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Variant
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.trial import Config

from .blas_call import N, element_of, place
from .blas_routine import PRECISION, size_flag
from .device_fit import forms, group_size, group_sizes, native_width, widths

VECTOR_FLAGS = (PRECISION, size_flag("n", 1 << 22, "elements in each vector", most=1 << 40))
# n, offset, step
VECTOR_SPOT_CHECKS = ((1_000_003, 16, 1), (70_001, 3, 1), (9_001, 1, -2), (4096, 0, 1), (1, 0, 1))
_MOST_CHUNKS = 4096
_MOST_SCALARS = 16  # that an item takes at once, where it cannot take vectors


class VectorWalk(Variant):
    @abstractmethod
    def settings(self, config: Config) -> dict[str, Any]:
        """The template's."""

    @abstractmethod
    def groups(self, device: Device, config: Config, tile: int) -> Expression: ...

    def walks(
        self, device: Device, problem: Problem, config: Config, operands: str
    ) -> Iterator[tuple[dict[str, Any], Expression, Expression]]:
        """For each form of the kernel: the template's names, the groups, and when it runs."""
        steps, starts = ([place(name, kind) for name in operands] for kind in ("inc", "offset"))
        width = int(config["width"])
        for form, when in forms(device, width, steps, starts):
            names = self.settings(config) | form
            names |= {"element": element_of(problem), "operands": operands}
            if form["strided"] and not names["chunked"]:  # as many bytes in flight as with vectors
                names["work"] = min(names["work"] * width, _MOST_SCALARS)
            tile = names["group"] * names["work"] * names["width"]
            yield names, self.groups(device, config, tile), when


class Interleaved(VectorWalk):
    """For GPUs: neighbouring items take neighbouring vectors."""

    name = "interleaved"

    def suits(self, device: Device, problem: Problem) -> bool:
        return not device.is_cpu

    def space(self, device: Device, problem: Problem) -> Space:
        parameters = {
            "width": widths(device, problem, 3),
            "work": (1, 2, 4, 8),  # vectors that an item takes at once
            "group": group_sizes(device, 1024),
        }
        return Space(parameters, {})

    def starts(self, device: Device, problem: Problem) -> Sequence[Config]:
        width = native_width(device, problem)
        return [{"width": width, "work": work, "group": group_size(device, 256)} for work in (1, 2)]

    def settings(self, config: Config) -> dict[str, Any]:
        return {"work": config["work"], "group": config["group"], "chunked": False, "prefetch": 0}

    def groups(self, device: Device, config: Config, tile: int) -> Expression:
        return minimum(ceil_div(N, tile), 1 << 20)


class Chunked(VectorWalk):
    """For CPUs: a group is one item, which streams through a chunk."""

    name = "chunked"

    def suits(self, device: Device, problem: Problem) -> bool:
        return device.is_cpu

    def space(self, device: Device, problem: Problem) -> Space:
        parameters = {
            "width": widths(device, problem, 2),
            "work": (1, 2, 4, 8),
            "prefetch": (0, 1024, 4096),  # bytes ahead
            "chunk": (1 << 14, 1 << 17),  # elements in a group
        }
        return Space(parameters, {})

    def starts(self, device: Device, problem: Problem) -> Sequence[Config]:
        narrow, wide = widths(device, problem, 2)[0], native_width(device, problem)
        ways = ((wide, 4096, 1 << 17), (narrow, 0, 1 << 17), (wide, 0, 1 << 14))
        return [{"width": x, "work": 4, "prefetch": ahead, "chunk": y} for x, ahead, y in ways]

    def settings(self, config: Config) -> dict[str, Any]:
        return {"work": config["work"], "group": 1, "chunked": True, "prefetch": config["prefetch"]}

    def groups(self, device: Device, config: Config, tile: int) -> Expression:
        return minimum(ceil_div(N, int(config["chunk"])), _MOST_CHUNKS)
