"""The vector widths and work-group sizes to try on a device, and when vectors can be used."""

import functools
import operator
from collections.abc import Iterator, Sequence
from typing import Any

from clgemm_tuner.model.device import POCL, Device
from clgemm_tuner.model.element import ELEMENTS
from clgemm_tuner.model.expression import Condition, Expression, equal, is_multiple
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.space import Space

from .arguments import element_of

_GPU_VECTOR_BYTES = 16  # the widest load of one work-item, on most GPUs
_MIN_USEFUL_ITEMS = 64


def native_width(device: Device, problem: Problem) -> int:
    """Return the number of elements in a CPU's vector register, or in a GPU's widest load."""
    element = element_of(problem)
    if device.is_cpu:
        return min(max(device.vector_bytes, 16), 64) // element.computed_size
    return _GPU_VECTOR_BYTES // element.size


def widths(device: Device, problem: Problem, count: int) -> tuple[int, ...]:
    """Return up to `count` powers of two, which end with the native width."""
    return powers_of_two(1, native_width(device, problem))[-count:]


def with_working_prefetch(device: Device, space: Space) -> Space:
    """Return the space, in which the prefetch parameters stay 0 on a driver that ignores them.

    The kernels prefetch with the compiler's builtin, which PoCL and Intel's CPU runtime have.
    """
    if device.is_cpu and (device.platform == POCL or "cl_intel_vec_len_hint" in device.extensions):
        return space
    for name, values in space.parameters.items():
        if name.startswith("prefetch"):
            space = space.with_parameter(name, values, searched=(0,))
    return space


def stream_elements(device: Device, precision: int) -> int:
    """Return the elements in an operand that is too large for the caches.

    Half precision gets as many as single precision, because NumPy is slow with it.
    """
    return device.stream_bytes // max(ELEMENTS[precision].size, 4)


def powers_of_two(least: int, most: int) -> tuple[int, ...]:
    return tuple(1 << bit for bit in range(most.bit_length()) if 1 << bit >= least)


def group_size(device: Device, wanted: int) -> int:
    """Return `wanted`, or if that is too large, the largest power of two that the device allows."""
    return powers_of_two(1, min(wanted, device.max_group_size, device.max_group_shape[0]))[-1]


def group_sizes(device: Device, most: int) -> tuple[int, ...]:
    return powers_of_two(group_size(device, _MIN_USEFUL_ITEMS), group_size(device, most))


def vector_forms(
    device: Device,
    width: int,
    steps: Sequence[Expression],
    starts: Sequence[Expression],
    also: Condition = True,
) -> Iterator[tuple[dict[str, Any], Expression]]:
    """Yield a template's settings with and without vectors, each with the calls that it runs.

    Vectors need each of `steps` to be 1. Except on a CPU they must also be aligned, so each of
    `starts`, which are the offsets and the other strides, must be a multiple of the width.
    """
    needs = [equal(step, 1) for step in steps]
    needs += [is_multiple(start, width) for start in starts if not device.is_cpu]
    fits = functools.reduce(operator.and_, needs) & also
    yield {"width": width, "strided": False, "aligned": not device.is_cpu}, fits
    yield {"width": 1, "strided": True, "aligned": False, "prefetch": 0}, ~fits
