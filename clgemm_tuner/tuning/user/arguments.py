"""Checks that the arguments of a user's kernel have the types that the kernel declares.

OpenCL checks only their number and the sizes of scalars. A kernel reads an array of another type
as garbage, and so does a reference kernel, which makes every candidate look right.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl

from clgemm_tuner.model.digest import record_text
from clgemm_tuner.model.plan import Kernel, Plan
from clgemm_tuner.model.trial import CandidateFailure, Status
from clgemm_tuner.model.verification import number_fields
from clgemm_tuner.runtime.programs import build
from clgemm_tuner.tuning.user.signature import Declared, declared_arguments

MISMATCH = "the arguments do not match the kernel"
_INTEGERS = {1: "char", 2: "short", 4: "int", 8: "long"}
_FLOATS = {2: "half", 4: "float", 8: "double"}


class GivenArgument(NamedTuple):
    """One argument as the user passed it."""

    position: int  # among its kernel's arguments
    space: str  # as in `Declared`
    dtype: np.dtype[Any] | None = None  # local memory and a sampler have none

    def __str__(self) -> str:
        if self.dtype is None:
            return "a pyopencl.LocalMemory" if self.space == "local" else "a sampler"
        if self.space not in ("global", "private"):
            return f"an {self.space}"
        size = f" ({self.dtype.itemsize} bytes)" if self.dtype.names else ""
        return f"{'an array' if self.space == 'global' else 'a scalar'} of {self.dtype}{size}"


@dataclass(frozen=True, kw_only=True)
class UserPlan(Plan):
    """Launches whose arguments are compared with their kernels' once those are built."""

    given: tuple[tuple[GivenArgument, ...], ...]  # for each launch

    def key_text(self) -> str:
        given = [(one.position, one.space, str(one.dtype)) for some in self.given for one in some]
        return record_text("UserPlan", launches=self.launches, scratch=self.scratch, given=given)


def require_matching_arguments(queue: Any, plan: UserPlan) -> None:
    """Raise CandidateFailure for the first argument that a kernel would misread."""
    for launch, given in zip(plan.launches, plan.given, strict=True):
        _require_matching(queue, launch.kernel, given)


def _require_matching(queue: Any, kernel: Kernel, arguments: Sequence[GivenArgument]) -> None:
    built = cl.Kernel(build(queue.context, queue.device, kernel), kernel.name)

    def failure(cause: str) -> CandidateFailure:
        return CandidateFailure(Status.LAUNCH_ERROR, f"{MISMATCH} {kernel.name}: {cause}")

    if (taken := built.num_args) != (count := len(arguments)):
        fewer = "fewer" if taken < count else "more"
        raise failure(f"it takes {fewer} arguments ({taken}) than it was given ({count})")
    for given, declared in zip(arguments, declared_arguments(queue, kernel, built), strict=False):
        if fault := _fault(given, declared):
            raise failure(
                f"argument {given.position} has the wrong {fault}; "
                f"it is {given}, but the kernel declares {declared}"
            )


def _fault(given: GivenArgument, declared: Declared) -> str | None:
    """Return "kind", "size" or "type" if that differs in a way that no kernel could intend."""
    if declared.space not in ("", given.space):
        return "kind"
    if (dtype := given.dtype) is None or not declared.size:
        return None
    if given.space == "private" and dtype.itemsize != declared.size:
        return "size"
    if not declared.scalar:  # a struct may come as its bytes, or as its plain numbers
        # PyOpenCL's vector types have fields too, of which the first is s0.
        is_struct = declared.space and dtype.names and dtype.names[0] != "s0"
        return "size" if is_struct and dtype.itemsize != declared.size else None
    if declared.scalar == "char" and given.space == "global":  # C may read anything as bytes
        return None
    readable = {
        name for field in number_fields(np.zeros(0, dtype)).values() for name in _read_as(field)
    }
    return "type" if readable and declared.scalar not in readable else None


def _read_as(numbers: Any) -> set[str]:
    """Return the scalar types of OpenCL C through which a kernel may read these numbers.

    Signs do not count. Half and the formats that OpenCL C lacks may be held as integers.
    """
    dtype = numbers.real.dtype
    if dtype.kind == "f" and dtype.name.removeprefix("float").isdecimal():
        return {_FLOATS.get(dtype.itemsize, "")} | ({"short"} if dtype.itemsize == 2 else set())
    if dtype.type is np.void:  # raw bytes
        return set()
    return {_INTEGERS.get(dtype.itemsize, "")} | ({"half"} if dtype == np.uint16 else set())
