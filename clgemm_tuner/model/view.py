"""Where the elements of a vector, a matrix or a batch of matrices lie in their buffer."""

from __future__ import annotations

import math
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class View(NamedTuple):
    """All in elements. A batch comes first, as in NumPy."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int = 0

    @classmethod
    def column_major(
        cls, shape: tuple[int, ...], offset: int = 0, gap: int = 0, step: int = 1
    ) -> View:
        """With rows `step` apart, and `gap` elements between columns and between matrices."""
        if not shape:
            return cls((), (), offset)
        rows = max(shape[-2:][0], 1)
        ld = rows * abs(step) + gap
        strides = (ld * shape[-1] + gap, step, ld)[-len(shape) :] if shape[1:] else (step,)
        return cls(shape, strides, offset + (rows - 1) * max(-step, 0))

    @classmethod
    def dense(cls, shape: tuple[int, ...], order: str) -> View:
        """`order` is "C" or "F"."""
        faster = [shape[axis + 1 :] if order == "C" else shape[:axis] for axis in range(len(shape))]
        return cls(shape, tuple(map(math.prod, faster)))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def rows(self) -> int:
        return self.shape[-2:][0]

    @property
    def columns(self) -> int:
        return self.shape[-1] if self.shape[1:] else 1

    @property
    def batch(self) -> int:
        return self.shape[0] if self.shape[2:] else 1

    @property
    def inc(self) -> int:
        """From a row to the next. A stride that is never taken is the one that suits vectors."""
        return self.strides[-2:][0] if self.rows > 1 and self.size else 1

    @property
    def ld(self) -> int:
        """From a column to the next."""
        return self.strides[-1] if self.columns > 1 and self.size else 0

    @property
    def stride(self) -> int:
        """From a matrix of the batch to the next."""
        return self.strides[0] if self.batch > 1 else 0

    def places(self, name: str) -> dict[str, int]:
        """The kernel arguments that locate it as the operand `name`."""
        kinds = ("offset", "inc", "ld", "stride") if self.shape else ("offset",)
        return {f"{name}_{kind}": getattr(self, kind) for kind in kinds}

    @property
    def transposed(self) -> View:
        shape, strides = ((*x[:-2], x[-1], x[-2]) for x in (self.shape, self.strides))
        return View(shape, strides, self.offset)

    def broadcast(self, shape: tuple[int, ...]) -> View:
        """As in NumPy."""
        own = (step if size > 1 else 0 for size, step in zip(self.shape, self.strides, strict=True))
        return View(shape, (*[0] * (len(shape) - len(self.shape)), *own), self.offset)

    @property
    def is_by_rows(self) -> bool:
        """Whether its transpose is the better column-major matrix."""
        if min(self.rows, self.columns) <= 1:
            return self.rows < self.columns
        return abs(self.ld) < abs(self.inc)

    @property
    def start(self) -> int:
        """The place of the element that lies first."""
        reaches = (min((n - 1) * step, 0) for n, step in zip(self.shape, self.strides, strict=True))
        return self.offset + sum(reaches)

    @property
    def end(self) -> int:
        """The least length of a buffer that holds it."""
        reaches = (max((n - 1) * step, 0) for n, step in zip(self.shape, self.strides, strict=True))
        return self.offset + sum(reaches) + 1

    def of(self, buffer: NDArray[Any]) -> NDArray[Any]:
        """Its elements in a flat array."""
        size = buffer.itemsize
        strides = [stride * size for stride in self.strides]
        return np.ndarray(self.shape, buffer.dtype, buffer, self.offset * size, strides)

    @property
    def repeats_elements(self) -> bool:
        """Whether two of its elements share a place, as in a broadcast."""
        rest = self._phantom()
        while rest.ndim and rest.size:
            if np.shares_memory(rest[:1], rest[1:]):
                return True
            rest = rest[0, ...]
        return False

    def overlaps(self, other: View) -> bool:
        """Whether two views of one buffer share an element."""
        return bool(np.shares_memory(self._phantom(), other._phantom()))

    def _phantom(self) -> Any:
        """A NumPy array of bytes with this layout. It has no memory, and is never read."""
        interface = {
            "version": 3,
            "typestr": "|u1",
            "shape": self.shape,
            "strides": self.strides,
            "data": (self.offset + 4096, True),
        }
        return np.asarray(SimpleNamespace(__array_interface__=interface))
