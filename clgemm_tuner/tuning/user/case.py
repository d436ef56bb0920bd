"""The arguments of a user's kernel, and what is expected of them afterwards."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray
from pyopencl.array import Array

from clgemm_tuner.model.case import Case, Operand
from clgemm_tuner.model.digest import digest
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.plan import Buffer, Local, Plan, Scalar
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.verification import has_floats, number_fields

_Argument = Buffer | Scalar | Local
_CHECK_VERSION = 2  # raise it when the comparison gets stricter, to retire recorded trials


def buffer_name(position: int) -> str:
    return f"argument {position}"


def plan_argument(position: int, value: Any) -> _Argument:
    """Return the kernel argument for `value`."""
    if isinstance(value, cl.LocalMemory):
        return Local(int(value.size))
    if isinstance(value, np.generic) or (isinstance(value, np.ndarray) and value.ndim == 0):
        return Scalar(value.dtype.name, value.tobytes())
    if isinstance(value, np.ndarray | Array):
        return Buffer(buffer_name(position))
    raise UsageError(
        f"argument {position} is a {type(value).__name__}; give an array, a scalar of a stated "
        "size such as np.int32(n), or a pyopencl.LocalMemory"
    )


class UserCase(Case):
    def __init__(
        self,
        problem: Problem,
        arguments: Sequence[Any],
        expected: Mapping[int, Any],
        reference: Plan | None,
        referenced: Sequence[int] | None,
        tolerances: tuple[float | None, float | None],
    ) -> None:
        """`reference` gives the right contents of the `referenced` arrays, or by default of all
        that `expected` lacks. `tolerances` are rtol and atol."""
        self.problem, self._reference = problem, reference
        arrays = {
            position: _on_host(position, value)
            for position, value in enumerate(arguments)
            if not callable(value) and isinstance(plan_argument(position, value), Buffer)
        }
        if not arrays:
            raise UsageError("no argument is an array, so nothing can be checked; pass the output")
        for label, positions in (("expected", expected), ("outputs", referenced or ())):
            if strays := [position for position in positions if position not in arrays]:
                raise UsageError(
                    f"{label} names position {strays[0]!r}, which holds no array; "
                    f"the arrays are at {', '.join(map(str, arrays))}"
                )
        self._operands = {
            buffer_name(position): _operand(position, array, expected.get(position), *tolerances)
            for position, array in arrays.items()
        }
        if reference:
            for name in map(buffer_name, {*(referenced or arrays)} - expected.keys()):
                self._operands[name] = replace(self._operands[name], from_reference=True)
        checked = {
            name: has_floats(one.initial)
            for name, one in self._operands.items()
            if one.expected is not None or one.from_reference
        }
        if any(checked.values()):  # then rtol is meant for those, and not for an array of indices
            for name in (name for name, is_floating in checked.items() if not is_floating):
                self._operands[name] = replace(self._operands[name], rtol=None)
        fingerprints = [(name, _fingerprint(one)) for name, one in self._operands.items()]
        self._key = digest(reference, fingerprints, _CHECK_VERSION)

    @property
    def key(self) -> str:
        return self._key

    @property
    def values(self) -> Mapping[str, Any]:
        return {}

    @property
    def buffer_bytes(self) -> tuple[int, ...]:
        return tuple(operand.initial.nbytes for operand in self._operands.values())

    @property
    def reference(self) -> Plan | None:
        return self._reference

    def operands(self) -> dict[str, Operand]:
        return dict(self._operands)


def _on_host(position: int, value: Any) -> NDArray[Any]:
    if isinstance(value, Array) and not value.flags.forc:
        raise UsageError(f"argument {position} is a strided view; give a contiguous array")
    array = np.asarray(value.get() if isinstance(value, Array) else value)
    if not array.size or array.dtype.hasobject:
        raise UsageError(f"argument {position} holds no numbers; give an array that does")
    return array


def _operand(
    position: int, array: NDArray[Any], expected: Any, rtol: float | None, atol: float | None
) -> Operand:
    """Flatten a Fortran-ordered array by columns, and any other by rows."""
    order: Any = "F" if array.flags.fnc else "C"
    if expected is not None:
        wanted = _on_host(position, expected)
        if wanted.ndim == 1 and wanted.size == array.size:
            wanted = wanted.reshape(array.shape, order=order)
        try:
            wanted = np.broadcast_to(wanted, array.shape)
        except ValueError:
            raise UsageError(
                f"expected[{position}] has the shape {wanted.shape}, but the argument has "
                f"{array.shape}; make them agree"
            ) from None
        if wanted.dtype.kind == "f" and array.dtype.kind in "iu":
            wanted = np.rint(wanted)
        expected = wanted.astype(array.dtype).ravel(order)
    return Operand(array.flatten(order), expected, atol, rtol)


def _fingerprint(operand: Operand) -> object:
    contents = [x for x in (operand.initial, operand.expected) if x is not None]
    # Field by field, since the bytes between a struct's fields may hold anything.
    fields = [np.ascontiguousarray(x) for array in contents for x in number_fields(array).values()]
    hashes = [hashlib.sha256(field.view(np.uint8).data).hexdigest() for field in fields]
    return str(operand.initial.dtype), hashes, operand.atol, operand.rtol, operand.from_reference
