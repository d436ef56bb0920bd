"""Copies the arrays and images of a user's kernel to the host, and names them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray
from pyopencl.array import Array

from clgemm_tuner.model.case import ImageLayout
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.runtime.images import read_image
from clgemm_tuner.tuning.user.launches import ScratchArray


@dataclass(frozen=True, eq=False)
class NamedArray:
    """An array or an image of the call, under the name that plans and logs use for it."""

    name: str
    contents: NDArray[Any]
    image: ImageLayout | None = None

    @property
    def order(self) -> Any:
        """The order of its elements on the device: by columns if it is Fortran-ordered."""
        return "F" if self.contents.flags.fnc else "C"


class Arrays:
    """The arrays of one call of `tune_kernel`.

    Each position in `arguments` gets its own copy. A launch that has arguments of its own shares
    one of those by passing the same object, and any other array that it passes is added.
    """

    def __init__(self, arguments: Sequence[Any]) -> None:
        self.by_position = {
            position: _named(f"argument {position}", value)
            for position, value in enumerate(arguments)
            if _is_array(value)
        }
        self.arguments = [self.by_position.get(at, value) for at, value in enumerate(arguments)]
        self._given = list(arguments)
        self._added: list[tuple[Any, NamedArray]] = []
        self._scratch_names: dict[ScratchArray, str] = {}

    @property
    def all(self) -> list[NamedArray]:
        return [*self.by_position.values(), *(named for _, named in self._added)]

    def resolve(self, value: Any, label: str) -> Any:
        """Return the `NamedArray` for an array, and any other argument as it is."""
        if not _is_array(value):
            return value
        positions = [at for at, given in enumerate(self._given) if given is value]
        if len(positions) > 1:
            raise UsageError(
                f"{label} is the array at both positions {positions[0]} and {positions[1]} of "
                "`arguments`; list it there once"
            )
        if positions:
            return self.by_position[positions[0]]
        if not (added := [named for given, named in self._added if given is value]):
            is_taken = any(named.name == label for _, named in self._added)  # by the same kernel
            added = [_named(f"{label} ({len(self._added)})" if is_taken else label, value)]
            self._added.append((value, added[0]))
        return added[0]

    def scratch_name(self, scratch: ScratchArray) -> str:
        return self._scratch_names.setdefault(scratch, f"scratch array {len(self._scratch_names)}")


def on_host(label: str, value: Any) -> NDArray[Any]:
    if isinstance(value, cl.Image):
        return read_image(value, label)[0]
    if isinstance(value, Array) and not value.flags.forc:
        raise UsageError(f"{label} is a strided view; give a contiguous array")
    array = np.asarray(value.get() if isinstance(value, Array) else value)
    if not array.size or array.dtype.hasobject:
        raise UsageError(f"{label} holds no numbers; give an array that does")
    return array


def _is_array(value: Any) -> bool:
    return isinstance(value, Array | cl.Image) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _named(name: str, value: Any) -> NamedArray:
    if isinstance(value, cl.Image):
        return NamedArray(name, *read_image(value, name))
    return NamedArray(name, on_host(name, value))
