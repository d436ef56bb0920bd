"""Works out how a lane reads its fragments from local memory, given an instruction's layouts.

Each line of an operand, which is a row of `left` or a column of `right`, is contiguous along k.
The order of a sum's terms is free as long as both operands agree on it. So the terms of a few
instructions, together called a *step*, are taken in the order that lets a lane read 16 bytes of
`right` at once.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

Layout = Callable[[int, int], tuple[int, int]]
_WIDEST_READ = 16
_SIZES = {"half": 2, "short": 2, "int": 4, "uint": 4, "float": 4, "long": 8, "double": 8}
_UNITS = {2: "ushort", 4: "uint"}


@dataclass(frozen=True)
class OperandReads:
    """How a lane gets its fragments of one step. Places are relative to the lane's own."""

    type: str  # of a fragment
    lines: int
    own_line: str  # a C expression of `lane`
    own_byte: str
    read_type: str
    reads: Sequence[tuple[int, int]]  # the line and the byte at which each starts
    unit_type: str  # a vector that is as large as a fragment
    units: Sequence[Sequence[tuple[int, str]]]  # for each instruction, the reads and components

    @property
    def partner(self) -> int:
        """The distance between two lines whose words alternate in each fragment, or 0."""
        is_mixed = self.read_type == self.type == "uint4" and len(self.reads) == 2
        return self.reads[1][0] if is_mixed else 0

    def names(self, prefix: str) -> list[str]:
        """Return a name for each read."""
        return [f"{prefix}_{index}" for index in range(len(self.reads))]

    def fragment(self, names: Sequence[str], instruction: int) -> str:
        """Return a fragment as a C expression of the reads with these names."""
        units = ", ".join(f"{names[read]}{part}" for read, part in self.units[instruction])
        return f"as_{self.type}(({self.unit_type})({units}))"


class Fragments:
    def __init__(
        self, lanes: int, size: int, types: Sequence[str], layouts: Sequence[Layout]
    ) -> None:
        """`types` and `layouts` are those of `left`, `right` and `sums`, in that order."""
        self._lanes, self._size = lanes, size
        held = _bytes_of(types[1]) // size
        runs = {tuple(layouts[1](lane, e)[1] for e in range(held)): 0 for lane in range(lanes)}
        self.instructions = max(_WIDEST_READ // (held * size), 1)  # in a step
        self.step_bytes = self.instructions * len(runs) * held * size
        # Where a line has the term that each instruction of the step takes as its k-th.
        self._places = [
            {
                k: (index * self.instructions + instruction) * held + e
                for index, run in enumerate(runs)
                for e, k in enumerate(run)
            }
            for instruction in range(self.instructions)
        ]
        self.left, self.right = (self._operand(types[i], layouts[i]) for i in (0, 1))
        self.sum_type = types[2]
        self.sums = [layouts[2](0, e) for e in range(_count_of(self.sum_type))]  # of lane 0
        self.own_row = self._of_lane(lambda lane: layouts[2](lane, 0)[0])
        self.own_column = self._of_lane(lambda lane: layouts[2](lane, 0)[1])

    def _operand(self, type: str, layout: Layout) -> OperandReads:
        size, length = self._size, _bytes_of(type)

        def place(lane: int, instruction: int, byte: int) -> tuple[int, int]:
            line, k = layout(lane, byte // size)
            return line, self._places[instruction][k] * size + byte % size

        wanted = [[place(0, i, byte) for byte in range(length)] for i in range(self.instructions)]
        everything = {one for fragment in wanted for one in fragment}
        width = _WIDEST_READ
        while any(
            (line, byte) not in everything for line, _ in everything for byte in range(width)
        ):
            width //= 2
        unit = min(width, 4)
        reads = sorted((line, byte) for line, byte in everything if byte % width == 0)

        def source_of(line: int, byte: int) -> tuple[int, str]:
            component = f".s{byte % width // unit}" if width > unit else ""
            return reads.index((line, byte // width * width)), component

        return OperandReads(
            type,
            1 + max(place(lane, 0, length - 1)[0] for lane in range(self._lanes)),
            self._of_lane(lambda lane: place(lane, 0, 0)[0]),
            self._of_lane(lambda lane: place(lane, 0, 0)[1]),
            _vector_of(unit, width),
            reads,
            _vector_of(unit, length),
            [[source_of(*one) for one in fragment[::unit]] for fragment in wanted],
        )

    def _of_lane(self, function: Callable[[int], int]) -> str:
        """Return a function as C. Each layout's has the form `lane / step % count * weight`."""
        bits = [1 << bit for bit in range(self._lanes.bit_length() - 1) if function(1 << bit)]
        if not bits:
            return "0"
        step, count, weight = bits[0], 1 << len(bits), function(bits[0])
        assert all(function(x) == x // step % count * weight for x in range(self._lanes))
        return f"lane / {step} % {count} * {weight}"


def _count_of(type: str) -> int:
    return int(re.sub(r"\D", "", type) or 1)


def _bytes_of(type: str) -> int:
    return _SIZES[re.sub(r"\d", "", type)] * _count_of(type)


def _vector_of(unit: int, length: int) -> str:
    return f"{_UNITS[unit]}{length // unit if length > unit else ''}"
