"""The layouts of a slab in local memory.

A line is a row of op(A) or a column of op(B), and a step is an index along k. A slab is `block`
lines of an operand by `block_k` steps. The methods that return a position take numbers or C
expressions, and return the same kind.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

from .conditions import VECTOR_BYTES

Index = int | str
_T = TypeVar("_T")


@dataclass(frozen=True)
class _Slab:
    name: str
    block: int
    block_k: int
    along_k: bool
    size: int  # the bytes in an element

    @property
    def extent(self) -> str:
        return "m" if self.name == "a" else "n"


@dataclass(frozen=True)
class PaddedSlab(_Slab):
    """For `cp.async`: columns with `pad` bytes after each."""

    pad: int
    unit: int = VECTOR_BYTES  # the bytes in one copy
    turned: bool = False  # its columns are the operand's rows, which needs copies of one element
    gathered: bool = False  # the operand's vectors may have to be read element by element

    @property
    def source_along_k(self) -> bool:
        return self.along_k != self.turned

    @property
    def pitch(self) -> int:
        return (self.block_k if self.along_k else self.block) * self.size + self.pad

    @property
    def bytes(self) -> int:
        return self.pitch * (self.block if self.along_k else self.block_k)

    def place(self, line: Index, step: Index) -> Index:
        row, column = (step, line) if self.along_k else (line, step)
        if isinstance(row, int) and isinstance(column, int):
            return row * self.size + column * self.pitch
        return f"{row} * {self.size} + {column} * {self.pitch}"

    def source(self, line: Index, step: Index) -> str:
        """Return the position in the operand, in elements."""
        row, column = self._in_source(line, step)
        return f"{row} + {column} * {self.name}_ld"

    def own(self, item: str, items: int) -> tuple[str, str]:
        """Return the line and step of a work-item's first copy. Adjacent ones are adjacent."""
        down = self._items_down(items)
        return self._in_source(f"{item} % {down} * {self.unit // self.size}", f"{item} / {down}")

    def shifts(self, items: int) -> list[tuple[int, int]]:
        """Return the lines and steps from a work-item's first copy to each of its copies."""
        (rows, columns), down = self._in_source(self.block, self.block_k), self._items_down(items)
        return [
            self._in_source(row, column)
            for column in range(0, columns, items // down)
            for row in range(0, rows, down * self.unit // self.size)
        ]

    def _items_down(self, items: int) -> int:
        """Return the work-items that share a column of the operand.

        With narrow copies they are few, so that each has few columns to address. Those of a turned
        slab then also write to different banks.
        """
        rows, columns = self._in_source(self.block, self.block_k)
        wanted = items if self.unit == VECTOR_BYTES else 8 if self.turned else 32
        return min(rows * self.size // self.unit, max(wanted, items // columns))

    def _in_source(self, first: _T, second: _T) -> tuple[_T, _T]:
        """Convert a line and a step to the operand's row and column, or the other way round."""
        return (second, first) if self.source_along_k else (first, second)


@dataclass(frozen=True)
class BoxedSlab(_Slab):
    """For the copy engine and `wgmma`: swizzled boxes, each with all the `planes`."""

    planes: int

    @property
    def box_lines(self) -> int:
        """The lines in one box. A swizzled column has at most 128 bytes."""
        return self.block if self.along_k else 128 // self.size

    @property
    def box(self) -> tuple[int, int, int]:
        if self.along_k:
            return self.block_k, self.box_lines, self.planes
        return self.box_lines, self.block_k, self.planes

    @property
    def swizzle(self) -> int:
        return self.box[0] * self.size

    @property
    def box_bytes(self) -> int:
        return self.box_lines * self.block_k * self.planes * self.size

    @property
    def bytes(self) -> int:
        return -(-self.block // self.box_lines) * self.box_bytes

    @property
    def has_short_box(self) -> bool:
        """Whether a box can end with the operand's last line. Several planes would then move."""
        return self.along_k and self.planes == 1

    def loaded_bytes(self, lines: str) -> str:
        """Return the bytes in the boxes that hold so many lines."""
        if self.has_short_box:
            return f"{lines} * {self.swizzle}"
        return f"({lines} + {self.box_lines - 1}) / {self.box_lines} * {self.box_bytes}"

    def vector_at(self, vector: str) -> tuple[str, str]:
        """Return the line and step of a plane's vector with this number, before the swizzle."""
        down = self.swizzle // VECTOR_BYTES
        row, column = f"{vector} % {down} * {VECTOR_BYTES // self.size}", f"{vector} / {down}"
        if self.along_k:
            return column, row
        return f"{column} / {self.block_k} * {self.box_lines} + {row}", f"{column} % {self.block_k}"

    def place(self, line: int, step: int, plane: int) -> int:
        """Return the byte position before the swizzle. Along k, all lines are in one box."""
        box, row, column = (
            (0, step, line) if self.along_k else (*divmod(line, self.box_lines), step)
        )
        return (
            box * self.box_bytes + (plane * self.box[1] + column) * self.swizzle + row * self.size
        )


@dataclass(frozen=True)
class SlicedSlab:
    """For the sliced variant: the layout of global memory, with positions in elements."""

    name: str
    block: int
    block_k: int
    along_k: bool
    item_lines: int
    width: int  # the elements in the vectors that work-items read
    copy_width: int
    pad: int  # the elements after each column

    @property
    def extent(self) -> str:
        return "m" if self.name == "a" else "n"

    @property
    def seats(self) -> int:
        """The number of work-items between which its lines are divided."""
        return self.block // self.item_lines

    @property
    def size(self) -> int:
        rows, columns = self._shape
        return (rows + self.pad) * columns

    def place(self, line: Index, step: Index) -> str:
        row, column = (step, line) if self.along_k else (line, step)
        return f"{row} + {column} * {self._shape[0] + self.pad}"

    def source(self, line: Index, step: Index) -> str:
        row, column = (step, line) if self.along_k else (line, step)
        return f"{row} + {column} * {self.name}_ld"

    def line(self, seat: Index, own: Index) -> str:
        """Return a work-item's line number `own`. Adjacent work-items read different banks."""
        run = 1 if self.along_k else self.width
        return f"({own} / {run} * {self.seats} + {seat}) * {run} + {own} % {run}"

    def reads(self) -> Iterator[tuple[str, int, int]]:
        """Yield the name, line and step of each vector that work-item 0 reads in `width` steps."""
        if self.along_k:
            yield from ((str(own), own * self.seats, 0) for own in range(self.item_lines))
            return
        for step in range(self.width):
            for own in range(self.item_lines // self.width):
                yield f"{step}_{own}", own * self.seats * self.width, step

    def first_copy(self, item: str, items: int) -> tuple[str, str]:
        """Return the line and step of a work-item's first copy."""
        down = self._items_down(items)
        row, column = f"{item} % {down} * {self.copy_width}", f"{item} / {down}"
        return (column, row) if self.along_k else (row, column)

    def copies(self, items: int) -> Iterator[tuple[int, int, str]]:
        """Yield each copy's lines and steps from the first copy, and any further C condition."""
        (rows, columns), down = self._shape, self._items_down(items)
        for column in range(0, columns, items // down):
            busy = min(columns - column, items // down) * down
            also = f" && item < {busy}" if busy < items else ""
            for row in range(0, rows, down * self.copy_width):
                yield (column, row, also) if self.along_k else (row, column, also)

    @property
    def _shape(self) -> tuple[int, int]:
        return (self.block_k, self.block) if self.along_k else (self.block, self.block_k)

    def _items_down(self, items: int) -> int:
        return min(self._shape[0] // self.copy_width, items)
