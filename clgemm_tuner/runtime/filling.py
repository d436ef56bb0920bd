"""Fills a buffer of any size with one byte."""

from typing import Any

import numpy as np
import pyopencl as cl

_PIECE_BYTES = 1 << 30  # NVIDIA's driver gets a fill of 2 GiB or more wrong


def fill(queue: Any, buffer: Any, byte: int) -> None:
    """Returns when it is done."""
    for start in range(0, buffer.size, _PIECE_BYTES):
        size = min(_PIECE_BYTES, buffer.size - start)
        cl.enqueue_fill_buffer(queue, buffer, np.uint8(byte), start, size).wait()
