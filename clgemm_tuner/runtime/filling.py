"""Fills a buffer of any size with one byte."""

from typing import Any

import numpy as np
import pyopencl as cl

from clgemm_tuner.runtime.repeating import repeat

_MOST_FILLED_BYTES = 1 << 30  # NVIDIA's fill fails past 2 GiB, by its size or by its offset


def fill(queue: Any, buffer: Any, byte: int) -> None:
    """Returns when it is done."""
    filled = min(buffer.size, _MOST_FILLED_BYTES)
    cl.enqueue_fill_buffer(queue, buffer, np.uint8(byte), 0, filled).wait()
    if filled < buffer.size:
        repeat(queue, buffer, filled, buffer.size)
        queue.finish()
