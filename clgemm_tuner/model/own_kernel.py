"""A user's own kernel as the database knows it: a name, problems, and plain values.

An application pastes a stored value into a kernel's source or its build options, and the file that
holds it may be a stranger's. So names and values are limited to numbers and plain words.
"""

import contextlib
import math
import numbers
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import GEMM_PRECISION_TYPES
from clgemm_tuner.model.errors import NoEntryError, TunerError, UsageError
from clgemm_tuner.model.number_type import precision_parser
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Routine, Variant
from clgemm_tuner.model.trial import Candidate, Config

MAX_DEFINES_LENGTH = 4000  # so that they fit in one string literal of C99
_MAX_PROBLEM_ITEMS, _MAX_SIZE = 16, 1 << 50
_KERNEL_NAME = re.compile(r"[A-Za-z_][\w.-]{0,63}", re.ASCII)
_IDENTIFIER = re.compile(r"[A-Za-z_]\w{0,63}", re.ASCII)
_WORD = re.compile(r"[\w.]{1,64}", re.ASCII)
_WHOLE_NUMBER = re.compile(r"-?[0-9]{1,18}")
# `Database.lookup` and `query` have arguments of these names.
_RESERVED = ("routine", "device", "platform", "database", "json", "help", "self")


class OwnKernel(Routine):
    """A user's kernel. It has a variant only while it is tuned, since a look-up has no source."""

    max_distance = 1000  # it has no default to use instead, so no size is too far away

    def __init__(self, name: str, variant: Variant | None = None) -> None:
        self.name, self.variants = name, {variant.name: variant} if variant else {}

    def why_unusable(
        self, device: Device, problem: Problem, candidate: Candidate, values: Mapping[str, Any]
    ) -> str | None:
        if self.variants:
            return super().why_unusable(device, problem, candidate, values)
        if not is_kernel_name(candidate.variant):
            return "the name of its kernel is not a plain word"
        return why_not_plain(candidate.parameters)

    def no_kernel_error(self, device: Device, problem: Problem) -> TunerError:
        return NoEntryError(
            f"the database has no entry for {self.describe(problem)} on {device.name}, nor for a "
            f"similar problem or device; tune it with store={self.name!r}"
        )


def is_kernel_name(name: object) -> bool:
    return isinstance(name, str) and bool(_KERNEL_NAME.fullmatch(name))


def own_problem(name: str, given: Mapping[str, Any]) -> Problem:
    """Return the problem that a user describes, as in `{"n": 4096, "edges": "clamp"}`.

    Whole numbers from 1 upwards are sizes, for which the nearest entry may answer. Anything else
    is an option, which must be equal. So is `precision`, as it is in the built-in routines.
    """
    if len(given) > _MAX_PROBLEM_ITEMS:
        raise UsageError(f"a problem has at most {_MAX_PROBLEM_ITEMS} items; leave some out")
    sizes: dict[str, int] = {}
    options: dict[str, int | str] = {}
    for key, stated in given.items():
        if not (isinstance(key, str) and _IDENTIFIER.fullmatch(key)) or key in _RESERVED:
            raise UsageError(
                f"{key!r} cannot name an item of a problem; "
                f"use a C identifier other than {', '.join(_RESERVED)}"
            )
        value = _problem_value(key, stated)
        if isinstance(value, int) and value >= 1 and key != "precision":
            sizes[key] = value
        else:
            options[key] = value
    return Problem.of(name, sizes, options)


def _problem_value(key: str, given: Any) -> int | str:
    if isinstance(given, np.dtype) or (isinstance(given, type) and issubclass(given, np.generic)):
        given = np.dtype(given).name
    if str(given).casefold() in ("true", "false"):
        return str(given).casefold()
    if key == "precision":
        with contextlib.suppress(ValueError):  # `db` filters by it, in any spelling
            given = precision_parser(*GEMM_PRECISION_TYPES)(given)
    if isinstance(given, str) and _WHOLE_NUMBER.fullmatch(given):
        given = int(given)
    if isinstance(given, numbers.Integral) and abs(int(given)) <= _MAX_SIZE:
        return int(given)
    if isinstance(given, str) and _WORD.fullmatch(given):
        return given
    raise UsageError(
        f"the problem's {key} cannot be {given!r}: give a whole number up to 2^50, or a plain word"
    )


def why_not_plain(config: Config) -> str | None:
    """Return why these parameters cannot be stored or handed to an application, or None."""
    for name, value in config.items():
        if not _IDENTIFIER.fullmatch(name):
            return f"its parameter {name[:80]!r} is not a C identifier of up to 64 characters"
        if isinstance(value, str):
            is_plain = bool(_WORD.fullmatch(value))
        else:
            is_plain = abs(value) < 1 << 63 if isinstance(value, int) else math.isfinite(value)
        if not is_plain:
            return f"its value {str(value)[:80]!r} for {name} is not a number or a plain word"
    if len(defines(config)) > MAX_DEFINES_LENGTH:
        return f"its parameters take over {MAX_DEFINES_LENGTH:,} characters"
    return None


def defines(config: Config) -> str:
    """Return the build options that define the parameters, such as `-DTILE=8 -DWIDTH=4`."""
    return " ".join(f"-D{name}={value}" for name, value in config.items())
