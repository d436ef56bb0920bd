"""The vector widths and group sizes worth trying on a device, and when vectors can be used."""

import functools
import operator
from collections.abc import Iterator, Sequence
from typing import Any

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import ELEMENTS
from clgemm_tuner.model.expression import Condition, Expression, equal, is_multiple
from clgemm_tuner.model.problem import Problem

from .blas_call import element_of

_GPU_VECTOR_BYTES = 16  # the widest load of one item, on most
_FEWEST_USEFUL_ITEMS = 64


def native_width(device: Device, problem: Problem) -> int:
    """The elements in a CPU's vector register, or in a GPU's widest load."""
    element = element_of(problem)
    if device.is_cpu:
        return min(max(device.vector_bytes, 16), 64) // element.computed_size
    return _GPU_VECTOR_BYTES // element.size


def widths(device: Device, problem: Problem, count: int) -> tuple[int, ...]:
    """The native width and those below it, at most so many."""
    return powers_of_two(1, native_width(device, problem))[-count:]


def stream_elements(device: Device, precision: int) -> int:
    """Of an operand that is too large for the caches. Half has single's, since NumPy is slow."""
    return device.stream_bytes // max(ELEMENTS[precision].size, 4)


def powers_of_two(least: int, most: int) -> tuple[int, ...]:
    return tuple(1 << bit for bit in range(most.bit_length()) if 1 << bit >= least)


def group_size(device: Device, wanted: int) -> int:
    """`wanted`, or else the largest power of two that the device holds."""
    return powers_of_two(1, min(wanted, device.max_group_size, device.max_group_shape[0]))[-1]


def group_sizes(device: Device, most: int) -> tuple[int, ...]:
    return powers_of_two(group_size(device, _FEWEST_USEFUL_ITEMS), group_size(device, most))


def forms(
    device: Device,
    width: int,
    steps: Sequence[Expression],
    starts: Sequence[Expression],
    also: Condition = True,
) -> Iterator[tuple[dict[str, Any], Expression]]:
    """A template's settings with vectors and without, and the calls that each serves.

    Vectors need each of `steps` to be 1. Except on a CPU they also must be aligned, so each of
    `starts`, the offsets and other strides, must be a whole number of them.
    """
    needs = [equal(step, 1) for step in steps]
    needs += [is_multiple(start, width) for start in starts if not device.is_cpu]
    fits = functools.reduce(operator.and_, needs) & also
    yield {"width": width, "strided": False, "aligned": not device.is_cpu}, fits
    yield {"width": 1, "strided": True, "aligned": False, "prefetch": 0}, ~fits
