"""Which Helmholtz operator a problem asks for, and its kernels' arguments."""

from dataclasses import dataclass
from typing import Self

from clgemm_tuner.model.expression import Expression
from clgemm_tuner.model.problem import Problem

from .blas_call import Arguments, counts, operand

MESH_SIZE, COPIES = Expression("elements"), Expression("g_copies")


@dataclass(frozen=True)
class Form:
    lx: int
    fields: int
    compressed: bool
    mass: bool

    matrices = ("dx", "dy", "dz")
    geometry = ("g11", "g22", "g33", "g12", "g13", "g23")

    @classmethod
    def of(cls, problem: Problem) -> Self:
        options = problem.options
        fields = 3 if options["vector"] else 1
        return cls(int(options["lx"]), fields, bool(options["compressed"]), bool(options["mass"]))

    @property
    def points(self) -> int:
        """Of an element."""
        return self.lx**3

    @property
    def inputs(self) -> tuple[str, ...]:
        """Those that have a value at each point."""
        fields = (f"u{field}" for field in range(self.fields))
        return (*fields, "h1", *self.geometry, *(("h2", "mass") if self.mass else ()))

    @property
    def outputs(self) -> tuple[str, ...]:
        return tuple(f"out{field}" for field in range(self.fields))

    @property
    def words(self) -> int:
        """That a call moves for each point. A few copies of the geometry stay in the cache."""
        return len(self.inputs) + self.fields - len(self.geometry) * self.compressed

    @property
    def arguments(self) -> Arguments:
        """As `kernels/helmholtz_shared.mako` declares them."""
        parts = [counts(MESH_SIZE)]
        if self.compressed:
            parts += [counts(COPIES), operand("ind", "inc")]
        parts += [operand(name, "inc", "ld") for name in self.matrices]
        parts += [operand(name) for name in self.inputs + self.outputs]
        return tuple(argument for part in parts for argument in part)
