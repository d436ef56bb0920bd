"""Refuses an output that shares memory with another operand."""

from collections.abc import Sequence
from typing import Any

import pyopencl as cl
from pyopencl.array import Array

from clgemm_tuner.blas.operation import Operation
from clgemm_tuner.model.view import View


def refuse_overlap(operation: Operation, operands: Sequence[Any]) -> None:
    """`operands` are all of the operation's, with its outputs."""
    places = [(x, *_place(y)) for x, y in zip(operation.operands, operands, strict=True)]
    for _ in range(operation.outputs):
        name, memory, view = places.pop()
        for other, its_memory, its_view in places:
            is_allowed = view == its_view and operation.takes_one_vector_twice
            if memory == its_memory and not is_allowed and view.overlaps(its_view):
                raise ValueError(
                    f"{name} overlaps {other}, which no output may; pass a copy of {other}"
                )


def _place(array: Any) -> tuple[object, View]:
    """The memory that it lies in, and its bytes there."""
    memory, start = "host", 0
    if not isinstance(array, Array):
        start = array.ctypes.data
    elif isinstance(array.base_data, cl.SVMPointer):
        start = array.base_data.svm_ptr
    elif array.base_data is not None:
        parent = array.base_data.get_info(cl.mem_info.ASSOCIATED_MEMOBJECT)
        memory = (parent or array.base_data).int_ptr
        start = array.base_data.get_info(cl.mem_info.OFFSET) if parent else 0
    start += getattr(array, "offset", 0)
    return memory, View((*array.shape, array.dtype.itemsize), (*array.strides, 1), start)
