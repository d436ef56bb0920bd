"""The operands of the Helmholtz operator, and the base class of its variants."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import Expression, Integer
from clgemm_tuner.model.interface import Intent, Interface, OperandSpec
from clgemm_tuner.model.plan import Kernel, Launch
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.routine import Variant
from clgemm_tuner.model.template import render

from ..common.arguments import Arguments, element_of, ints, operand_arguments
from ..common.ptx import LARGE_LOCAL_MEMORY, local_limit

MESH_SIZE, COPIES, LX = Expression("elements"), Expression("g_copies"), Expression("lx")
_MATRICES = ("dx", "dy", "dz")
_GEOMETRY = ("g11", "g22", "g33", "g12", "g13", "g23")


@functools.cache
def helmholtz_interface(is_vector: bool, is_compressed: bool, has_mass: bool) -> Interface:
    def field(name: str, count: Expression = MESH_SIZE, intent: Intent = Intent.IN) -> OperandSpec:
        return OperandSpec(name, (count, LX, LX, LX), intent, contiguous=True)

    suffixes = "012" if is_vector else "0"
    return Interface(
        *(OperandSpec(name, (LX, LX)) for name in _MATRICES),
        *([OperandSpec("ind", (MESH_SIZE,), type="int32")] if is_compressed else []),
        *(field(f"u{suffix}") for suffix in suffixes),
        field("h1"),
        *(field(name, COPIES if is_compressed else MESH_SIZE) for name in _GEOMETRY),
        *([field("h2"), field("mass")] if has_mass else []),
        *(field(f"out{suffix}", intent=Intent.OUT) for suffix in suffixes),
    )


@dataclass(frozen=True)
class Form:
    """The options of a problem, as the templates read them."""

    lx: int
    fields: int  # 1, or 3 for a vector
    compressed: bool
    mass: bool

    matrices = _MATRICES
    geometry = _GEOMETRY

    @classmethod
    def of(cls, problem: Problem) -> Self:
        options = problem.options
        fields = 3 if options["vector"] else 1
        return cls(int(options["lx"]), fields, bool(options["compressed"]), bool(options["mass"]))

    @property
    def points(self) -> int:
        """The number of points in one element."""
        return self.lx**3

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of the inputs that have a value at each point."""
        operands = self._interface.operands.values()
        return tuple(one.name for one in operands if one.contiguous and not one.is_output)

    @property
    def shared_inputs(self) -> tuple[str, ...]:
        """The names of the inputs of which the mesh's elements share a few copies."""
        return self.geometry if self.compressed else ()

    @property
    def bulk_inputs(self) -> tuple[str, ...]:
        """The names of the inputs that bulk copies fetch ahead, with the fields first."""
        names = (*self.inputs[: self.fields], "h1", *self.geometry)
        return tuple(name for name in names if name not in self.shared_inputs)

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(one.name for one in self._interface.outputs)

    @property
    def words(self) -> int:
        """The numbers that a call moves for each point. A compressed geometry stays cached."""
        return len(self.inputs) + self.fields - len(self.shared_inputs)

    @property
    def arguments(self) -> Arguments:
        """The kernel arguments, as `kernels/helmholtz/shared.mako` declares them."""
        specs = dict(self._interface.operands)
        arguments = ints(MESH_SIZE)
        if self.compressed:
            arguments += (*ints(COPIES), *operand_arguments([specs.pop("ind")]))
        return arguments + operand_arguments(specs.values())

    @property
    def _interface(self) -> Interface:
        return helmholtz_interface(self.fields > 1, self.compressed, self.mass)


WARP = 32
_WELL_FILLED = 0.85


class HelmholtzVariant(Variant):
    """A variant whose template is named after it. By default it is meant for GPUs."""

    optional_features: Sequence[str] = LARGE_LOCAL_MEMORY

    def suits(self, device: Device, problem: Problem) -> bool:
        return self.runs_on(device) and not device.is_cpu

    def launch(
        self, device: Device, problem: Problem, groups: Integer, items: int, **names: Any
    ) -> Launch:
        form, name = Form.of(problem), f"helmholtz_{self.name}"
        names |= {"form": form, "element": element_of(problem), "unrolls": not device.is_cpu}
        source = render(f"helmholtz/{self.name}.mako", **names)
        kernel = Kernel(name, source, local_limit=local_limit(device))
        return Launch(kernel, (groups * items,), (items,), form.arguments)


def step_count(count: int, step: int) -> int:
    """Return the number of steps that cover `count`. The last may be short."""
    return -(-count // step)


def element_counts(per_element: int, most: int) -> tuple[int, ...]:
    """Return the element counts for which a work-group needs at most `most` of some resource."""
    counts = (1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 24, 32, 48, 64, 128, 256)
    return tuple(count for count in counts if count == 1 or count * per_element <= most)


def filling_count(per_element: int, step: int, wanted: int) -> int:
    """Return the fewest elements that use `wanted`, rounded up to steps, with little waste."""

    def fills(count: int) -> bool:
        taken = step_count(count * per_element, step) * step
        return taken >= wanted and count * per_element >= _WELL_FILLED * taken

    return next(filter(fills, element_counts(per_element, 2 * wanted)), 1)
