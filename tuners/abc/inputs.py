"""Prepares A and B for asynchronous copies, which read whole, aligned vectors of 16 bytes.

An operand that is not in that form is first padded, transposed or split into a scratch buffer.
Unless the product is large, a kernel that can read single elements does that instead.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from clgemm_tuner.model.device import Device
from clgemm_tuner.model.expression import (
    Condition,
    Expression,
    Integer,
    all_of,
    ceil_div,
    equal,
    maximum,
    minimum,
    round_up,
)
from clgemm_tuner.model.plan import Buffer, Kernel, Launch, Plan, Scratch
from clgemm_tuner.model.problem import Problem
from clgemm_tuner.model.template import render

from ..common.arguments import (
    BATCH,
    Arguments,
    K,
    M,
    N,
    element_of,
    ints,
    layout_value,
    longs,
    operand,
)
from .conditions import VECTOR_BYTES, along_k, capped, fits_int32_sums, suits_async_copy
from .output import Output

_LINE_VECTORS = 8  # in one cache line
COPY_ITEMS = 256  # in a work-group
_TRANSPOSE_DOWN, _TRANSPOSE_ACROSS = COPY_ITEMS // 8, 8  # the shape of a work-group
_SHARE_OF_MEMORY = 8  # the copy of an operand may take one part in this many
# By the size of an element: a copy pays if each element is then used this often, and the product
# has this many terms. The narrower an element is, the slower it is to read singly.
_WORTH_A_COPY = {1: (256, 1 << 30), 2: (256, 1 << 30), 4: (768, 1 << 31)}
_WORTH_A_WIDE_COPY = 2048, 1 << 31


@dataclass(frozen=True)
class _Operand:
    name: str
    rows: Expression  # as it is stored
    columns: Expression
    size: int
    transposed: bool
    planes: int
    may_copy: Condition = True

    @property
    def is_copied(self) -> Expression:
        return ~self.in_place & self.may_copy

    @property
    def in_place(self) -> Expression:
        always_copied = self.transposed or self.planes > 1
        return suits_async_copy(self.name, self.rows, self.size) & (not always_copied)

    @property
    def copy_bytes(self) -> Expression:
        return self._vectors * (VECTOR_BYTES * self.planes) * self._matrices * self.is_copied

    def sources(self) -> Iterator[tuple[Expression, Arguments]]:
        """Yield each condition with the main kernel's arguments. Empty ones mean the original."""
        if not self.transposed and self.planes == 1:
            yield self.in_place, ()
        stride = self._vectors * (self._lanes * self.planes) * self._has_batch
        places: list[Integer] = [0, self._column_vectors * self._lanes, stride]
        scalars = (
            *longs(*places),
            *ints(layout_value(self.name, "conjugate")),
        )
        yield ~self.in_place, (Buffer(f"{self.name}_copy"), *scalars)

    def copy(self) -> Launch:
        if self.transposed:
            lines, items = (
                4 if self.size == 1 else VECTOR_BYTES // self.size,
                _TRANSPOSE_DOWN * _TRANSPOSE_ACROSS,
            )
            shape = {"lines": lines, "down": _TRANSPOSE_DOWN, "across": _TRANSPOSE_ACROSS}
            kernel = Kernel("gemm_turn", render("abc/transpose.mako", size=self.size, **shape))
            across = ceil_div(self._column_vectors, _TRANSPOSE_ACROSS)
            groups = ceil_div(self.rows, _TRANSPOSE_DOWN * lines) * across
        else:
            items = COPY_ITEMS
            source = render("abc/pad.mako", size=self.size, planes=self.planes, items=items)
            kernel, groups = Kernel("gemm_pad", source), ceil_div(self._vectors, items)
        source_and_copy = (*operand(self.name, "ld", "stride"), Buffer(f"{self.name}_copy"))
        arguments = (*ints(self.rows, self.columns, self._column_vectors), *source_and_copy)
        extents = groups * items, self._matrices
        return Launch(kernel, extents, (items, 1), arguments, self.is_copied)

    @property
    def _lanes(self) -> int:
        return VECTOR_BYTES // (2 if self.planes > 1 else self.size)

    @property
    def _column_vectors(self) -> Expression:
        """The vectors in a column of the copy. Long columns are padded to whole cache lines."""
        vectors = ceil_div(self.columns if self.transposed else self.rows, self._lanes)
        return round_up(vectors, maximum((vectors >= 8 * _LINE_VECTORS) * _LINE_VECTORS, 1))

    @property
    def _vectors(self) -> Expression:
        """The vectors in one plane of the copy."""
        return self._column_vectors * (self.rows if self.transposed else self.columns)

    @property
    def _has_batch(self) -> Expression:
        return ~equal(layout_value(self.name, "stride"), 0)

    @property
    def _matrices(self) -> Expression:
        return maximum(BATCH * self._has_batch, 1)


