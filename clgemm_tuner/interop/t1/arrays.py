"""Makes the arguments of a T1 file's kernel, and the results that it expects."""

import contextlib
import functools
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clgemm_tuner.interop.t1.document import Argument, Fill, ReferenceArgument, choice
from clgemm_tuner.interop.t1.expressions import Allowance, T1Expression
from clgemm_tuner.model.case import Operand
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.vectorised import over_all_paths
from clgemm_tuner.model.verification import mismatch

MAX_BYTES = 16 << 30  # of all the arrays
_INTEGERS = [f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("", "u")]
_FLOAT = re.compile(r"(half|float|double)(2|4|8|16)?")
_FLOATS = {"half": "float16", "float": "float32", "double": "float64"}
_METHODS = ("SideBySideComparison", "SideBySideRelativeComparison", "AbsoluteDifference")
# KTT's default threshold. Its relative comparison also passes any difference up to this.
_THRESHOLD = 1e-4
_CHUNK, _SPOT_CHECKS = 1 << 16, 4


def element_type(argument: Argument, place: str) -> tuple[np.dtype[Any], int]:
    """Return the type of the numbers in an element, and how many there are."""
    name = argument.type.strip().casefold()
    if found := _FLOAT.fullmatch(name):
        return np.dtype(_FLOATS[found[1]]), int(found[2] or 1)
    name = choice(name, f"the Type of {place}", *_INTEGERS, *_FLOATS, "bool", "custom")
    if name != "custom":
        return np.dtype("uint8" if name == "bool" else name), 1
    if (argument.type_size or 0) < 1:
        raise UsageError(f"{place} has a custom type; give its TypeSize")
    return np.dtype("uint8"), argument.type_size or 0


def scalar(argument: Argument, place: str) -> Any:
    dtype, width = element_type(argument, place)
    if argument.fill_type:
        choice(argument.fill_type, f"the FillType of the scalar {place}", "Constant")
    if argument.type.casefold() == "custom":
        raise UsageError(f"{place} is a scalar of a custom type, which T1 cannot give a value")
    value = _fill_value(argument, dtype, place)
    if width == 1:
        return value
    return np.array((value,) * width, [(f"s{x}", dtype) for x in range(width)])[()]


