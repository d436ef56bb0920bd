"""The Helmholtz operator for CPUs, with vectors along the lines of an element."""

from collections.abc import Sequence

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Condition, minimum
from clgemm_tuner.model.plan import Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.trial import Config

from .blas_call import element_of
from .device_fit import native_width, powers_of_two
from .helmholtz_form import MESH_SIZE, Form
from .helmholtz_variant import HelmholtzVariant

_MOST_CELLS = 8  # each has three sums
_GROUPS_OF_A_UNIT = 8
_LEAST_PREFETCH_BYTES = 2048


class Lines(HelmholtzVariant):
    """It needs no local memory and no group, and so is any device's last resort."""

    name = "lines"

    def suits(self, device: Device, problem: Problem) -> bool:
        return device.is_cpu

    def is_default(self, device: Device, problem: Problem, start: Config) -> Condition:
        return True

    def space(self, device: Device, problem: Problem) -> Space:
        lx = Form.of(problem).lx
        return Space(
            {
                "width": _widths(device, problem),
                "lines": range(1, min(lx, 4) + 1),
                "unroll": (0, 1),
                "prefetch": (0, 1),
            },
            {
                "the sums fit the registers": lambda width, lines: (
                    lines == 1 or lines * len(_pieces(lx, width)) <= _MOST_CELLS
                )
            },
        )

    def starts(self, device: Device, problem: Problem) -> Sequence[Config]:
        width = _widths(device, problem)[-1]
        return [
            {"width": width, "lines": lines, "unroll": unroll, "prefetch": prefetch}
            for lines, unroll, prefetch in ((1, 1, 1), (2, 1, 1), (2, 0, 1), (4, 0, 1), (2, 1, 0))
        ]

    def plan(self, device: Device, problem: Problem, config: Config) -> Plan:
        form = Form.of(problem)
        distance = max(form.points, _LEAST_PREFETCH_BYTES // element_of(problem).size)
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
    """The start and width of each vector of a line. The last is the narrowest that will do."""
    whole, rest = divmod(lx, width)
    pieces = [(number * width, width) for number in range(whole)]
    if rest:
        last = powers_of_two(rest, width)[0]
        pieces.append((lx - last, last))
    return tuple(pieces)
