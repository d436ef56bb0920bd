"""Calls of any BLAS routine, with their NumPy results and error bounds."""

import math
import time
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clgemm_tuner.model.case import Case, Operand
from clgemm_tuner.model.digest import digest
from clgemm_tuner.model.number_type import COMPLEX_INT8, limits
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.view import View

from .blas_call import element_of

Arrays = Mapping[str, NDArray[Any]]
_DATA_VERSION = 2  # raise it when the data or the bound changes, to retire recorded trials
_SMALLEST_PRODUCT = 0.25
_INT8_SCALE = 128
_TF32_ROUNDOFF = 2**-10  # it may be cut rather than rounded
_BETWEEN_OUTPUTS = -12345  # a stray update of NaN would stay NaN, and go unseen
_ROUND_SIZE, _ROUND_PLACE = 256, 64


@dataclass(frozen=True)
class BlasCase(Case):
    """Random parts of magnitude 0.5 to 1, so that no term is too small to be missed.

    int8 has 128 times those, and `exact` has ±1 and ±2: every sum is then exact, in any order.
    """

    problem: Problem
    alpha: complex = 1
    beta: complex = 0
    exact: bool = False
    offset: int = 0  # elements before each operand
    gap: int = 0  # and between its columns
    step: int = 1  # from one element of a vector to the next
    inc: int = 1  # and from one row of a matrix to the next
    conjugated: str = ""  # the names of such inputs
    special: str = ""  # "nan" or "inf", which one element of the first operand holds

    @property
    @abstractmethod
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """Of the operands as they lie in memory, the output last."""

    @abstractmethod
    def results(self, arrays: Arrays) -> Arrays:
        """What the outputs must hold. `arrays` are widened and conjugated as a kernel would."""

    @property
    def terms(self) -> int:
        """How many products each result sums."""
        return 1

    @property
    def reads_output(self) -> bool:
        return self.beta != 0

    @property
    def views(self) -> dict[str, View]:
        return {
            name: View.column_major(
                shape, self.offset, self.gap, self.inc if shape[1:] else self.step
            )
            for name, shape in self.shapes.items()
        }

    def dtype(self, name: str) -> np.dtype[Any]:
        return element_of(self.problem).dtype

    def adjust(self, arrays: Arrays) -> None:
        """Changes the random data in place, where it would hide a fault."""

    @property
    def key(self) -> str:
        return digest(self, _DATA_VERSION)

    @property
    def values(self) -> dict[str, Any]:
        values: dict[str, Any] = {**self.problem.sizes, "alpha": self.alpha, "beta": self.beta}
        for name, view in self.views.items():
            values |= view.places(name) | {f"{name}_conjugate": int(name in self.conjugated)}
        return values

    @property
    def operand_names(self) -> list[str]:
        return list(self.views)

    @property
    def buffer_bytes(self) -> tuple[int, ...]:
        return tuple(view.end * self.dtype(name).itemsize for name, view in self.views.items())

    @property
    def description(self) -> str:
        named = {**self.problem.to_json(), "alpha": self.alpha, "beta": self.beta}
        named |= {"offset": self.offset, "gap": self.gap, "step": self.step, "inc": self.inc}
        named |= {x: getattr(self, x) for x in ("conjugated", "special") if getattr(self, x)}
        return " ".join(f"{name}={value}" for name, value in named.items())

    def tamer(self, tuned: Problem) -> Iterator[Case]:
        sizes = self.problem.sizes
        rounded = {x: _round_up(size, _ROUND_SIZE) for x, size in sizes.items() if x != "batch"}
        unbatched = dict.fromkeys(sizes, 1) | rounded
        offset, gap = (_round_up(one, _ROUND_PLACE) for one in (self.offset, self.gap))
        for other in (sizes, rounded, unbatched, tuned.sizes):
            yield (case := replace(self, problem=self.problem.with_sizes(other)))
            yield (case := replace(case, step=1, inc=1))
            yield (case := replace(case, offset=offset, gap=gap))
            yield (case := replace(case, offset=0, gap=0))
            yield replace(case, conjugated="")

    @property
    def scale(self) -> int:
        """Of the inputs."""
        is_int8 = element_of(self.problem).a_type.endswith("int8")
        return _INT8_SCALE if is_int8 and not self.exact else 1

    @property
    def largest(self) -> float:
        """No result is likely to be larger."""
        terms = self.terms * element_of(self.problem).parts
        products = min(terms, 4 * math.sqrt(terms)) * self.scale**2
        return abs(self.alpha) * products + (2 * abs(self.beta) + 2) * self.scale

    @property
    def bound(self) -> float:
        """How far a right element can lie from NumPy's, before it is rounded to be stored.

        A chain of r roundings errs by at most r units of the sum of magnitudes. On data with
        random signs, 4 √r units hold too, by a wide margin. NumPy's may err as far.
        """
        if self.exact:
            return 0.0
        element = element_of(self.problem)
        roundings = (self.terms + 2) * element.parts
        magnitudes = abs(self.alpha) * self.terms + (abs(self.beta) or self.reads_output)
        units = min(roundings, 4 * math.sqrt(roundings))
        bound = 2 * units * element.roundoff * magnitudes * element.parts * self.scale**2
        if element.compute_type == "tf32":
            bound += 2 * _TF32_ROUNDOFF * abs(self.alpha) * units
        return bound

    @property
    def relative_bound(self) -> float:
        """Two sums that differ at all may be stored as neighbours."""
        element = element_of(self.problem)
        return float(limits(element.output).eps) if element.is_narrowed and not self.exact else 0.0

    @property
    def could_hide_a_term(self) -> bool:
        slack = self.bound + self.relative_bound * self.largest
        return 4 * slack >= _SMALLEST_PRODUCT * abs(self.alpha) * self.scale**2

    def operands(self) -> dict[str, Operand]:
        views, random = self.views, np.random.default_rng(0)
        buffers = {name: self._unwritten(name, view.end) for name, view in views.items()}
        arrays = {name: view.of(buffers[name]) for name, view in views.items()}
        for array in list(arrays.values())[: None if self.reads_output else -1]:
            self._fill(array.T, random)
        self.adjust(arrays)
        if self.special in ("nan", "inf"):
            first = next(iter(arrays.values()))
            # Lanes past the edge may repeat the last element, and infinity times 0 would show.
            first.flat[-1 if self.special == "inf" else first.size // 2] = float(self.special)
        operands = {name: Operand(buffer, read_only=True) for name, buffer in buffers.items()}
        widened, began = {x: self._as_read(x, arrays[x]) for x in arrays}, time.perf_counter()
        with np.errstate(invalid="ignore"):
            results, seconds = self.results(widened), time.perf_counter() - began
        for name, result in results.items():
            initial = np.full_like(buffers[name], _BETWEEN_OUTPUTS)
            views[name].of(initial)[...] = arrays[name]
            expected = initial.copy()
            views[name].of(expected)[...] = result
            operands[name] = self._output(initial, expected, seconds)
        return operands

    def _output(self, initial: NDArray[Any], expected: NDArray[Any], seconds: float = 0) -> Operand:
        # A subnormal half is stored to fewer digits.
        atol = self.bound + self.relative_bound * float(np.finfo(np.float16).tiny)
        return Operand(initial, expected, atol, self.relative_bound, seconds=seconds)

    def _unwritten(self, name: str, length: int) -> NDArray[Any]:
        """NaN between the elements of an input spoils any result that reads it."""
        dtype = self.dtype(name)
        return np.full(length, -1 if dtype.kind == "i" or dtype.names else np.nan, dtype)

    def _as_read(self, name: str, array: NDArray[Any]) -> NDArray[Any]:
        element = element_of(self.problem)
        if array.dtype == COMPLEX_INT8:
            array = array["real"] + array["imag"] * np.complex64(1j)
        # NumPy multiplies integers slowly, and doubles hold their sums exactly.
        widened = array.astype(float if element.is_integer else element.computed, copy=False)
        return widened.conj() if name in self.conjugated else widened

    def _draw(self, random: np.random.Generator, shape: tuple[int, ...]) -> NDArray[Any]:
        element = element_of(self.problem)
        number = np.dtype(np.float32) if element.is_integer else element.computed
        real, count = np.finfo(number).dtype, math.prod(shape) * element.parts
        if self.exact:
            drawn = np.array([-2, -1, 1, 2], real)[random.integers(4, size=count, dtype=np.uint8)]
        else:
            drawn = random.random(count, dtype=real)
            drawn -= 0.5
            drawn += np.copysign(real.type(0.5), drawn)
            if self.scale > 1:
                drawn = np.floor(drawn * self.scale).clip(max=self.scale - 1)
        return drawn.view(number).reshape(shape)

    def _fill(self, array: NDArray[Any], random: np.random.Generator) -> None:
        numbers = self._draw(random, array.shape)
        if array.dtype == COMPLEX_INT8:
            array["real"], array["imag"] = numbers.real, numbers.imag
        else:
            array[...] = numbers


def _round_up(value: int, step: int) -> int:
    return -(-value // step) * step
