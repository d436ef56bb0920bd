"""Makes large operands on the device, from a short pattern."""

from typing import Any

import pyopencl as cl


def repeat(queue: Any, buffer: Any, period: int, end: int) -> None:
    """Fills a buffer up to `end` with its first `period` bytes, over and over."""
    while period < end:
        cl.enqueue_copy(
            queue, buffer, buffer, byte_count=min(period, end - period), dst_offset=period
        )
        period *= 2
