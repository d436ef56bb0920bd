"""How a slab, `block` lines of an operand by `block_k` steps, lies in local memory.

Places are in bytes. Given C expressions instead of numbers, they are C expressions too.
"""

from dataclasses import dataclass

from .gemm_call import VECTOR_BYTES

Index = int | str


@dataclass(frozen=True)
class _Slab:
    name: str
    block: int
    block_k: int
    along_k: bool
    size: int  # of an element

    @property
    def extent(self) -> str:
        return "m" if self.name == "a" else "n"


@dataclass(frozen=True)
class PaddedSlab(_Slab):
    """For `cp.async`: as in global memory, with `pad` bytes after each column."""

    pad: int

    @property
    def pitch(self) -> int:
        return self._oriented(self.block, self.block_k)[0] * self.size + self.pad

    @property
    def bytes(self) -> int:
        return self.pitch * self._oriented(self.block, self.block_k)[1]

    def place(self, line: Index, step: Index) -> Index:
        row, column = (step, line) if self.along_k else (line, step)
        if isinstance(row, int) and isinstance(column, int):
            return row * self.size + column * self.pitch
        return f"{row} * {self.size} + {column} * {self.pitch}"

    def source(self, line: Index, step: Index) -> str:
        """In the operand, in elements."""
        row, column = (step, line) if self.along_k else (line, step)
        return f"{row} + {column} * {self.name}_ld"

    def own(self, item: str, items: int) -> tuple[str, str]:
        """The line and step of an item's first vector. Neighbours copy neighbours."""
        down = min(self._vectors_down, items)
        row, column = f"{item} % {down} * {VECTOR_BYTES // self.size}", f"{item} / {down}"
        return (column, row) if self.along_k else (row, column)

    def shifts(self, items: int) -> list[tuple[int, int]]:
        """From there to each of its vectors."""
        down, vectors = self._vectors_down, self.block * self.block_k * self.size // VECTOR_BYTES
        return [
            self._oriented(first % down * VECTOR_BYTES // self.size, first // down)
            for first in range(0, vectors, items)
        ]

    @property
    def _vectors_down(self) -> int:
        return (self.pitch - self.pad) // VECTOR_BYTES

    def _oriented(self, first: int, second: int) -> tuple[int, int]:
        """A line and a step as a row and a column, or the other way round."""
        return (second, first) if self.along_k else (first, second)


@dataclass(frozen=True)
class BoxedSlab(_Slab):
    """For the copy engine and `wgmma`: swizzled boxes, each with all the `planes`."""

    planes: int

    @property
    def box_lines(self) -> int:
        """A swizzled column has at most 128 bytes."""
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
        return self.block * self.block_k * self.planes * self.size

    def place(self, line: int, step: int, plane: int) -> int:
        """Before the swizzle. Along k there is one box, however far `line` goes."""
        box, row, column = (
            (0, step, line) if self.along_k else (*divmod(line, self.box_lines), step)
        )
        return (
            box * self.box_bytes + (plane * self.box[1] + column) * self.swizzle + row * self.size
        )
