"""An image on the device, with the methods of a `GuardedBuffer`."""

from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from clgemm_tuner.model.case import ImageLayout
from clgemm_tuner.runtime.images import new_image, whole_region


class DeviceImage:
    """An image has no guards, because it is addressed by coordinates and cannot lie in a buffer."""

    def __init__(self, queue: Any, size: int, layout: ImageLayout) -> None:
        self._queue, self._size, self._region = queue, size, whole_region(layout)
        self.inner = new_image(queue.context, layout)

    def write(self, contents: NDArray[Any]) -> None:
        cl.enqueue_copy(self._queue, self.inner, contents, **self._region)

    def copy_from(self, buffer: Any) -> None:
        cl.enqueue_copy(self._queue, self.inner, buffer, offset=0, **self._region)

    def read(self, space: NDArray[np.uint8]) -> NDArray[np.uint8]:
        cl.enqueue_copy(self._queue, space[: self._size], self.inner, **self._region)
        return space[: self._size]

    def guards_hold(self) -> bool:
        return True
