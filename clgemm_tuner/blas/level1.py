"""The routines on vectors.

A reduction writes its result to `out`, an array with no dimensions, if that is given.
"""

from typing import Any, NamedTuple

import numpy as np
from pyopencl.array import Array

from clgemm_tuner.blas.launcher import Events, Explaining, Scalar, launcher
from clgemm_tuner.blas.operands import dtypes_of
from clgemm_tuner.blas.small_arrays import numbers_as_array, queue_for, real_part, uploaded
from clgemm_tuner.blas.vector_operations import (
    CopyOperation,
    Reduction,
    RotationGenerator,
    RotOperation,
    VectorOperation,
    shared_type,
)
from clgemm_tuner.model.element import vector_element
from clgemm_tuner.model.number_type import dtype_of, name_of

__all__ = [
    "asum",
    "axpy",
    "copy",
    "dot",
    "dotc",
    "iamax",
    "iamin",
    "imax",
    "imin",
    "nrm2",
    "rot",
    "rotg",
    "rotm",
    "rotmg",
    "scal",
    "sum",
    "swap",
]

_axpy = launcher(VectorOperation("axpy", "xaxpy"))
_scal = launcher(VectorOperation("scal", "xaxpy"))
_copy = launcher(CopyOperation())
_swap = launcher(VectorOperation("swap", "xaxpy"))
_rot = launcher(RotOperation())
_rotm = launcher(VectorOperation("rotm", "xaxpy"))
_rotg = launcher(RotationGenerator("rotg", "xaxpy"))
_rotmg = launcher(RotationGenerator("rotmg", "xaxpy"))
_dot = launcher(Reduction("dot"))
_dotc = launcher(Reduction("dotc", "dot", conjugated="x"))
_nrm2 = launcher(Reduction("nrm2"))
_asum = launcher(Reduction("asum"))
_sum = launcher(Reduction("sum"))
_iamax = launcher(Reduction("iamax"))
_iamin = launcher(Reduction("iamin"))
_imax = launcher(Reduction("imax"))
_imin = launcher(Reduction("imin"))


def axpy(x: Any, y: Any, *, alpha: Scalar = 1, queue: Any = None, wait_for: Events = None) -> Any:
    """Return `y += alpha * x`."""
    return _axpy.launch((x,), (y,), (alpha,), (), queue, wait_for)


def scal(x: Any, *, alpha: Scalar = 1, queue: Any = None, wait_for: Events = None) -> Any:
    """Return `x *= alpha`."""
    return _scal.launch((), (x,), (alpha,), (), queue, wait_for)


def copy(x: Any, y: Any, *, queue: Any = None, wait_for: Events = None) -> Any:
    """Copy `x` into `y`, and return `y`. If the types differ, each value is rounded once."""
    return _copy.launch((x,), (y,), (), (), queue, wait_for)


def swap(x: Any, y: Any, *, queue: Any = None, wait_for: Events = None) -> tuple[Any, Any]:
    """Exchange the contents of `x` and `y`, and return both."""
    first, second = _swap.launch((), (x, y), (), (), queue, wait_for)
    return first, second


def dot(x: Any, y: Any, out: Any = None, *, queue: Any = None, wait_for: Events = None) -> Any:
    """Return the sum of `x * y`."""
    return _dot.launch((x, y), (out,), (), (), queue, wait_for)


def dotc(x: Any, y: Any, out: Any = None, *, queue: Any = None, wait_for: Events = None) -> Any:
    """Return the sum of `conj(x) * y`."""
    return _dotc.launch((x, y), (out,), (), (), queue, wait_for)


def nrm2(x: Any, out: Any = None, *, queue: Any = None, wait_for: Events = None) -> Any:
    """Return the Euclidean norm, with no intermediate overflow or underflow."""
    return _nrm2.launch((x,), (out,), (), (), queue, wait_for)


def asum(x: Any, out: Any = None, *, queue: Any = None, wait_for: Events = None) -> Any:
    """Return the sum of `|real| + |imaginary|`."""
    return _asum.launch((x,), (out,), (), (), queue, wait_for)


def sum(x: Any, out: Any = None, *, queue: Any = None, wait_for: Events = None) -> Any:
    """Return the sum of the elements."""
    return _sum.launch((x,), (out,), (), (), queue, wait_for)


def iamax(x: Any, out: Any = None, *, queue: Any = None, wait_for: Events = None) -> Any:
    """Return the first index, counted from 0, of the largest `|real| + |imaginary|`."""
    return _iamax.launch((x,), (out,), (), (), queue, wait_for)


def iamin(x: Any, out: Any = None, *, queue: Any = None, wait_for: Events = None) -> Any:
    """Return the first index, counted from 0, of the smallest `|real| + |imaginary|`."""
    return _iamin.launch((x,), (out,), (), (), queue, wait_for)


