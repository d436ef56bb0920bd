"""Copies of a call's operands, which calls take in turn so that the caches stay cold."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import pyopencl as cl

from clgemm_tuner.runtime.filling import repeat

MOST_COPIES = 4096
_SHARE_OF_MEMORY = 4


class RotatingCopies:
    """Hands out the operands and their copies in turn, `wanted` bytes in all if there is room.

    It reuses the memory of the previous rotation, which must no longer be used.
    """

    def __init__(self, queue: Any, operands: Sequence[Any], wanted: int) -> None:
        device, sizes = queue.device, [one.size for one in operands]
        alignment = device.mem_base_addr_align // 8  # of a sub-buffer
        *starts, pitch = 0, *itertools.accumulate(-(-x // alignment) * alignment for x in sizes)
        room = min(wanted, device.max_mem_alloc_size, device.global_mem_size // _SHARE_OF_MEMORY)
        count, sets = min((wanted - 1) // sum(sizes), room // pitch, MOST_COPIES), [list(operands)]
        if count > 0:
            arena = _arena(queue.context, room)
            for operand, start in zip(operands, starts, strict=True):
                cl.enqueue_copy(queue, arena, operand, byte_count=operand.size, dst_offset=start)
            repeat(queue, arena, pitch, count * pitch)
            places = list(zip(starts, sizes, strict=True))
            sets += [
                [arena.get_sub_region(index * pitch + start, size) for start, size in places]
                for index in range(count)
            ]
        self.wanted, self.take = wanted, itertools.cycle(sets).__next__


def free_rotation_memory() -> None:
    _arena.cache_clear()


@functools.lru_cache(maxsize=1)
def _arena(context: Any, size: int) -> Any:
    """Return a buffer that is kept, since on a CPU new memory takes ten times as long to fill."""
    return cl.Buffer(context, cl.mem_flags.READ_WRITE, size)