class VectorInputs:
    def __init__(
        self,
        problem: Problem,
        only_along_k: bool | None = None,
        planes: int = 1,
        reads_elements: bool = False,
    ) -> None:
        """If not None, `only_along_k` says whether both must be contiguous along k or across.

        `reads_elements` says whether the kernel has a form that can do without the copies.
        """
        self._problem, given = problem, along_k(problem)
        self.along_k = given if only_along_k is None else (only_along_k, only_along_k)
        size = element_of(problem).size
        a, b = (
            _Operand(name, K if its else lines, lines if its else K, size, its != wanted, planes)
            for name, lines, its, wanted in zip("ab", (M, N), given, self.along_k, strict=True)
        )
        self.in_place, self.turned = (a.in_place, b.in_place), (a.transposed, b.transposed)
        self.by_elements: Condition = False  # whether a call runs that form
        self._by_vectors: Condition = True
        if reads_elements:
            uses, products = _WORTH_A_COPY.get(size, _WORTH_A_WIDE_COPY)
            copy_pays = (minimum(M, N) >= uses) & (capped(capped(M * N) * BATCH) * K >= products)
            self._by_vectors = (a.in_place & b.in_place) | copy_pays
            self.by_elements = ~self._by_vectors
        self._operands = [replace(one, may_copy=self._by_vectors) for one in (a, b)]

    @property
    def copies(self) -> Expression:
        """The number of launches that copy an operand."""
        return self._operands[0].is_copied + self._operands[1].is_copied

    @property
    def copy_bytes(self) -> Expression:
        return self._operands[0].copy_bytes + self._operands[1].copy_bytes

    def applies(self, device: Device) -> Condition:
        room = minimum(device.max_buffer_bytes, device.global_bytes // _SHARE_OF_MEMORY)
        a, b = self._operands
        fits = (K >= 1) & (a.copy_bytes <= room) & (b.copy_bytes <= room)
        return fits & fits_int32_sums(self._problem)

    def plan(
        self,
        output: Output,
        forms: Sequence[Launch],
        element_forms: Sequence[Launch] = (),
        scratch: Sequence[Scratch] = (),
    ) -> Plan:
        """Return the copies and the main launches. The forms have only their own arguments."""
        launches = [one.copy() for one in self._operands]
        a_sources, b_sources = (one.sources() for one in self._operands)
        for form, (a_when, a), (b_when, b) in itertools.product(forms, a_sources, b_sources):
            arguments = (*output.arguments(a, b), *form.arguments)
            when = a_when & b_when & self._by_vectors & form.when
            launches.append(replace(form, arguments=arguments, when=when))
        for form in element_forms:
            arguments = (*output.arguments(), *form.arguments)
            launches.append(
                replace(form, arguments=arguments, when=all_of([self.by_elements, form.when]))
            )
        copies = (Scratch(f"{one.name}_copy", one.copy_bytes) for one in self._operands)
        return Plan(tuple(launches), (*copies, *scratch))
