"""The AB routine im2col, which copies each patch of an image into a column of a matrix.

col2im, which adds the columns back to the image, also runs its winners. It sums what belongs to
each pixel in one work-item, so it needs no atomics.
"""

from abc import abstractmethod
from collections.abc import Sequence
from types import MappingProxyType
from typing import Any

import numpy as np

from clgemm_tuner.model.case import Case
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Expression, ceil_div, maximum, minimum
from clgemm_tuner.model.interface import Intent, Interface, OperandSpec
from clgemm_tuner.model.plan import Kernel, Launch, Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Variant
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.template import render
from clgemm_tuner.model.trial import Config

from ..common.arguments import BATCH, element_of, ints, longs, operand
from ..common.case import Arrays
from ..common.convolution import (
    BATCH_SIZE,
    CHANNELS,
    GEOMETRY,
    KERNEL_H,
    KERNEL_W,
    OUT_H,
    OUT_W,
    PATCH_SIZES,
    ConvolutionCase,
    ConvolutionRoutine,
    image_spec,
)
from ..common.device_limits import group_size, group_sizes, widths

_MAX_GROUPS = 1 << 20


def _operation(problem: Problem) -> str:
    return str(problem.options.get("operation", "im2col"))


class Im2colCase(ConvolutionCase):
    @staticmethod
    def declare(problem: Problem) -> Interface:
        shape = (BATCH, CHANNELS * KERNEL_H * KERNEL_W, OUT_H * OUT_W)
        if _operation(problem) == "col2im":
            return Interface(
                OperandSpec("columns", shape, contiguous=True), image_spec(Intent.INOUT)
            )
        columns = OperandSpec("columns", shape, Intent.OUT, contiguous=True)
        return Interface(image_spec(Intent.IN), columns)

    @property
    def terms(self) -> int:
        return len(self.windows()) if _operation(self.problem) == "col2im" else 1

    def results(self, arrays: Arrays) -> Arrays:
        if _operation(self.problem) == "im2col":
            return {"columns": self.columns_of(arrays["image"]).ravel()}
        sums, windows = self.padded(arrays["image"]), self.windows()
        patches = arrays["columns"].reshape(
            *sums.shape[:2], len(windows), *sums[windows[0]].shape[2:]
        )
        for place, window in enumerate(windows):
            sums[window] += patches[:, :, place]
        height, width = self.shapes["image"][2:]
        inside = np.s_[..., self.pad_h : self.pad_h + height, self.pad_w : self.pad_w + width]
        return {"image": sums[inside].ravel()}


class _PatchKernel(Variant):
    @abstractmethod
    def groups(self, config: Config, lines: Expression, length: Expression) -> Expression:
        """Return the work-groups for so many rows of the output, or in col2im of the image."""

    def plan_for(self, device: Device, problem: Problem, config: Config) -> Plan:
        operation, planes = _operation(problem), BATCH * CHANNELS
        height, width, *others = map(Expression, GEOMETRY)
        arguments = (
            *longs(planes),
            *ints(OUT_H, OUT_W, KERNEL_H, KERNEL_W, height, width, *others),
            *operand("image"),
            *operand("columns"),
        )
        group = int(config.get("group", 1))
        settings = {"operation": operation, "group": group, "lanes": config.get("width", 1)}
        source = render(f"ab/im2col_{self.name}.mako", element=element_of(problem), **settings)
        rows, length = (OUT_H, OUT_W) if operation == "im2col" else (height, width)
        groups = minimum(self.groups(config, planes * rows, length), _MAX_GROUPS)
        return Plan((Launch(Kernel(operation, source), (groups * group,), (group,), arguments),))


class Points(_PatchKernel):
    """For GPUs: adjacent work-items take adjacent points of a row, each for the whole kernel."""

    name = "points"

    def suits(self, device: Device, problem: Problem) -> bool:
        return not device.is_cpu

    def space(self, device: Device, problem: Problem) -> Space:
        return Space({"group": group_sizes(device, 512), "work": (1, 2, 4)}, {})

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        return [{"group": group_size(device, 256), "work": 1}]

    def groups(self, config: Config, lines: Expression, length: Expression) -> Expression:
        return ceil_div(lines * length, int(config["group"]) * int(config["work"]))


class Rows(_PatchKernel):
    """For CPUs: a work-group is one work-item, which takes a run of whole rows."""

    name = "rows"

    def suits(self, device: Device, problem: Problem) -> bool:
        return device.is_cpu

    def space(self, device: Device, problem: Problem) -> Space:
        # A chunk is about so many points for each work-group.
        return Space({"width": widths(device, problem, 3), "chunk": (1 << 11, 1 << 14)}, {})

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        return [{"width": widths(device, problem, 2)[0], "chunk": 1 << 11}]

    def groups(self, config: Config, lines: Expression, length: Expression) -> Expression:
        return ceil_div(lines, maximum(int(config["chunk"]) // maximum(length, 1), 1))


class Im2col(ConvolutionRoutine):
    name = "xim2col"
    summary = "copying an image's patches into columns"
    sizes = (*PATCH_SIZES, BATCH_SIZE)
    case_type = Im2colCase
    implied_options = MappingProxyType({"operation": "im2col"})
    operations = ("im2col", "col2im")

    def spot_checks(self, problem: Problem) -> Sequence[Case]:
        return [
            case
            for name in self.operations
            for case in self.checks_of_each_geometry(problem, {"operation": name})
        ]

    def bringup_problems(self, device: Device, precision: int) -> list[dict[str, Any]]:
        return [{"batch": 1 if device.is_cpu else 16}]


ROUTINES = (Im2col(Points(), Rows()),)
