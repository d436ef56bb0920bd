"""Element types, and CLBlast's precision codes for them."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Element:
    precision: int
    dtype: np.dtype[Any]  # as it is stored
    computed: np.dtype[Any]  # as it is multiplied and summed

    @property
    def size(self) -> int:
        return self.dtype.itemsize

    @property
    def computed_size(self) -> int:
        return self.computed.itemsize

    @property
    def is_narrowed(self) -> bool:
        """Whether storing a result rounds it."""
        return self.dtype != self.computed

    @property
    def is_complex(self) -> bool:
        return self.dtype.kind == "c"

    @property
    def parts(self) -> int:
        """The real numbers in an element."""
        return 2 if self.is_complex else 1

    @property
    def part_dtype(self) -> np.dtype[Any]:
        """One of them, as it is stored."""
        return np.finfo(self.dtype).dtype

    @property
    def c_name(self) -> str:
        """One of them, as it is computed."""
        return "double" if self.computed_size == 8 * self.parts else "float"

    @property
    def extension(self) -> str | None:
        """What a device must list to compute in this type."""
        return "cl_khr_fp64" if self.c_name == "double" else None

    @property
    def roundoff(self) -> float:
        """The largest relative error of one rounding in a computation."""
        return float(np.finfo(self.computed).eps) / 2


ELEMENTS = {
    precision: Element(precision, np.dtype(stored), np.dtype(computed))
    for precision, stored, computed in (
        (16, "float16", "float32"),
        (32, "float32", "float32"),
        (64, "float64", "float64"),
        (3232, "complex64", "complex64"),
        (6464, "complex128", "complex128"),
    )
}