class ArrayMaker:
    """Fills the arrays of one file. Random ones are the same in every run, so trials are reused."""

    def __init__(self, folder: Path, sizes: Mapping[str, Any], allowance: Allowance) -> None:
        """`sizes` are the names that the size of an array may read."""
        self._folder, self._sizes, self._allowance = folder, sizes, allowance
        self._count = self._bytes = 0

    def length(self, argument: Argument, place: str) -> int | None:
        """Return an array's count of numbers, if it is given, and count them towards the limit."""
        dtype, width = element_type(argument, place)
        if argument.size is None:
            return None
        size = T1Expression(argument.size, f"the Size of {place}", self._sizes)
        count = size.evaluate(self._sizes, self._allowance)
        if not isinstance(count, int | float) or count < 1 or count % 1:
            raise UsageError(
                f"the Size of {place}, {size.text!r}, is not a whole number above 0. "
                "A parameter stands for the list of its values there, as in max(TILE)"
            )
        self._reserve(int(count) * width * dtype.itemsize)
        return int(count) * width

    def filled(self, fill: Fill, dtype: np.dtype[Any], length: int | None, place: str) -> Any:
        kinds = "Constant", "Random", "Generator", "BinaryRaw"
        kind = choice(fill.fill_type or "Constant", f"the FillType of {place}", *kinds)
        self._count += 1
        if kind == "BinaryRaw":
            return self._from_file(self._folder / fill.data_source, dtype, length, place)
        if length is None:
            raise UsageError(f"{place} has no Size; give one")
        if kind == "Generator":
            generator = T1Expression(fill.data_source, f"the DataSource of {place}", ["i"])
            return self._generated(generator, dtype, length, place)
        if kind == "Constant":
            return np.full(length, _fill_value(fill, dtype, place, default=0))
        # As in KTT, random values are uniform from 0 to the FillValue.
        seed = [self._count] if fill.random_seed is None else abs(fill.random_seed)
        random, most = np.random.default_rng(seed), _fill_value(fill, dtype, place, default=1)
        if dtype.kind != "f":
            return random.integers(min(most, 0), max(most, 0), length, dtype, endpoint=True)
        wide = np.float64 if dtype == np.float64 else np.float32
        return (random.random(length, wide) * most).astype(dtype, copy=False)

    def expected(self, reference: ReferenceArgument, target: NDArray[Any]) -> Any:
        """Return the right contents of `target`, or a function that checks it by KTT's method."""
        place = f"the reference for {reference.target_name}"
        self._reserve(target.nbytes)
        wanted = self.filled(reference, target.dtype, len(target), place)
        method, threshold = reference.validation_method, reference.validation_threshold
        if target.dtype.kind != "f" or (not method and threshold is None):
            return wanted
        method = choice(method or _METHODS[0], f"the ValidationMethod of {place}", *_METHODS)
        threshold = _THRESHOLD if threshold is None else threshold
        if method == "AbsoluteDifference":
            return functools.partial(_sum_is_close, wanted, threshold)
        is_relative = method == "SideBySideRelativeComparison"
        return functools.partial(_each_is_close, wanted, threshold, is_relative)

    def _reserve(self, size: int) -> None:
        self._bytes += size
        if self._bytes > MAX_BYTES:
            raise UsageError(
                f"its arrays are over the limit of {MAX_BYTES >> 30} GiB; use smaller ones"
            )

    def _from_file(self, path: Path, dtype: np.dtype[Any], length: int | None, place: str) -> Any:
        if not os.path.isfile(path):
            raise UsageError(f"the DataSource of {place}, {path}, is not a file; put it there")
        size = path.stat().st_size
        if length is None:
            self._reserve(size)
        if size % dtype.itemsize or not size or length not in (None, size // dtype.itemsize):
            count = "a whole number" if length is None else f"{length:,}"
            raise UsageError(
                f"{path} has {size:,} bytes, which is not {count} of {dtype}, for {place}"
            )
        try:
            return np.fromfile(path, dtype)
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}; check the file") from None

    def _generated(
        self, generator: T1Expression, dtype: np.dtype[Any], length: int, place: str
    ) -> Any:
        array, of_index = np.empty(length, dtype), generator.as_function({}, self._allowance)
        at: Callable[[Any], Any] = of_index if generator.names else lambda _: of_index()
        try:
            for start in range(0, length, _CHUNK):
                indices = np.arange(start, min(start + _CHUNK, length))
                with np.errstate(all="raise", under="ignore"):
                    array[indices] = _at_each(at, indices)
        except UsageError:
            raise
        except (ArithmeticError, TypeError, ValueError) as error:
            raise UsageError(f"the DataSource of {place} gives no {dtype} ({error})") from None
        return array


def _at_each(function: Callable[[Any], Any], indices: NDArray[Any]) -> Any:
    """Return the function's values. It gets the whole array, unless that changes its results."""
    with contextlib.suppress(UsageError, ArithmeticError):
        values = np.broadcast_to(over_all_paths(function, [indices]), indices.shape)
        spots = np.linspace(0, len(indices) - 1, _SPOT_CHECKS, dtype=int)
        if all(values[spot] == function(int(indices[spot])) for spot in spots):
            return values
    return [function(index) for index in indices.tolist()]


def _fill_value(fill: Fill, dtype: np.dtype[Any], place: str, default: int | None = None) -> Any:
    value = default if fill.fill_value is None else fill.fill_value
    if value is None:
        raise UsageError(f"{place} has no FillValue; give one")
    with contextlib.suppress(ArithmeticError, ValueError), np.errstate(over="raise"):
        if dtype.kind == "f" or np.iinfo(dtype).min <= int(value) == value <= np.iinfo(dtype).max:
            return dtype.type(value)
    raise UsageError(f"the FillValue of {place} is {value}, which {dtype} cannot hold")


def _each_is_close(wanted: Any, threshold: float, is_relative: bool, actual: Any) -> bool:
    atol = np.maximum(threshold * np.abs(wanted), _THRESHOLD) if is_relative else threshold
    if fault := mismatch(actual, Operand(wanted, wanted, atol)):
        raise AssertionError(fault)
    return True


def _sum_is_close(wanted: Any, threshold: float, actual: Any) -> bool:
    total = np.abs(actual.astype(float) - wanted).sum()
    if not total <= threshold:
        raise AssertionError(f"the differences add up to {total:.4g}, which is over {threshold:g}")
    return True
