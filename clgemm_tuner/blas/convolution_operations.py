"""Finds the sizes of im2col, col2im and convgemm from their arrays and their keywords."""

import math
import numbers
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from clgemm_tuner.blas.operation import Layout, Operation, Views
from clgemm_tuner.model.interface import ArrayShape, Interface
from clgemm_tuner.model.view import View

Pair = int | Sequence[int]  # along the height and the width, or one number for both
_MODES = ("correlation", "convolution")


class Window(NamedTuple):
    """How a kernel moves over an image."""

    kernel: tuple[int, ...]
    pad: tuple[int, ...]
    stride: tuple[int, ...]
    dilation: tuple[int, ...]
    flip: int


def read_window(kernel: Any, pad: Any, stride: Any, dilation: Any, mode: Any) -> Window:
    """Return the keywords of a call, or raise ValueError."""
    if not isinstance(mode, str) or mode not in _MODES:
        raise ValueError(f"mode cannot be {mode!r}: give {' or '.join(map(repr, _MODES))}")
    return Window(
        _read_pair("kernel", kernel, 1),
        _read_pair("pad", pad, 0),
        _read_pair("stride", stride, 1),
        _read_pair("dilation", dilation, 1),
        _MODES.index(mode),
    )


def _read_pair(name: str, given: Any, least: int) -> tuple[int, ...]:
    pair = given if isinstance(given, list | tuple) else (given, given)
    if len(pair) != 2 or not all(isinstance(x, numbers.Integral) and int(x) >= least for x in pair):
        raise ValueError(
            f"{name} cannot be {given!r}: give a whole number from {least} upwards, "
            "or one for the height and one for the width"
        )
    return tuple(map(int, pair))


class _Convolution(Operation):
    """Its only option is a `Window`. The operands are dense, so any batch is one dimension."""

    @abstractmethod
    def shapes_for(
        self, shapes: Mapping[str, ArrayShape], sizes: Mapping[str, int]
    ) -> tuple[ArrayShape, ArrayShape]:
        """Return the shapes that the first operand and the output must have."""

    def interface(self, *options: Any) -> Interface:
        return self.declared

    def match(
        self, shapes: Mapping[str, ArrayShape], *options: Any
    ) -> tuple[dict[str, int], ArrayShape]:
        image = shapes["image"]
        if len(image) < 3:
            raise ValueError(
                f"image has the shape {image}; give (channels, height, width), or a batch of those"
            )
        sizes = self.sizes_of(shapes, options[0])
        first, (wanted, result) = self.operands[0], self.shapes_for(shapes, sizes)
        if shapes[first] != wanted:
            raise ValueError(
                f"{first} has the shape {shapes[first]}, but this image and kernel have {wanted}"
            )
        return sizes, result

    def sizes_of(self, shapes: Mapping[str, ArrayShape], window: Window) -> dict[str, int]:
        """Return the problem's sizes, and the kernels' other arguments."""
        *batch, channels, height, width = shapes["image"]
        sizes = {"batch": math.prod(batch), "channels": channels, "height": height, "width": width}
        most = next(size.maximum for size in self.routine.sizes if size.name == "out_h")
        for axis, length, *values in zip("hw", (height, width), *window[:4], strict=True):
            kernel, pad, stride, dilation = values
            padded, dilated = length + 2 * pad, (kernel - 1) * dilation + 1
            if max(padded, dilated, stride, dilation) > most:
                raise ValueError(
                    f"the padded image, the dilated kernel or a stride spans over {most:,} pixels; "
                    "split the call"
                )
            sizes |= {f"{x}_{axis}": y for x, y in zip(Window._fields[:4], values, strict=True)}
            # As in CLBlast, a kernel that is larger than the padded image has one position.
            sizes[f"out_{axis}"] = max(padded - dilated, 0) // stride + 1 if padded else 0
        return sizes | {"flip": window.flip}

    def as_declared(self, views: Views) -> Views:
        """Return the views with one dimension for the batch."""
        merged = dict(views)
        for name, view in views.items():
            if (spec := self.declared.operands[name]).is_batched:
                shape = (math.prod(view.shape[: -spec.rank]), *view.shape[-spec.rank :])
                merged[name] = View.dense(shape, "C")._replace(offset=view.offset)
        return merged

    def lay_out(self, views: Views, sizes: Mapping[str, int], *options: Any) -> Layout:
        own = {size.name: sizes[size.name] for size in self.routine.sizes}
        others = {name: size for name, size in sizes.items() if name not in own}
        return Layout(self.routine.name, own, {}, views, extra_sizes=others)


def _columns_shape(image: ArrayShape, sizes: Mapping[str, int]) -> ArrayShape:
    patch = sizes["channels"] * sizes["kernel_h"] * sizes["kernel_w"]
    return (*image[:-3], patch, sizes["out_h"] * sizes["out_w"])


class Im2colOperation(_Convolution):
    def __init__(self) -> None:
        super().__init__("im2col", "xim2col")

    def shapes_for(
        self, shapes: Mapping[str, ArrayShape], sizes: Mapping[str, int]
    ) -> tuple[ArrayShape, ArrayShape]:
        return shapes["image"], _columns_shape(shapes["image"], sizes)


class Col2imOperation(_Convolution):
    def __init__(self) -> None:
        super().__init__("col2im", "xim2col")

    def shapes_for(
        self, shapes: Mapping[str, ArrayShape], sizes: Mapping[str, int]
    ) -> tuple[ArrayShape, ArrayShape]:
        return _columns_shape(shapes["image"], sizes), shapes["image"]


class ConvgemmOperation(_Convolution):
    def __init__(self) -> None:
        super().__init__("convgemm", "xconvgemm")

    def sizes_of(self, shapes: Mapping[str, ArrayShape], window: Window) -> dict[str, int]:
        weights, channels = shapes["weights"], shapes["image"][-3]
        if len(weights) != 4 or weights[1] != channels or 0 in weights[2:]:
            raise ValueError(
                f"weights has the shape {weights} and image has {shapes['image']}, which do not "
                f"match; give weights the shape (kernels, {channels}, height, width)"
            )
        sizes = super().sizes_of(shapes, window._replace(kernel=weights[2:]))
        return sizes | {"kernels": weights[0]}

    def shapes_for(
        self, shapes: Mapping[str, ArrayShape], sizes: Mapping[str, int]
    ) -> tuple[ArrayShape, ArrayShape]:
        image = shapes["image"]
        return image, (*image[:-3], sizes["kernels"], sizes["out_h"], sizes["out_w"])
