"""Views of a composed plan's operands and scratch buffers, and calls on them."""

from __future__ import annotations

from dataclasses import dataclass, replace

from clgemm_tuner.model.composition import RoutineCall, Terms
from clgemm_tuner.model.element import Element
from clgemm_tuner.model.expression import Condition, Integer, all_of
from clgemm_tuner.model.plan import Buffer
from clgemm_tuner.model.problem import Problem

from .arguments import Arguments, layout_value, longs


@dataclass(frozen=True)
class Matrix:
    """A batch of column-major matrices in a buffer, or of their transposes.

    Rows and columns are always those of the view, so of the transposes if `is_transposed`.
    """

    buffer: str
    offset: Integer
    ld: Integer
    stride: Integer = 0  # between the matrices of the batch
    is_transposed: bool = False
    conjugate: Integer = 0

    @classmethod
    def of(cls, operand: str) -> Matrix:
        """Return an operand as it is stored. Its rows must be adjacent."""
        offset, ld, stride = (layout_value(operand, x) for x in ("offset", "ld", "stride"))
        return cls(operand, offset, ld, stride)

    @property
    def steps(self) -> tuple[Integer, Integer]:
        """The strides between its rows, and between its columns."""
        return (self.ld, 1) if self.is_transposed else (1, self.ld)

    def distance(self, rows: Integer, columns: Integer) -> Integer:
        down, across = self.steps
        return rows * down + columns * across

    def at(self, row: Integer = 0, column: Integer = 0, matrix: Integer = 0) -> Matrix:
        """Return the view that starts at this element."""
        return replace(self, offset=self.offset + self.distance(row, column) + matrix * self.stride)

    def transposed(self, wanted: bool = True) -> Matrix:
        return replace(self, is_transposed=self.is_transposed != wanted)

    def conjugated(self, conjugate: Integer) -> Matrix:
        return replace(self, conjugate=conjugate)

    @property
    def arguments(self) -> Arguments:
        """Its buffer, offset, inc, ld and stride, as kernel arguments."""
        places = (self.offset, *self.steps, self.stride)
        return (Buffer(self.buffer), *longs(*places))


def gemm_call(
    element: Element,
    sizes: tuple[Integer, Integer, Integer, Integer],
    matrices: tuple[Matrix, Matrix, Matrix],
    alpha: Integer = 1,
    beta: Integer = 0,
    when: Condition = True,
) -> RoutineCall:
    """Return the step C = alpha A B + beta C. `sizes` are m, n, k and the batch.

    It is skipped if C is empty.
    """
    (m, n, k, batch), (a, b, c) = sizes, matrices
    if c.is_transposed:
        m, n, (a, b, c) = n, m, (b.transposed(), a.transposed(), c.transposed())
    letters = {"trans_a": "NT"[a.is_transposed], "trans_b": "NT"[b.is_transposed]}
    return RoutineCall(
        Problem.of("xgemm", {}, element.options | letters),
        (("m", m), ("n", n), ("k", k), ("batch", batch)),
        _layouts(batch, a=a, b=b, c=c),
        (("a", a.buffer), ("b", b.buffer), ("c", c.buffer)),
        (("alpha", alpha), ("beta", beta)),
        all_of([m >= 1, n >= 1, batch >= 1, when]),
    )


def copy_call(
    element: Element, sizes: tuple[Integer, Integer, Integer], source: Matrix, target: Matrix
) -> RoutineCall:
    """Return the step that copies between views with the same orientation.

    `sizes` are the rows, the columns and the batch.
    """
    rows, columns, batch = sizes
    m, n = (columns, rows) if source.is_transposed else (rows, columns)
    return RoutineCall(
        Problem.of("copy", {}, element.options),
        (("m", m), ("n", n)),
        (("batch", batch), ("inside_m", m), ("inside_n", n), *_layouts(batch, a=source, b=target)),
        (("a", source.buffer), ("b", target.buffer)),
        (("alpha", 1),),
    )


def _layouts(batch: Integer, **operands: Matrix) -> Terms:
    values: dict[str, Integer] = {}
    for name, matrix in operands.items():
        places = {"offset": matrix.offset, "inc": 1, "ld": matrix.ld}
        places |= {"stride": matrix.stride * (batch >= 2), "conjugate": matrix.conjugate}
        values |= {f"{name}_{kind}": value for kind, value in places.items()}
    return tuple(values.items())
