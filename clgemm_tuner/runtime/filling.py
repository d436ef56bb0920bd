"""Fills a buffer of any size on the device, with one byte or with a repeated pattern."""

from typing import Any

import numpy as np
import pyopencl as cl

POISON = 0xFF  # NaN in every floating-point type, so a stray read spoils the result
GUARD_BYTES = 4096  # beside a buffer, where a stray write is detected
_MAX_FILL_BYTES = 1 << 30  # NVIDIA's fill fails if its size or its offset exceeds 2 GiB


def fill(queue: Any, buffer: Any, byte: int) -> None:
    """Set every byte of the buffer to `byte`, and wait until that is done."""
    filled = min(buffer.size, _MAX_FILL_BYTES)
    cl.enqueue_fill_buffer(queue, buffer, np.uint8(byte), 0, filled).wait()
    if filled < buffer.size:
        repeat(queue, buffer, filled, buffer.size)
        queue.finish()


def repeat(queue: Any, buffer: Any, period: int, end: int) -> None:
    """Fill a buffer up to `end` with repetitions of its first `period` bytes."""
    while period < end:
        count = min(period, end - period)
        cl.enqueue_copy(queue, buffer, buffer, byte_count=count, dst_offset=period)
        period *= 2
