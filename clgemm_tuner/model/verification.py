"""Compares what a kernel wrote to a buffer with the correct result."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clgemm_tuner.model.case import Operand, Tolerance
from clgemm_tuner.model.number_type import is_numpy_extension

_USUAL_RTOL = {16: 4e-3, 32: 2e-5, 64: 1e-12}  # by the bits of a real number
_CHUNK = 1 << 16  # elements; the temporaries stay in the cache


class Accuracy(NamedTuple):
    norm_error: float  # relative, in the Frobenius norm
    atol: float
    rtol: float
    reference_seconds: float


def accuracy(actual: NDArray[Any], operand: Operand) -> Accuracy:
    assert operand.expected is not None and operand.atol is not None and operand.rtol is not None
    error = norm = 0.0
    wide = np.complex128 if actual.dtype.kind == "c" else np.float64
    for start in range(0, len(actual), _CHUNK):
        got, wanted, before = (
            one[start : start + _CHUNK].astype(wide)
            for one in (actual, operand.expected, operand.initial)
        )
        # Skip the elements that overflow in both arrays, and those between the columns.
        counts = (got != wanted) | (np.isfinite(wanted) & (wanted != before))
        error += float(np.linalg.norm(got[counts] - wanted[counts])) ** 2
        norm += float(np.linalg.norm(wanted[counts])) ** 2
    relative = math.sqrt(error / (norm or 1))
    return Accuracy(relative, float(np.max(operand.atol)), operand.rtol, operand.seconds)


def mismatch(actual: NDArray[Any], operand: Operand) -> str | None:
    """Describe the first element that is out of tolerance. NaN matches only an expected NaN."""
    found = first_mismatch(actual, operand)
    return found[1] if found else None


def first_mismatch(actual: NDArray[Any], operand: Operand, base: int = 0) -> tuple[int, str] | None:
    """Return the first wrong element's index, counted from `base`, and its description."""
    if operand.fields is None:
        return _first_mismatch(actual, operand, base, "")
    numbers = number_fields(actual)
    found = (_first_mismatch(numbers[x], field, base, x) for x, field in operand.fields.items())
    return min(filter(None, found), default=None)


