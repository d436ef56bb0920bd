"""Describes the storage of the operand `a` as `kernels/axy/stored_matrix.mako` reads it."""

from dataclasses import dataclass, replace
from typing import Self

from clgemm_tuner.model.expression import Expression, Integer, minimum
from clgemm_tuner.model.interface import OperandSpec
from clgemm_tuner.model.plan import Buffer

from ..common.arguments import Arguments, ints, layout_value, longs

_CONJUGATE = layout_value("a", "conjugate")


@dataclass(frozen=True)
class StoredMatrix:
    """Element (i, j) is at `offset + i inc + j ld + bend j (j + 1) / 2`.

    It is stored if it lies at most `below` diagonals below the main one, and `above` above it.
    """

    offset: Expression
    inc: Expression
    ld: Integer
    bend: Integer
    below: Integer
    above: Integer
    uplo: str | None

    @classmethod
    def of(cls, spec: OperandSpec) -> Self:
        """Describe A itself. The operand must not be `passed_as_op`."""
        storage, (rows, columns) = spec.storage, spec.stored_shape
        offset, inc, ld = (layout_value("a", kind) for kind in ("offset", "inc", "ld"))
        if storage.form == "banded":
            below, above = storage.bands
            reaches = (minimum(rows - 1, below), minimum(columns - 1, above))
            return cls(offset + above * inc, inc, ld - inc, 0, *reaches, storage.uplo)
        reaches = (
            0 if storage.uplo == "U" else rows - 1,
            0 if storage.uplo == "L" else columns - 1,
        )
        if storage.form == "dense":
            return cls(offset, inc, ld, 0, *reaches, storage.uplo)
        if storage.uplo == "U":
            return cls(offset, inc, 0, inc, *reaches, storage.uplo)
        return cls(offset, inc, inc * rows, -inc, *reaches, storage.uplo)

    @property
    def without_diagonal(self) -> Self:
        """The same triangle without its main diagonal, whose elements can still be addressed."""
        return replace(self, below=-1) if self.uplo == "U" else replace(self, above=-1)

    def arguments(self, conjugate: Integer = _CONJUGATE) -> Arguments:
        places = longs(self.offset, self.inc, self.ld, self.bend)
        return (Buffer("a"), *places, *ints(self.below, self.above, conjugate))
