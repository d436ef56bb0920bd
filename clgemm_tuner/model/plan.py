"""Everything that one call launches, as plain data."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from clgemm_tuner.model.expression import Condition, Integer, evaluate


def digest(*parts: object) -> str:
    """A stable key for plain data."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()


@dataclass(frozen=True)
class Kernel:
    name: str
    source: str
    options: tuple[str, ...] = ()
    step: str = ""  # names a change to the binary, which is then built in its turn
    local_limit: int = 0  # bytes that a probe has shown to fit, whatever the device reports


@dataclass(frozen=True)
class Buffer:
    """An operand of the call, or one of the plan's scratch buffers."""

    name: str


@dataclass(frozen=True)
class Scalar:
    dtype: str  # as NumPy names it
    value: Integer | bytes  # a named factor such as alpha is an Expression too


@dataclass(frozen=True)
class Local:
    """A local-memory argument."""

    size: Integer  # bytes


@dataclass(frozen=True)
class Scratch:
    name: str
    size: Integer  # bytes; with none, kernels get a null pointer


@dataclass(frozen=True)
class Launch:
    kernel: Kernel
    global_size: tuple[Integer, ...]
    local_size: tuple[Integer, ...] | None
    arguments: tuple[Buffer | Scalar | Local, ...]
    when: Condition = True  # a kernel is built only once a call needs it


@dataclass(frozen=True)
class Plan:
    """Launches that run in order. Scratch holds nothing from one call to the next."""

    launches: tuple[Launch, ...]
    scratch: tuple[Scratch, ...] = ()

    def launches_for(self, values: Mapping[str, Any]) -> list[Launch]:
        return [launch for launch in self.launches if evaluate(launch.when, values)]
