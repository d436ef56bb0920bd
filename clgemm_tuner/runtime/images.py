"""Reads OpenCL images into NumPy arrays, and creates them again in another context."""

from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clgemm_tuner.model.case import ImageLayout
from clgemm_tuner.model.errors import UsageError

_TYPES = cl.channel_type
_CHANNEL_DTYPES = {
    **dict.fromkeys((_TYPES.SNORM_INT8, _TYPES.SIGNED_INT8), "int8"),
    **dict.fromkeys((_TYPES.SNORM_INT16, _TYPES.SIGNED_INT16), "int16"),
    **dict.fromkeys((_TYPES.UNORM_INT8, _TYPES.UNSIGNED_INT8), "uint8"),
    **dict.fromkeys((_TYPES.UNORM_INT16, _TYPES.UNSIGNED_INT16), "uint16"),
    _TYPES.SIGNED_INT32: "int32",
    _TYPES.UNSIGNED_INT32: "uint32",
    _TYPES.HALF_FLOAT: "float16",
    _TYPES.FLOAT: "float32",
}


def read_image(image: Any, label: str) -> tuple[NDArray[Any], ImageLayout]:
    """Return the stored values of a `pyopencl.Image`, and its layout.

    The array's shape is the image's in reverse, with a last axis if there are several channels. A
    packed format, such as UNORM_SHORT_565, has one unsigned integer for each pixel.
    """
    if image.type not in (cl.mem_object_type.IMAGE2D, cl.mem_object_type.IMAGE3D):
        raise UsageError(
            f"{label} is a 1-D image or an image array; only 2-D and 3-D are supported"
        )
    shape, form = tuple(image.shape), image.format
    layout = ImageLayout(shape, int(form.channel_order), int(form.channel_data_type))
    dtype = np.dtype(_CHANNEL_DTYPES.get(form.channel_data_type, f"u{image.element_size}"))
    channels = image.element_size // dtype.itemsize
    contents = np.empty((*shape[::-1], *[channels] * (channels > 1)), dtype)
    try:
        cl.enqueue_copy(cl.CommandQueue(image.context), contents, image, **whole_region(layout))
    except cl.Error as error:
        raise UsageError(f"{label} is an image that the host cannot read ({error})") from None
    return contents, layout


def new_image(context: Any, layout: ImageLayout) -> Any:
    form = cl.ImageFormat(layout.channel_order, layout.channel_type)
    return cl.create_image(context, cl.mem_flags.READ_WRITE, form, shape=layout.shape)


def whole_region(layout: ImageLayout) -> dict[str, tuple[int, ...]]:
    """Return the keywords with which `enqueue_copy` copies all of an image."""
    return {"origin": (0,) * len(layout.shape), "region": layout.shape}
