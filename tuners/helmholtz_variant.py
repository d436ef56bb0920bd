"""What the formulations of the Helmholtz operator do alike."""

from typing import Any

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Integer
from clgemm_tuner.model.plan import Kernel, Launch
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Variant
from clgemm_tuner.model.template import render

from .blas_call import element_of
from .helmholtz_form import Form
from .ptx_features import local_limit

WARP = 32
_WELL_FILLED = 0.85


class HelmholtzVariant(Variant):
    """Its template is named after it. Most are for GPUs."""

    def suits(self, device: Device, problem: Problem) -> bool:
        return self.runs_on(device) and not device.is_cpu

    def launch(
        self, device: Device, problem: Problem, groups: Integer, items: int, **names: Any
    ) -> Launch:
        form, name = Form.of(problem), f"helmholtz_{self.name}"
        names |= {"form": form, "element": element_of(problem), "unrolls": not device.is_cpu}
        kernel = Kernel(name, render(f"{name}.mako", **names), local_limit=local_limit(device))
        return Launch(kernel, (groups * items,), (items,), form.arguments)


def steps_in(count: int, step: int) -> int:
    """The last may be short."""
    return -(-count // step)


def element_counts(per_element: int, most: int) -> tuple[int, ...]:
    """Elements a group, if each takes so many of something, of which a group has `most`."""
    counts = (1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 24, 32, 48, 64, 128, 256)
    return tuple(count for count in counts if count == 1 or count * per_element <= most)


def filling_count(per_element: int, step: int, wanted: int) -> int:
    """The fewest elements that take `wanted`, in steps, and leave little of the last step empty."""

    def fills(count: int) -> bool:
        taken = steps_in(count * per_element, step) * step
        return taken >= wanted and count * per_element >= _WELL_FILLED * taken

    return next(filter(fills, element_counts(per_element, 2 * wanted)), 1)
