"""Test cases for any built-in routine: random data, NumPy's results, and error bounds."""

import functools
import math
import time
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clgemm_tuner.model.case import Case, Operand
from clgemm_tuner.model.digest import digest, record_text
from clgemm_tuner.model.expression import evaluator
from clgemm_tuner.model.interface import Interface
from clgemm_tuner.model.number_type import COMPLEX_INT8, FLOAT8, limits
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.view import View

from .arguments import element_of

Arrays = Mapping[str, NDArray[Any]]
_DATA_VERSION = 2  # increase it when the data or the bounds change, so old trials are not reused
_SMALLEST_PRODUCT = 0.25
_INT8_SCALE = 128
# Of TF32's inputs, which the hardware may truncate. Hopper's short sums of fp8 lose no more.
_TENSOR_CORE_ROUNDOFF = 2**-10
_BETWEEN_OUTPUTS = -12345  # not NaN, which would hide a stray update
_ROUND_SIZE, _ROUND_PLACE = 256, 64


@dataclass(frozen=True)
class BlasCase(Case):
    """One call of a routine. A subclass declares the operands, and computes the results in NumPy.

    Each real number of the data has a magnitude from 0.5 to 1, so that no missing term is too small
    to be noticed. For int8 they are 128 times as large. With `exact` they are ±1 and ±2, so that
    every sum is exact in any order.

    The names of a subclass and of its fields are part of the journal's keys. Renaming one would
    lose the trials that users have recorded.
    """

    problem: Problem
    alpha: complex = 1
    beta: complex = 0
    exact: bool = False
    offset: int = 0  # the elements before each operand
    gap: int = 0  # the elements between the columns of a matrix
    step: int = 1  # from one element of a vector to the next
    inc: int = 1  # from one row of a matrix to the next
    conjugated: str = ""  # the names of the inputs that are conjugated
    special: str = ""  # "nan" or "inf", to put into one element of the first operand

    @staticmethod
    @abstractmethod
    def declare(problem: Problem) -> Interface:
        """Return the routine's operands and scalars. The problem may lack any size or option."""

    @abstractmethod
    def results(self, arrays: Arrays) -> Arrays:
        """Return the correct outputs. `arrays` are already widened and conjugated.

        Whatever its storage, a matrix is given and returned whole.
        """

    @property
    def interface(self) -> Interface:
        return declared_interface(type(self), self.problem.sizeless)

    @property
    def extents(self) -> dict[str, Any]:
        """The value of each name in the operands' shapes."""
        return self.problem.sizes

    @property
    def shapes(self) -> dict[str, tuple[int, ...]]:
        """The shape of each operand's array, with the outputs last."""
        return self.interface.array_shapes(self.extents)

    @property
    def terms(self) -> int:
        """The number of products that are summed for each result."""
        return 1

    @property
    def reads_output(self) -> bool:
        return self.interface.reads_output(self.beta)

    @property
    def views(self) -> dict[str, View]:
        """Where each operand lies in its buffer. A contiguous one is viewed as a vector."""
        views, specs = {}, self.interface.operands
        for name, shape in self.shapes.items():
            if not shape:
                view = View((), ())
            elif specs[name].contiguous:
                view = View((math.prod(shape),), (1,), self.offset)
            else:
                step = self.inc if shape[1:] else self.step
                view = View.column_major(shape, self.offset, self.gap, step)
            is_op = specs[name].passed_as_op and specs[name].is_transposed
            views[name] = view.transposed if is_op else view
        return views

    def dtype(self, name: str) -> np.dtype[Any]:
        return self.interface.operands[name].dtype(element_of(self.problem))

    def adjust(self, arrays: Arrays) -> None:
        """Change the random data in place, where it would hide an error."""

    @property
    def key(self) -> str:
        return digest(self, _DATA_VERSION)

    def key_text(self) -> str:
        values = {one.name: getattr(self, one.name) for one in fields(self) if one.repr}
        return record_text(type(self).__name__, **values)

    @property
    def values(self) -> dict[str, Any]:
        values: dict[str, Any] = self.interface.kernel_values(self.problem.sizes)
        values |= {"alpha": self.alpha, "beta": self.beta}
        for name, view in self.views.items():
            values |= view.layout_values(name) | {f"{name}_conjugate": int(name in self.conjugated)}
        return values

    @property
    def operand_names(self) -> list[str]:
        return list(self.views)

    @functools.cached_property
    def buffer_bytes(self) -> tuple[int, ...]:
        specs, element = self.interface.operands, element_of(self.problem)
        return tuple(x.end * specs[name].dtype(element).itemsize for name, x in self.views.items())

    @property
    def description(self) -> str:
        named = {**self.problem.to_json(), "alpha": self.alpha, "beta": self.beta}
        named |= {"offset": self.offset, "gap": self.gap, "step": self.step, "inc": self.inc}
        named |= {x: getattr(self, x) for x in ("conjugated", "special") if getattr(self, x)}
        return " ".join(f"{name}={value}" for name, value in named.items())

    def simplified(self, tuned: Problem) -> Iterator[Case]:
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
        """The largest magnitude of the random inputs."""
        is_int8 = element_of(self.problem).input_type.kind == "integer"
        return _INT8_SCALE if is_int8 and not self.exact else 1

    @property
    def largest(self) -> float:
        """A magnitude that no result is likely to exceed."""
        terms = self.terms * element_of(self.problem).parts
        products = min(terms, 4 * math.sqrt(terms)) * self.scale**2
        return abs(self.alpha) * products + (2 * abs(self.beta) + 2) * self.scale

    @property
    def bound(self) -> float:
        """How far a correct result may be from NumPy's, before it is rounded to be stored.

        A chain of r roundings has an error of at most r units of the sum of the magnitudes. On data
        with random signs, 4 √r units also hold, by a wide margin. NumPy's error may be as large.
        """
        if self.exact:
            return 0.0
        element = element_of(self.problem)
        roundings = (self.terms + 2) * element.parts
        magnitudes = abs(self.alpha) * self.terms + (abs(self.beta) or self.reads_output)
        units = min(roundings, 4 * math.sqrt(roundings))
        bound = 2 * units * element.roundoff * magnitudes * element.parts * self.scale**2
        if element.compute_type == "tf32" or element.a_type in FLOAT8:
            bound += 2 * _TENSOR_CORE_ROUNDOFF * abs(self.alpha) * units
        return bound

    @property
    def relative_bound(self) -> float:
        """The relative tolerance. Rounding two close sums to a narrow type may give neighbours."""
        element = element_of(self.problem)
        is_rounded = element.is_narrowed and not (self.exact or element.is_integer)
        return float(limits(element.output).eps) if is_rounded else 0.0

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
        specs, sizes = self.interface.operands, self.problem.sizes
        for name, spec in specs.items():
            unread = _BETWEEN_OUTPUTS if spec.is_output else np.nan
            spec.storage.spoil(self._as_stored(name, arrays[name]), *self._matrix(name), unread)
        if self.special in ("nan", "inf"):
            first = next(iter(arrays.values()))
            # Work-items past the edge may repeat the last element. An infinity there shows whether
            # they cancel it by multiplying by 0.
            first.flat[-1 if self.special == "inf" else first.size // 2] = float(self.special)
        operands = {name: Operand(buffer, read_only=True) for name, buffer in buffers.items()}
        widened, began = {x: self._as_read(x, arrays[x]) for x in arrays}, time.perf_counter()
        with np.errstate(invalid="ignore"):
            results, seconds = self.results(widened), time.perf_counter() - began
        for name, result in results.items():
            initial = np.full_like(buffers[name], np.int32(_BETWEEN_OUTPUTS))
            views[name].of(initial)[...] = arrays[name]
            expected = initial.copy()
            specs[name].storage.write(result, views[name].of(expected), sizes)
            operands[name] = self._output(initial, expected, seconds)
        return operands

    def _output(self, initial: NDArray[Any], expected: NDArray[Any], seconds: float = 0) -> Operand:
        # A subnormal half is stored to fewer digits.
        atol = self.bound + self.relative_bound * float(np.finfo(np.float16).tiny)
        return Operand(initial, expected, atol, self.relative_bound, seconds=seconds)

    def _unwritten(self, name: str, length: int) -> NDArray[Any]:
        """Return a buffer of NaN, so that reading between an input's elements spoils the result."""
        dtype = self.dtype(name)
        return np.full(length, -1 if dtype.kind == "i" or dtype.names else np.nan, dtype)

    def _as_read(self, name: str, array: NDArray[Any]) -> NDArray[Any]:
        element = element_of(self.problem)
        if array.dtype == COMPLEX_INT8:
            array = array["real"] + array["imag"] * np.complex64(1j)
        # NumPy multiplies integers slowly, and doubles hold their sums exactly.
        widened = array.astype(float if element.is_integer else element.computed, copy=False)
        storage = self.interface.operands[name].storage
        whole = self._as_stored(
            name, storage.matrix(self._as_stored(name, widened), *self._matrix(name))
        )
        return whole.conj() if name in self.conjugated else whole

    def _as_stored(self, name: str, array: NDArray[Any]) -> NDArray[Any]:
        """Return A for op(A), or the reverse, if the kernels get the strides of op(A)."""
        spec = self.interface.operands[name]
        return array.swapaxes(-1, -2) if spec.passed_as_op and spec.is_transposed else array

    def _matrix(self, name: str) -> tuple[tuple[int, ...], dict[str, int]]:
        """Return the shape of the whole matrix that an operand holds, and the problem's sizes."""
        sizes = self.extents
        return tuple(map(evaluator(sizes), self.interface.operands[name].stored_shape)), sizes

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


@functools.lru_cache(maxsize=1024)
def declared_interface(case_type: type[BlasCase], sizeless: Problem) -> Interface:
    return case_type.declare(sizeless)


def _round_up(value: int, step: int) -> int:
    return -(-value // step) * step
