"""Copies of a call's operands, which calls take in turn so that the caches stay cold."""

import itertools
from collections.abc import Sequence
from typing import Any

import pyopencl as cl

MOST_COPIES = 4096
_SHARE_OF_MEMORY = 4


class Rotation:
    """The copies take `wanted` bytes in all, if the device has the room."""

    def __init__(self, queue: Any, operands: Sequence[Any], wanted: int) -> None:
        device, total = queue.device, sum(one.size for one in operands)
        alignment = device.mem_base_addr_align // 8  # of a sub-buffer
        pitches = [-(-one.size // alignment) * alignment for one in operands]
        copies = min(
            -(-wanted // total) - 1,
            MOST_COPIES,
            device.max_mem_alloc_size // max(pitches),
            device.global_mem_size // _SHARE_OF_MEMORY // sum(pitches),
        )
        each = [
            [one, *_copies(queue, one, pitch, copies)]
            for one, pitch in zip(operands, pitches, strict=True)
        ]
        self.sets = [list(one) for one in zip(*each, strict=True)]
        self.take = itertools.cycle(self.sets).__next__


def repeat(queue: Any, buffer: Any, period: int) -> None:
    """Fills a buffer with its first `period` bytes, over and over."""
    while period < buffer.size:
        count = min(period, buffer.size - period)
        cl.enqueue_copy(queue, buffer, buffer, byte_count=count, dst_offset=period)
        period *= 2


def _copies(queue: Any, operand: Any, pitch: int, count: int) -> list[Any]:
    if count < 1:
        return []
    whole = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, count * pitch)
    cl.enqueue_copy(queue, whole, operand, byte_count=operand.size)
    repeat(queue, whole, pitch)
    return [whole.get_sub_region(index * pitch, operand.size) for index in range(count)]