def imax(x: Any, out: Any = None, *, queue: Any = None, wait_for: Events = None) -> Any:
    """Return the first index of the largest element. For complex numbers it is `iamax`."""
    return _imax.launch((x,), (out,), (), (), queue, wait_for)


def imin(x: Any, out: Any = None, *, queue: Any = None, wait_for: Events = None) -> Any:
    """Return the first index of the smallest element. For complex numbers it is `iamin`."""
    return _imin.launch((x,), (out,), (), (), queue, wait_for)


def rot(
    x: Any, y: Any, *, c: Scalar, s: Scalar, queue: Any = None, wait_for: Events = None
) -> tuple[Any, Any]:
    """Set `x, y = c * x + s * y, c * y - conj(s) * x`, and return both. `c` must be real."""
    first, second = _rot.launch((), (x, y), (c, s), (), queue, wait_for)
    return first, second


def rotm(
    x: Any, y: Any, param: Any, *, queue: Any = None, wait_for: Events = None
) -> tuple[Any, Any]:
    """Set `x, y = h11 * x + h12 * y, h21 * x + h22 * y`, and return both.

    `param` is `(flag, h11, h21, h12, h22)`. A flag of 0 implies that h11 and h22 are 1, a flag of 1
    that h21 is -1 and h12 is 1, and a flag of -2 that nothing changes. With -1 all four are read.
    """
    if not isinstance(param, Array):
        name = shared_type(dtypes_of({"x": x, "y": y}))
        values = numbers_as_array("param", param, dtype_of(vector_element(name, name).c_name))
        param = uploaded(queue_for(queue, x=x, y=y), values)
    first, second = _rotm.launch(
        (_widened(param, queue, wait_for),), (x, y), (), (), queue, wait_for
    )
    return first, second


class Rotation(NamedTuple):
    """The rotation `c, s` that turns (a, b) into (r, 0). `z` is what BLAS's rotg leaves in b."""

    c: Any
    s: Any
    r: Any
    z: Any


class ModifiedRotation(NamedTuple):
    """The `param` of `rotm`, and the values that d1, d2 and x1 have after that rotation."""

    param: Any
    d1: Any
    d2: Any
    x1: Any


def rotg(a: Any, b: Any, *, queue: Any = None, wait_for: Events = None) -> Rotation:
    """Return the Givens rotation that zeroes b. Each argument is a number or a 0-d array."""
    inputs = _as_arrays({"a": a, "b": b}, True, queue, wait_for)
    rotation = _rotg.launch(inputs, (None,), (), (), queue, wait_for)
    return Rotation(real_part(rotation[0]), rotation[1], rotation[2], rotation[3])


def rotmg(
    d1: Any, d2: Any, x1: Any, y1: Any, *, queue: Any = None, wait_for: Events = None
) -> ModifiedRotation:
    """Return the modified Givens rotation that zeroes the second element of (√d1 x1, √d2 y1)."""
    inputs = _as_arrays({"d1": d1, "d2": d2, "x1": x1, "y1": y1}, False, queue, wait_for)
    rotation = _rotmg.launch(inputs, (None,), (), (), queue, wait_for)
    return ModifiedRotation(rotation[:5], rotation[5], rotation[6], rotation[7])


def _as_arrays(
    given: dict[str, Any], may_be_complex: bool, queue: Any, wait_for: Events
) -> tuple[Any, ...]:
    """Return the arguments of rotg or rotmg as arrays of the type in which they are computed.

    As in NumPy, a Python number takes the type of the other arguments.
    """
    on_device = {name: x for name, x in given.items() if isinstance(x, Array)}
    dtypes = [np.promote_types(x.dtype, np.float32) for x in given.values() if hasattr(x, "dtype")]
    dtype = np.result_type(
        *dtypes or [np.dtype(float)], *(x for x in given.values() if type(x) is complex)
    )
    if dtype.kind == "c" and not may_be_complex:
        raise TypeError(f"the arguments are {dtype}, but rotmg has no complex form; use rotg")
    arrays = {x: numbers_as_array(x, one, dtype) for x, one in given.items() if x not in on_device}
    if on_device:
        own_queue = queue_for(queue, **on_device)
        arrays = {name: uploaded(own_queue, one) for name, one in arrays.items()}
        arrays |= {name: _widened(one, queue, wait_for) for name, one in on_device.items()}
    return tuple(arrays[name] for name in given)


def _widened(array: Array, queue: Any, wait_for: Events) -> Array:
    """Return a device array of scalars, as floats if it has a narrower floating type."""
    if name_of(array.dtype) not in ("half", "bfloat16"):
        return array
    wide = Array(queue_for(queue, array=array), array.shape, np.float32)
    if not isinstance(queue, Explaining):
        copy(array, wide, queue=queue, wait_for=wait_for)
    return wide
