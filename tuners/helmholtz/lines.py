"""The Helmholtz operator for CPUs, with vectors along the lines of an element."""

from collections.abc import Sequence

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Condition, minimum
from clgemm_tuner.model.plan import Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.trial import Config

from ..common.arguments import element_of
from ..common.device_limits import native_width, powers_of_two, with_working_prefetch
from .variant import MESH_SIZE, Form, HelmholtzVariant

_MAX_CELLS = 8  # each has three accumulators
_GROUPS_OF_A_UNIT = 8
_MIN_PREFETCH_BYTES = 2048


class Lines(HelmholtzVariant):
    """For CPUs. It runs on any device, since it needs no local memory and only one work-item."""

    name = "lines"

    def suits(self, device: Device, problem: Problem) -> bool:
        return device.is_cpu

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        return True

    def space(self, device: Device, problem: Problem) -> Space:
        lx = Form.of(problem).lx
        space = Space(
            {
                "width": _widths(device, problem),
                "lines": range(1, min(lx, 4) + 1),
                "unroll": (0, 1),
                "prefetch": (0, 1),
            },
            {
                "the accumulators fit the registers": lambda width, lines: (
                    lines == 1 or lines * len(_pieces(lx, width)) <= _MAX_CELLS
                )
            },
        )
        return with_working_prefetch(device, space)

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        width = _widths(device, problem)[-1]
        return [
            {"width": width, "lines": lines, "unroll": unroll, "prefetch": prefetch}
            for lines, unroll, prefetch in ((1, 1, 1), (2, 1, 1), (2, 0, 1), (4, 0, 1), (2, 1, 0))
        ]

    def plan_for(self, device: Device, problem: Problem, config: Config) -> Plan:
        form = Form.of(problem)
        distance = max(form.points, _MIN_PREFETCH_BYTES // element_of(problem).size)
        launch = self.launch(
            device,
            problem,
            minimum(MESH_SIZE, device.compute_units * _GROUPS_OF_A_UNIT),
            1,
            pieces=_pieces(form.lx, int(config["width"])),
            lines=config["lines"],
            unroll=form.lx if config["unroll"] else 1,
            prefetch=distance if config["prefetch"] else 0,
        )
        return Plan((launch,))


def _widths(device: Device, problem: Problem) -> tuple[int, ...]:
    return powers_of_two(1, min(native_width(device, problem), Form.of(problem).lx))[-2:]


def _pieces(lx: int, width: int) -> tuple[tuple[int, int], ...]:
    """Return the start and width of each vector of a line. The last is as narrow as possible."""
    whole, rest = divmod(lx, width)
    pieces = [(number * width, width) for number in range(whole)]
    if rest:
        last = powers_of_two(rest, width)[0]
        pieces.append((lx - last, last))
    return tuple(pieces)
