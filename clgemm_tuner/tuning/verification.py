"""Compares what a kernel left in a buffer with what it should have."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clgemm_tuner.model.case import Operand

_USUAL_RTOL = {16: 4e-3, 32: 2e-5, 64: 1e-12}  # by the bits of a real number
_CHUNK = 1 << 16  # elements; the temporaries stay in the cache


def mismatch(actual: NDArray[Any], expected: NDArray[Any], atol: float, rtol: float) -> str | None:
    """Describes the first element that is out of bounds. NaN matches only an expected NaN."""
    for start in range(0, len(expected), _CHUNK):
        got, wanted = actual[start : start + _CHUNK], expected[start : start + _CHUNK]
        right = _close(got, wanted, atol, rtol)
        if not right.all():
            first = int(np.argmin(right))
            allowed = f" (atol {atol:.3g}, rtol {rtol:.3g})" if atol or rtol else ""
            return f"element {start + first} is {got[first]}, not {wanted[first]}{allowed}"
    return None


def with_tolerances(operand: Operand) -> Operand:
    """Fills in those left open: none for integers, else enough for a sum in another order.

    A result near 0 may come from terms that cancel, so atol follows the typical element.
    """
    if operand.expected is None or None not in (operand.atol, operand.rtol):
        return operand
    numbers = operand.expected
    if numbers.dtype.names:
        numbers = numbers[numbers.dtype.names[0]]
    rtol = atol = 0.0
    if numbers.dtype.kind in "fc":
        rtol = _USUAL_RTOL.get(np.finfo(numbers.dtype).bits, 0.0)
        sizes = np.abs(numbers[np.isfinite(numbers) & (numbers != 0)])
        atol = rtol * float(np.median(sizes)) if sizes.size else 0.0
    return replace(
        operand,
        atol=atol if operand.atol is None else operand.atol,
        rtol=rtol if operand.rtol is None else operand.rtol,
    )


def same_bytes(first: NDArray[np.uint8], second: NDArray[np.uint8]) -> bool:
    whole = len(first) // 8 * 8
    return np.array_equal(first[whole:], second[whole:]) and np.array_equal(
        first[:whole].view(np.uint64), second[:whole].view(np.uint64)
    )


def _close(got: NDArray[Any], wanted: NDArray[Any], atol: float, rtol: float) -> NDArray[np.bool_]:
    if got.dtype.names:  # a struct or an OpenCL vector
        fields = [_close(got[name], wanted[name], atol, rtol) for name in got.dtype.names]
        columns = np.column_stack([field.reshape(len(got), -1) for field in fields])
        return np.asarray(columns.all(axis=1))
    with np.errstate(all="ignore"):
        if got.dtype.kind in "fc":
            right = np.abs(got - wanted) <= atol  # the usual answer, at a fifth of the cost
            if not right.all():
                right = np.isclose(got, wanted, rtol, atol, equal_nan=True)
        elif atol or rtol:
            right = np.isclose(got.astype(float), wanted.astype(float), rtol, atol)
        else:
            right = got == wanted
    return np.asarray(right)
