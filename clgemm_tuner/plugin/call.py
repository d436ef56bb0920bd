"""The device and the call, as a vendor's formulation sees them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any, Self

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.element import element_from
from clgemm_tuner.model.expression import Expression
from clgemm_tuner.model.plan import Buffer, Scalar
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import FACTORS, LibraryRoutine
from clgemm_tuner.plugin.number import Number


@dataclass(frozen=True)
class DeviceView:
    """What may decide a kernel's source. The C export leaves the rest open until it runs."""

    name: str
    vendor: str
    kind: str
    max_group_size: int
    local_bytes: int
    vector_bytes: int
    extensions: tuple[str, ...]

    @classmethod
    def of(cls, device: Device) -> Self:
        return cls(*(getattr(device, field.name) for field in fields(cls)))


class Factor:
    """Alpha or beta. Python's own `==` would silently be false for any value."""

    def __init__(self, argument: Scalar) -> None:
        self.argument = argument

    def _refuse(self, *_: object) -> bool:
        raise TypeError("alpha and beta are only arguments; test them in the kernel")

    __eq__ = __ne__ = __bool__ = _refuse


class Call:
    """Has an attribute for each operand, factor, size, offset and stride."""

    def __init__(
        self,
        routine: LibraryRoutine,
        device: Device,
        problem: Problem,
        options: Mapping[str, int | str],
    ) -> None:
        usual = routine.read_problem({})
        sized = Problem.of(routine.name, usual.sizes, problem.options)
        hidden = (*FACTORS, *routine.key_only_sizes)
        values = [name for name in routine.dense_values(sized) if name not in hidden]
        named: dict[str, Any] = {name: Number(Expression(name)) for name in values}
        operands = (name.removesuffix("_offset") for name in values if name.endswith("_offset"))
        named |= {name: Buffer(name) for name in operands}
        factor_type = element_from(problem.options).computed.name
        for name in (flag.name for flag in routine.scalar_flags if flag.name in FACTORS):
            named[name] = Factor(Scalar(factor_type, Expression(name)))
        vars(self).update(named, options=options, compute_units=Number(device.compute_units))

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"the call has no {name!r}; it has {', '.join(vars(self))}")
