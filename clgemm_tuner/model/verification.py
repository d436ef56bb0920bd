"""Compares what a kernel left in a buffer with what it should have."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clgemm_tuner.model.case import Operand, Tolerance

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
        # Leaves out what overflows in both, and what lies between the columns.
        counts = (got != wanted) | (np.isfinite(wanted) & (wanted != before))
        error += float(np.linalg.norm(got[counts] - wanted[counts])) ** 2
        norm += float(np.linalg.norm(wanted[counts])) ** 2
    relative = math.sqrt(error / (norm or 1))
    return Accuracy(relative, float(np.max(operand.atol)), operand.rtol, operand.seconds)


def mismatch(actual: NDArray[Any], operand: Operand) -> str | None:
    """Describes the first element that is out of bounds. NaN matches only an expected NaN."""
    found = first_mismatch(actual, operand)
    return found[1] if found else None


def first_mismatch(actual: NDArray[Any], operand: Operand, base: int = 0) -> tuple[int, str] | None:
    """Its index too, counted from `base`."""
    expected, atols, rtol = operand.expected, operand.atol, operand.rtol
    assert expected is not None and atols is not None and rtol is not None
    for start in range(0, len(expected), _CHUNK):
        chunk = slice(start, start + _CHUNK)
        got, wanted = actual[chunk], expected[chunk]
        atol = atols[chunk] if isinstance(atols, np.ndarray) else atols
        right = _close(got, wanted, atol, rtol)
        if not right.all():
            first = int(np.argmin(right))
            its_atol = np.broadcast_to(atol, len(got))[first]
            allowed = f" (atol {its_atol:.3g}, rtol {rtol:.3g})" if its_atol or rtol else ""
            index = base + start + first
            return index, f"element {index} is {got[first]}, not {wanted[first]}{allowed}"
    return None


def with_tolerances(operand: Operand) -> Operand:
    """Fills in those left open: none for integers, else enough for a sum in another order."""
    if operand.expected is None:
        return operand
    numbers, is_struct = operand.expected, bool(operand.expected.dtype.names)
    if numbers.dtype.names:
        numbers = numbers[numbers.dtype.names[0]]
    if numbers.dtype.kind not in "fc":
        return replace(operand, atol=operand.atol or 0.0, rtol=operand.rtol or 0.0)
    rtol, atol = operand.rtol, operand.atol
    if rtol is None:
        rtol = _USUAL_RTOL.get(np.finfo(numbers.dtype).bits, 0.0)
    if atol is None:
        # A result near 0 may come from terms that cancel, so atol follows the typical element.
        sizes = np.abs(numbers[np.isfinite(numbers) & (numbers != 0)])
        atol = rtol * float(np.median(sizes)) if sizes.size else 0.0
        if not is_struct:
            atol = _too_tight_for_no_change(atol, operand.initial, numbers)
    return replace(operand, atol=atol, rtol=rtol)


def _too_tight_for_no_change(atol: float, before: NDArray[Any], after: NDArray[Any]) -> Tolerance:
    """So that a small element cannot be skipped. But 0 is often right for what rounds near it."""
    with np.errstate(all="ignore"):
        change = np.abs(after - before)
    could_pass = (change <= atol) & (change > 0) & (before != 0)
    return np.where(could_pass, change / 2, atol) if could_pass.any() else atol


def same_bytes(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> bool:
    whole = len(first) // 8 * 8
    return np.array_equal(first[whole:], second[whole:]) and np.array_equal(
        first[:whole].view(np.uint64), second[:whole].view(np.uint64)
    )


def _close(
    got: NDArray[Any], wanted: NDArray[Any], atol: Tolerance, rtol: float
) -> NDArray[np.bool_]:
    if got.dtype.names:  # a struct or an OpenCL vector
        fields = [_close(got[name], wanted[name], atol, rtol) for name in got.dtype.names]
        columns = np.column_stack([field.reshape(len(got), -1) for field in fields])
        return np.asarray(columns.all(axis=1))
    if got.dtype.name in ("float16", "bfloat16"):
        # NumPy is slow with these, and most agree to the bit.
        right = got.view(np.uint16) == wanted.view(np.uint16)
        rest = np.flatnonzero(~right)
        got_wide, wanted_wide = (one[rest].astype(np.float32) for one in (got, wanted))
        right[rest] = _close(got_wide, wanted_wide, np.broadcast_to(atol, len(got))[rest], rtol)
        return np.asarray(right)
    with np.errstate(all="ignore"):
        if got.dtype.kind in "fc":
            right = np.abs(got - wanted) <= atol  # the usual answer, at a fifth of the cost
            if not right.all():
                right = np.isclose(got, wanted, rtol, atol, equal_nan=True)
        elif np.any(atol) or rtol:
            right = np.isclose(got.astype(float), wanted.astype(float), rtol, atol)
        else:
            right = got == wanted
    return np.asarray(right)