def _first_mismatch(
    actual: NDArray[Any], operand: Operand, base: int, field: str
) -> tuple[int, str] | None:
    expected, atols, rtol = operand.expected, operand.atol, operand.rtol
    assert expected is not None and atols is not None and rtol is not None
    for start in range(0, len(expected), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        got, wanted = actual[chunk], expected[chunk]
        atol = atols[chunk] if isinstance(atols, np.ndarray) else atols
        right = _close(got, wanted, atol, rtol)
        if not right.all():
            first = np.unravel_index(np.argmin(right), right.shape)
            its_atol = np.broadcast_to(atol, right.shape)[first]
            allowed = f" (atol {its_atol:.3g}, rtol {rtol:.3g})" if its_atol or rtol else ""
            index = base + start + int(first[0])
            place = _place(index, field, first[1:])
            return index, f"{place} is {got[first]}, not {wanted[first]}{allowed}"
    return None


def _place(index: int, field: str, within: Sequence[Any]) -> str:
    subscripts = "".join(f"[{one}]" for one in within)
    return f"element {index}" + (f", field {field}{subscripts}," if field else "")


def number_fields(array: NDArray[Any], path: str = "") -> dict[str, NDArray[Any]]:
    """Return a view of each field of numbers by its path, through any nesting of structs.

    A plain array is its own only field, with an empty path. A field that is an array has more
    dimensions. The fourth component of a vector of three is left out, since it may hold anything.
    """
    names = array.dtype.names
    if not names:
        return {path: array}
    fields: dict[str, NDArray[Any]] = {}
    for name in names:
        if not (names[0] == "s0" and re.fullmatch(r"padding\d+", name)):
            fields |= number_fields(array[name], f"{path}.{name}" if path else name)
    return fields


def has_floats(array: NDArray[Any]) -> bool:
    return any(field.dtype.kind in "fc" for field in number_fields(array).values())


def with_tolerances(operand: Operand) -> Operand:
    """Fill in the tolerances that were left open, for each field of a struct by its own type.

    Integers get none, and floating-point numbers enough for a sum in another order. In a struct
    that has both, the given tolerances are for the floating-point fields only.
    """
    if operand.expected is None:
        return operand
    if not operand.expected.dtype.names:
        return _with_tolerances(operand)
    initial, is_mixed = number_fields(operand.initial), has_floats(operand.expected)
    fields = {}
    for path, expected in number_fields(operand.expected).items():
        given = (
            (0.0, 0.0) if is_mixed and not has_floats(expected) else (operand.atol, operand.rtol)
        )
        fields[path] = _with_tolerances(Operand(initial[path], expected, *given))
    return replace(operand, fields=fields)


def _with_tolerances(operand: Operand) -> Operand:
    numbers, before, rtol, atol = operand.expected, operand.initial, operand.rtol, operand.atol
    assert numbers is not None
    if not has_floats(numbers):
        return replace(operand, atol=0.0 if atol is None else atol, rtol=rtol or 0.0)
    if rtol is None:
        rtol = _USUAL_RTOL.get(np.finfo(numbers.dtype).bits, 0.0)
    if atol is not None:
        return replace(operand, rtol=rtol)
    # A result near 0 may come from terms that cancel, so atol follows the typical element.
    sizes = np.abs(numbers[np.isfinite(numbers) & (numbers != 0)])
    atol = rtol * float(np.median(sizes.astype(float))) if sizes.size else 0.0
    with np.errstate(all="ignore"):
        change = np.abs(numbers - before)
    # A small element must not pass by being skipped, so its bound shrinks until it excludes the
    # value that it starts with. But 0 is often the right result of terms that cancel, so an
    # element that starts at 0 keeps its bound, and `mark_zeros` tests it instead.
    could_pass = (change <= atol) & (change > 0)
    is_tightened, near_zero = could_pass & (before != 0), could_pass & (before == 0)
    if is_tightened.any():
        atol = np.where(is_tightened, change / 2, atol)
    return replace(operand, atol=atol, rtol=rtol, near_zero=near_zero if near_zero.any() else None)


def mark_zeros(actual: NDArray[Any], operand: Operand) -> NDArray[Any] | None:
    """Return initial contents for a second run, if `actual` may have skipped a small element.

    Such an element started at 0 and is unchanged. In the second run it starts at the zero of the
    other sign. That changes no arithmetic, but a computed zero has the same sign in both runs.
    """
    fields = {x: y for x, y in (operand.fields or {"": operand}).items() if y.near_zero is not None}
    if not fields:
        return None
    marked, is_needed = operand.initial.copy(), False
    for path, field in fields.items():
        start = number_fields(marked)[path]
        doubtful = np.asarray(field.near_zero) & _is_same_zero(number_fields(actual)[path], start)
        start[doubtful] = -start[doubtful]
        is_needed |= bool(doubtful.any())
    return marked if is_needed else None


def skipped(actual: NDArray[Any], marked: NDArray[Any], operand: Operand) -> str | None:
    """Describe the first element that still holds its mark after a run on `mark_zeros`."""
    for path, field in (operand.fields or {"": operand}).items():
        if field.near_zero is not None and field.expected is not None:
            got, start = number_fields(actual)[path], number_fields(marked)[path]
            is_marked = field.near_zero & ~_is_same_zero(start, field.initial)
            for first in np.argwhere(is_marked & _is_same_zero(got, start))[:1]:
                wanted = field.expected[tuple(first)]
                return (
                    f"{_place(first[0], path, first[1:])} was not written, and should be {wanted}"
                )
    return None


def _is_same_zero(numbers: NDArray[Any], zeros: NDArray[Any]) -> NDArray[np.bool_]:
    return np.asarray((numbers == 0) & (np.signbit(numbers.real) == np.signbit(zeros.real)))


def same_bytes(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> bool:
    whole = len(first) // 8 * 8
    return np.array_equal(first[whole:], second[whole:]) and np.array_equal(
        first[:whole].view(np.uint64), second[:whole].view(np.uint64)
    )


def _close(
    got: NDArray[Any], wanted: NDArray[Any], atol: Tolerance, rtol: float
) -> NDArray[np.bool_]:
    if got.dtype.itemsize == 2 and (got.dtype.kind == "f" or is_numpy_extension(got.dtype)):
        # NumPy is slow with these, and most agree to the bit.
        right = got.view(np.uint16) == wanted.view(np.uint16)
        rest = np.nonzero(~right)
        got_wide, wanted_wide = (one[rest].astype(np.float32) for one in (got, wanted))
        right[rest] = _close(got_wide, wanted_wide, np.broadcast_to(atol, got.shape)[rest], rtol)
        return np.asarray(right)
    with np.errstate(all="ignore"):
        if got.dtype.kind in "fc":
            right = np.abs(got - wanted) <= atol  # usually enough, at a fifth of the cost
            if not right.all():
                right = np.isclose(got, wanted, rtol, atol, equal_nan=True)
        elif np.any(atol) or rtol:
            right = np.isclose(got.astype(float), wanted.astype(float), rtol, atol)
        else:
            right = got == wanted
    return np.asarray(right)
