"""Where a matrix's elements lie in its buffer."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np


class View(NamedTuple):
    """All in elements."""

    rows: int
    columns: int
    row_stride: int
    column_stride: int
    offset: int

    @classmethod
    def of(cls, name: str, array: Any) -> View:
        size = array.dtype.itemsize
        if any(place % size for place in (*array.strides, array.offset)):
            raise ValueError(f"{name} has an offset or a stride that is not whole elements")
        (rows, columns), (down, across) = array.shape, array.strides
        return cls(int(rows), int(columns), down // size, across // size, array.offset // size)

    @property
    def transposed(self) -> View:
        return View(self.columns, self.rows, self.column_stride, self.row_stride, self.offset)

    @property
    def is_column_major(self) -> bool:
        """Whether a BLAS kernel can take it as it is, with `ld` between its columns."""
        if not self.rows or not self.columns:
            return True
        return (self.rows == 1 or self.row_stride == 1) and self.ld >= self.rows

    @property
    def ld(self) -> int:
        return self.column_stride if self.columns > 1 and self.rows else self.rows

    @property
    def is_blas_matrix(self) -> bool:
        return self.is_column_major or self.transposed.is_column_major

    @property
    def repeats_elements(self) -> bool:
        """Whether two of its elements share a place, as in a broadcast."""
        down, across = abs(self.row_stride), abs(self.column_stride)
        if (self.rows > 1 and not down) or (self.columns > 1 and not across):
            return True
        if self.rows <= 1 or self.columns <= 1:
            return False
        common = int(np.gcd(down, across))
        return across // common < self.rows and down // common < self.columns

    def overlaps(self, other: View) -> bool:
        """Whether two views of one buffer share an element."""
        return bool(np.shares_memory(self._phantom(), other._phantom()))

    def _phantom(self) -> Any:
        """A NumPy array of bytes with this layout. It has no memory, and is never read."""
        interface = {
            "version": 3,
            "typestr": "|u1",
            "shape": (self.rows, self.columns),
            "strides": (self.row_stride, self.column_stride),
            "data": (self.offset + 4096, True),
        }
        return np.asarray(SimpleNamespace(__array_interface__=interface))
