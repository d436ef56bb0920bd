"""The ABC routine convgemm: the convolution of a batch of images with several kernels.

It has no kernel of its own. im2col copies as many patches as fit its scratch buffer, GEMM
multiplies them by the kernels, and this repeats until all images are done.
"""

import math
from collections.abc import Sequence
from typing import Any

from clgemm_tuner.model.case import Case
from clgemm_tuner.model.composition import ComposedPlan, Loop, RoutineCall
from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Expression, Integer, ceil_div, equal, maximum, minimum
from clgemm_tuner.model.interface import Intent, Interface, OperandSpec, Size
from clgemm_tuner.model.plan import Scratch
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Variant
from clgemm_tuner.model.space import Space
from clgemm_tuner.model.trial import Config

from ..common.arguments import BATCH, element_of, layout_value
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
from ..common.views import Matrix, gemm_call
from .blocks import even_share

KERNELS = Expression("kernels")
_PATCH, _POINTS = CHANNELS * KERNEL_H * KERNEL_W, OUT_H * OUT_W


class ConvgemmCase(ConvolutionCase):
    @staticmethod
    def declare(problem: Problem) -> Interface:
        return Interface(
            image_spec(Intent.IN),
            OperandSpec("weights", (KERNELS, CHANNELS, KERNEL_H, KERNEL_W), contiguous=True),
            OperandSpec("out", (BATCH, KERNELS, OUT_H, OUT_W), Intent.OUT, contiguous=True),
        )

    @property
    def terms(self) -> int:
        return math.prod(self.shapes["weights"][1:])

    def results(self, arrays: Arrays) -> Arrays:
        columns = self.columns_of(arrays["image"])
        weights = arrays["weights"].reshape(-1, self.terms)
        return {"out": (weights @ columns.reshape(len(columns), self.terms, -1)).ravel()}


class Columns(Variant):
    """Takes several images at once, or else some rows of one, or else a piece of a row."""

    name = "columns"

    def space(self, device: Device, problem: Problem) -> Space:
        # The scratch for the patches, unless one patch needs more.
        return Space({"scratch_kib": (1 << 10, 1 << 12, 1 << 14, 1 << 16, 1 << 18)}, {})

    def starting_configs(self, device: Device, problem: Problem) -> Sequence[Config]:
        return [{"scratch_kib": 1 << (14 if device.is_cpu else 18)}]

    def plan_for(self, device: Device, problem: Problem, config: Config) -> ComposedPlan:
        element, geometry = element_of(problem), {name: Expression(name) for name in GEOMETRY}
        patches = (int(config["scratch_kib"]) << 10) // (maximum(_PATCH, 1) * element.size)
        wide, high = even_share(OUT_W, patches), even_share(OUT_H, patches // OUT_W)
        deep = even_share(BATCH, patches // _POINTS)
        indices = [Expression(f"{name}_block") for name in ("batch", "h", "w")]
        first, y, x = indices[0] * deep, indices[1] * high, indices[2] * wide
        count, rows = minimum(deep, BATCH - first), minimum(high, OUT_H - y)
        length = minimum(wide, OUT_W - x)

        pixels = CHANNELS * geometry["height"] * geometry["width"]
        image = Matrix("image", layout_value("image", "offset"), _POINTS, pixels)
        weights = Matrix("weights", layout_value("weights", "offset"), _PATCH)
        out = Matrix("out", layout_value("out", "offset"), _POINTS, KERNELS * _POINTS)
        columns = Matrix("columns", 0, rows * length, rows * length * _PATCH)
        # A block that starts further on in the image is one with less padding, or less than none.
        values: dict[str, Integer] = {**geometry, "columns_offset": 0}
        values["image_offset"] = image.at(matrix=first).offset
        values["pad_h"] = geometry["pad_h"] - y * geometry["stride_h"]
        values["pad_w"] = geometry["pad_w"] - x * geometry["stride_w"]
        sizes = {"channels": CHANNELS, "kernel_h": KERNEL_H, "kernel_w": KERNEL_W}
        sizes |= {"out_h": rows, "out_w": length, "batch": count}
        copy = RoutineCall(
            Problem.of("xim2col", {}, element.options),
            tuple(sizes.items()),
            tuple(values.items()),
            (("image", "image"), ("columns", "columns")),
            when=_PATCH >= 1,
        )
        block = out.at(y * OUT_W + x, 0, first)
        multiply = gemm_call(
            element, (rows * length, KERNELS, _PATCH, count), (columns, weights, block)
        )
        pieces = Loop(indices[2], ceil_div(OUT_W, wide), (copy, multiply))
        strips = Loop(indices[1], ceil_div(OUT_H, high), (pieces,))

        # With a kernel of one element and no stride or padding, the images are their own columns.
        is_plain = equal(KERNEL_H * KERNEL_W, 1) & (_POINTS <= 1 << 30)
        for axis, extent, size in (("h", "height", OUT_H), ("w", "width", OUT_W)):
            is_plain &= equal(geometry[f"pad_{axis}"], 0) & equal(geometry[f"stride_{axis}"], 1)
            is_plain &= equal(geometry[extent], size)
        whole = (_POINTS, KERNELS, CHANNELS, BATCH)
        return ComposedPlan(
            (
                gemm_call(element, whole, (image, weights, out), when=is_plain),
                Loop(indices[0], ceil_div(BATCH, deep) * ~is_plain, (strips,)),
            ),
            (Scratch("columns", deep * high * wide * _PATCH * element.size * ~is_plain),),
        )


class Convgemm(ConvolutionRoutine):
    name = "xconvgemm"
    summary = "the convolution of images with several kernels, by way of im2col and GEMM"
    sizes = (*PATCH_SIZES, Size("kernels", 32, "kernels, or channels of the output"), BATCH_SIZE)
    case_type = ConvgemmCase

    def elements_moved(self, problem: Problem) -> int:
        return 0

    def multiply_adds(self, problem: Problem) -> int:
        return math.prod(problem.sizes.values())

    def spot_checks(self, problem: Problem) -> Sequence[Case]:
        return self.checks_of_each_geometry(problem, {}, kernels=5)

    def bringup_problems(self, device: Device, precision: int) -> list[dict[str, Any]]:
        return [{"batch": 4 if device.is_cpu else 16}]


ROUTINES = (Convgemm(Columns()),)
