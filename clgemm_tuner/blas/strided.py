"""Copies views that kernels cannot address, such as `x[::2, ::-1]`, to and from dense arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl
from pyopencl.array import Array

from clgemm_tuner.blas.operands import common_element, supersede_events
from clgemm_tuner.blas.view import View
from clgemm_tuner.model.plan import Kernel
from clgemm_tuner.model.template import render
from clgemm_tuner.runtime.programs import build


def addressable(name: str, array: Any, queue: Any, wait_for: Sequence[Any]) -> Any:
    """`array` itself if a BLAS kernel can take it, else a dense copy."""
    if View.of(name, array).is_blas_matrix:
        return array
    dense = Array(queue, array.shape, array.dtype)
    copy_into(dense, array, queue, wait_for)
    return dense


def copy_into(target: Any, source: Any, queue: Any, wait_for: Sequence[Any] = ()) -> None:
    text = render("strided_copy.mako", element=common_element({"source": source}))
    program = build(queue.context, queue.device, Kernel("strided_copy", text))
    kernel = cl.Kernel(program, "strided_copy")
    arguments = [np.int64(source.shape[0])]
    for array in (source, target):
        view = View.of("the view", array)
        places = (view.offset, view.row_stride, view.column_stride)
        arguments += [array.base_data, *map(np.int64, places)]
    for position, argument in enumerate(arguments):
        kernel.set_arg(position, argument)
    earlier = list(target.events)
    waits = [*wait_for, *source.events, *earlier]
    event = cl.enqueue_nd_range_kernel(queue, kernel, (source.size,), None, None, waits)
    supersede_events(target, earlier, event)
    queue.flush()
