"""The arrays of a user's kernel, and what is expected of them afterwards."""

import hashlib
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from clgemm_tuner.model.case import Case, Operand
from clgemm_tuner.model.digest import digest
from clgemm_tuner.model.errors import UsageError
from clgemm_tuner.model.plan import Plan
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.verification import has_floats, number_fields
from clgemm_tuner.tuning.user.arrays import Arrays, NamedArray, on_host
from clgemm_tuner.tuning.user.function_check import FunctionCheck

_CHECK_VERSION = 2  # raise it when the comparison gets stricter, to retire recorded trials
Tolerances = tuple[float | None, float | None]  # rtol and atol


class UserCase(Case):
    def __init__(
        self,
        problem: Problem,
        operands: Mapping[str, Operand],
        reference: Plan | None = None,
        referenced: Collection[str] = (),
        source: str = "",
    ) -> None:
        """`reference` gives the right contents of the `referenced` operands.

        The `source` is part of the key, so that the journal keeps each version's trials apart.
        """
        self.problem, self._reference = problem, reference
        self._operands = {
            name: replace(one, from_reference=name in referenced) for name, one in operands.items()
        }
        checked = {
            name: has_floats(one.initial)
            for name, one in self._operands.items()
            if one.expected is not None or one.from_reference
        }
        if any(checked.values()):  # then rtol is meant for those, and not for an array of indices
            for name in (name for name, is_floating in checked.items() if not is_floating):
                self._operands[name] = replace(self._operands[name], rtol=None)
        fingerprints = [(name, _fingerprint(one)) for name, one in self._operands.items()]
        self._key = digest(reference, fingerprints, source, _CHECK_VERSION)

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


def user_operands(
    arrays: Arrays, expected: Mapping[int, Any], tolerances: Tolerances = (None, None)
) -> dict[str, Operand]:
    """Return an operand for each array, with the contents or the function that `expected` gives."""
    if not arrays.by_position:
        raise UsageError("no argument is an array, so nothing can be checked; pass the output")
    by_name = dict(zip(names_at(arrays, list(expected), "expected"), expected.items(), strict=True))
    rtol, atol = tolerances
    operands = {}
    for array in arrays.all:
        operand = Operand(array.contents.flatten(array.order), None, atol, rtol, image=array.image)
        position, wanted = by_name.get(array.name, (0, None))
        if callable(wanted):
            operand = replace(operand, check=FunctionCheck.of(wanted, array))
        elif wanted is not None:
            operand = replace(operand, expected=_flat(f"expected[{position}]", wanted, array))
        operands[array.name] = operand
    return operands


def names_at(arrays: Arrays, positions: Sequence[int], label: str) -> list[str]:
    """Return the names of the arrays at these positions, which the keyword `label` has given."""
    is_list = isinstance(positions, Collection)
    if not (is_list and all(isinstance(position, Hashable) for position in positions)):
        raise UsageError(f"{label} must be a list of positions in `arguments`, such as [2]")
    if strays := [position for position in positions if position not in arrays.by_position]:
        raise UsageError(
            f"{label} names position {strays[0]!r}, which holds no array; "
            f"the arrays are at {', '.join(map(str, arrays.by_position))}"
        )
    return [arrays.by_position[position].name for position in positions]


def _flat(label: str, expected: Any, array: NamedArray) -> Any:
    """Return the expected contents in the type and the order of the array."""
    wanted, like = on_host(label, expected), array.contents
    if wanted.ndim == 1 and wanted.size == like.size:
        wanted = wanted.reshape(like.shape, order=array.order)
    try:
        wanted = np.broadcast_to(wanted, like.shape)
    except ValueError:
        raise UsageError(
            f"{label} has the shape {wanted.shape}, but the argument has {like.shape}; "
            "make them agree"
        ) from None
    if wanted.dtype.kind == "f" and like.dtype.kind in "iu":
        wanted = np.rint(wanted)
    return wanted.astype(like.dtype).ravel(array.order)


def _fingerprint(operand: Operand) -> object:
    contents = [x for x in (operand.initial, operand.expected) if x is not None]
    # Field by field, since the bytes between a struct's fields may hold anything.
    fields = [np.ascontiguousarray(x) for array in contents for x in number_fields(array).values()]
    hashes = [hashlib.sha256(field.view(np.uint8).data).hexdigest() for field in fields]
    if isinstance(check := operand.check, FunctionCheck):
        hashes += [hashlib.sha256(check.pickled).hexdigest(), str(check.shape), check.order]
    rules = operand.atol, operand.rtol, operand.from_reference, operand.image
    return str(operand.initial.dtype), hashes, *rules
