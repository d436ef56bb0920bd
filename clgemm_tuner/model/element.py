"""Element types, and CLBlast's precision codes for them."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Element:
    precision: int
    c_name: str
    dtype: np.dtype[Any]
    extension: str | None = None  # what a device must list to compute in this type

    @property
    def size(self) -> int:
        return self.dtype.itemsize

    @property
    def roundoff(self) -> float:
        """The largest relative error of one rounding."""
        return float(np.finfo(self.dtype).eps) / 2


ELEMENTS = {
    element.precision: element
    for element in (
        Element(32, "float", np.dtype(np.float32)),
        Element(64, "double", np.dtype(np.float64), "cl_khr_fp64"),
    )
}
