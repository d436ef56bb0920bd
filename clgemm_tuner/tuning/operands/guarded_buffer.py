"""Device memory with a guard zone on either side."""

from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clgemm_tuner.runtime import filling

MARKERS = range(0x41, 0x7B)  # finite in every type, so even an update in place changes them


class GuardedBuffer:
    """A buffer, `inner`, between two guard zones that are filled with the byte `fill`.

    Give each output a different byte, or a copy past the end of two buffers would leave no trace.
    """

    def __init__(self, queue: Any, size: int, fill: int) -> None:
        self._queue, self.size, self._fill = queue, size, fill
        # A sub-buffer must start at the device's base alignment, which is given in bits.
        self._guard = max(filling.GUARD_BYTES, queue.device.mem_base_addr_align // 8)
        self._whole = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, size + 2 * self._guard)
        self.inner = self._whole.get_sub_region(self._guard, size)

    def write(self, contents: NDArray[Any] | None = None) -> None:
        """Fill the guards, and write the contents. Without contents, fill the whole buffer."""
        filling.fill(self._queue, self._whole, self._fill)
        if contents is not None:
            image = contents.view(np.uint8)
            cl.enqueue_copy(self._queue, self._whole, image, dst_offset=self._guard)

    def copy_from(self, buffer: Any) -> None:
        cl.enqueue_copy(self._queue, self.inner, buffer)

    def read(self, space: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """Read the contents into the start of `space`, and return that part."""
        cl.enqueue_copy(self._queue, space[: self.size], self.inner)
        return space[: self.size]

    def guards_hold(self) -> bool:
        guards = np.empty((2, self._guard), np.uint8)
        cl.enqueue_copy(self._queue, guards[0], self._whole)
        cl.enqueue_copy(self._queue, guards[1], self._whole, src_offset=self._guard + self.size)
        return bool((guards == self._fill).all())
