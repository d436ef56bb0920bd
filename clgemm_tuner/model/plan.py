"""Everything that one call launches, as plain data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from clgemm_tuner.model.expression import Condition, Integer, evaluator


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

    @property
    def needs_new_process(self) -> bool:
        """Whether the plans that a process has run before would change what this one does."""
        return False

    def launches_for(self, values: Mapping[str, Any]) -> list[Launch]:
        value = evaluator(values)
        return [launch for launch in self.launches if value(launch.when)]

    def for_call(self, values: Mapping[str, Any]) -> Plan:
        """The same for this call, with every expression worked out."""
        value = evaluator(values)

        def worked_out(argument: Buffer | Scalar | Local) -> Buffer | Scalar | Local:
            if isinstance(argument, Scalar) and not isinstance(argument.value, bytes):
                return Scalar(argument.dtype, value(argument.value))
            return Local(value(argument.size)) if isinstance(argument, Local) else argument

        launches = (
            Launch(
                one.kernel,
                tuple(map(value, one.global_size)),
                one.local_size and tuple(map(value, one.local_size)),
                tuple(map(worked_out, one.arguments)),
            )
            for one in self.launches
            if value(one.when)
        )
        return Plan(tuple(launches), tuple(Scratch(x.name, value(x.size)) for x in self.scratch))
