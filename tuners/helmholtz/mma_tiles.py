"""Which lines of an element each lane of the `mma` variant holds, and where they are in memory.

Half a warp accesses four points of each of four lines at once. With tiles of 16, the orders and
pitches here avoid bank conflicts if 4 divides lx, and most of them if lx is even.
"""

from dataclasses import dataclass
from functools import cached_property

from .variant import step_count

# The digits of a line's number, with the lowest first. Each has an extent, and a step in memory.
Digits = tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class Lines:
    """All the lines of a work-group along one axis."""

    axis: int
    step: int  # from one point of a line to the next
    digits: Digits
    is_paired: bool = False  # whether a lane's two lines have consecutive numbers, or are 8 apart


@dataclass(frozen=True)
class Row:
    """A line that a lane holds, and the slots that it has of that line."""

    turn: int  # which of the warp's tiles it is in
    side: int | None  # which 8 rows of the tile it is in, or None if that depends on the lane
    slots: range

    @property
    def name(self) -> str:
        return f"{self.turn}{'abc'[2 if self.side is None else self.side]}"


@dataclass(frozen=True)
class Tiles:
    """The tiles of a work-group, each of which has `tile` lines."""

    lx: int
    elements: int
    tile: int
    warps: int

    @property
    def turns(self) -> int:
        """The number of tiles for each warp."""
        return step_count(self.elements * self.lx**2, self.warps * self.tile)

    @property
    def slots(self) -> int:
        return step_count(self.lx, 4)

    @property
    def shares_last_slot(self) -> bool:
        """Whether the last two points of a lane's two lines share one slot of the four lanes."""
        return self.tile == 16 and self.lx % 4 == 2

    @property
    def has_repeats(self) -> bool:
        """Whether some lanes have no point or no line of their own."""
        return bool(
            (self.lx % 4 and not self.shares_last_slot) or self.elements * self.lx**2 % self.tile
        )

    @cached_property
    def rows(self) -> list[Row]:
        whole = range(self.slots - self.shares_last_slot)
        sides: dict[int | None, range] = dict.fromkeys(range(self.tile // 8), whole)
        if self.shares_last_slot:
            sides[None] = range(self.slots - 1, self.slots)
        return [Row(turn, *one) for turn in range(self.turns) for one in sides.items()]

    @property
    def array_size(self) -> int:
        """The doubles in each of a field's two arrays in local memory."""
        return self.elements * self.lx * self._pitches[1]

    @cached_property
    def lines(self) -> tuple[Lines, Lines, Lines]:
        """The lines of the two arrays in local memory, and then those that stay in registers."""
        lx, planes, (row, plane) = self.lx, self.elements * self.lx, self._pitches
        along_z = Lines(2, plane, ((lx, 1), (lx, row), (self.elements, lx * plane)))
        if self._holds_y:
            along_x = Lines(0, 1, ((lx, row), (planes, plane)))
            return along_x, along_z, Lines(1, row, ((lx, 1), (planes, plane)))
        if self.shares_last_slot:
            digits = ((2, plane), (2, 1), (planes // 2, 2 * plane), (lx // 2, 2))
            return Lines(0, 1, ((lx * planes, row),), True), Lines(1, row, digits, True), along_z
        along_x = Lines(0, 1, ((planes, plane), (lx, row)))
        return along_x, Lines(1, row, ((planes, plane), (lx, 1))), along_z

    @property
    def digits_in_mesh(self) -> Digits:
        """The digits of the lines that stay in registers, within an element of the mesh."""
        return (self.lx, 1), (self.lx, self.lx ** (3 - self.lines[2].axis))

    @property
    def _holds_y(self) -> bool:
        """Whether the lines along y stay in registers, instead of those along z.

        If 4 divides lx, all points of a line along z are in one bank while the mesh is read.
        """
        return self.tile == 16 and self.lx % 4 == 0

    @property
    def _pitches(self) -> tuple[int, int]:
        """The pitches of rows and of planes in local memory."""
        lx = self.lx
        row = lx if self.shares_last_slot else lx | 4 if self._holds_y else lx | 1
        return row, lx * row + (4 - lx * row) % 8
