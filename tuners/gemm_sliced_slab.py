"""How `gemm_sliced.mako` copies a slab to local memory, and how its items read it there.

Places are in numbers. Given C expressions instead of numbers, they are C expressions too.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from .gemm_slabs import Index


@dataclass(frozen=True)
class SlicedSlab:
    """`block` lines by `block_k` steps, in columns as in global memory."""

    name: str
    block: int
    block_k: int
    along_k: bool
    item_lines: int
    width: int  # of the vectors that items read
    copy_width: int
    pad: int  # after each column

    @property
    def extent(self) -> str:
        return "m" if self.name == "a" else "n"

    @property
    def seats(self) -> int:
        """The items that share its lines."""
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
        """Which line is an item's `own`-th. Neighbours read neighbours, and so other banks."""
        run = 1 if self.along_k else self.width
        return f"({own} / {run} * {self.seats} + {seat}) * {run} + {own} % {run}"

    def reads(self) -> Iterator[tuple[str, int, int]]:
        """The name, line and step of each vector that the first item reads for `width` steps."""
        if self.along_k:
            yield from ((str(own), own * self.seats, 0) for own in range(self.item_lines))
            return
        for step in range(self.width):
            for own in range(self.item_lines // self.width):
                yield f"{step}_{own}", own * self.seats * self.width, step

    def first_copy(self, item: str, items: int) -> tuple[str, str]:
        """The line and step of an item's."""
        down = self._items_down(items)
        row, column = f"{item} % {down} * {self.copy_width}", f"{item} / {down}"
        return (column, row) if self.along_k else (row, column)

    def copies(self, items: int) -> Iterator[tuple[int, int, str]]:
        """The lines and steps from there to each of its copies, and what else must hold for it."""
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
