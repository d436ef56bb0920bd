"""One section of compiled plans: the tables that `native/lookup/tables.h` declares."""

import functools
import hashlib
import struct
from collections.abc import Iterable
from typing import Any

from clgemm_tuner.model.digest import digest

MAX_TEXT_BYTES = 2000
PAGE_BYTES = 4000  # of the text; C99 guarantees string literals of only 4095 bytes
Row = tuple[Any, ...]


@functools.lru_cache(maxsize=1 << 14)
def id_of(*parts: object) -> int:
    """Return the `clgt_id` by which all sections know a problem, a candidate or a name."""
    return int(digest(*parts)[:15], 16) + 1


@functools.cache
def name_of(name: str) -> int:
    """Return the `clgt_name` of a variable or a feature."""
    return int(hashlib.sha256(name.encode()).hexdigest()[:7], 16) + 1


class RowTable:
    """Distinct rows, numbered in the order in which they are first added.

    `layout` describes the C structure of a row, in the notation of the `struct` module.
    """

    def __init__(self, layout: str = "") -> None:
        self.rows: dict[Any, int] = {}
        self.layout = struct.Struct(layout + "0q" * any(one in layout for one in "qd"))

    def add(self, row: Any) -> int:
        return self.rows.setdefault(row, len(self.rows))

    def __len__(self) -> int:
        return len(self.rows)

    def __bytes__(self) -> bytes:
        return b"".join([self.layout.pack(*_flattened(row)) for row in self.rows])


class SortedTable(RowTable):
    """Rows that C finds by their first field. Those with the same one keep their order."""

    def sort(self) -> None:
        self.rows = dict.fromkeys(sorted(self.rows, key=lambda row: row[0]), -1)


class ListTable(RowTable):
    """Distinct lists of numbers in one array. A list is the position of its length there."""

    def __init__(self) -> None:
        super().__init__("i")
        self._length = 0
        self.add(())

    def add(self, row: Iterable[int]) -> int:
        numbers = tuple(row)
        if numbers not in self.rows:
            self.rows[numbers] = self._length
            self._length += 1 + len(numbers)
        return self.rows[numbers]

    def __len__(self) -> int:
        return self._length

    def __bytes__(self) -> bytes:
        return struct.pack(f"{len(self)}i", *(x for row in self.rows for x in (len(row), *row)))


class TextTable(RowTable):
    """Distinct strings, each ending with a zero. None crosses the end of a page."""

    def __init__(self) -> None:
        super().__init__("c")
        self._bytes = bytearray()
        self.add("")

    def add(self, row: str | bytes) -> int:
        """Return the position of the text, which is cut at MAX_TEXT_BYTES."""
        if row not in self.rows:
            text = row.encode(errors="replace") if isinstance(row, str) else row
            text = text[:MAX_TEXT_BYTES].replace(b"\0", b" ") + b"\0"
            if len(text) > (room := -len(self) % PAGE_BYTES):
                self._bytes += bytes(room)
            self.rows[row] = len(self)
            self._bytes += text
        return self.rows[row]

    def at(self, position: int) -> bytes:
        return bytes(self._bytes[position : self._bytes.index(0, position)])

    def __len__(self) -> int:
        return len(self._bytes)

    def __bytes__(self) -> bytes:
        return bytes(self._bytes)


class Section:
    """Its attributes are the tables, in the order of `CLGT_EACH_TABLE`."""

    def __init__(self) -> None:
        self.text = TextTable()
        self.lists = ListTable()
        self.constants = RowTable("q")
        self.terms = RowTable("3i")
        self.assignments = RowTable("2i")
        self.kernels = RowTable("4i")
        self.arguments = RowTable("3i")
        self.launches = RowTable("5i")
        self.loops = RowTable("3i")
        self.bindings = RowTable("2i")
        self.calls = RowTable("q6i")
        self.scratch = RowTable("2i")
        self.plans = RowTable("4i")
        self.cost_terms = RowTable("qd2i")
        self.choices = RowTable("3q5i")
        self.defaults = RowTable("2i")
        self.classes = RowTable("6q3i")
        self.kernel_sets = SortedTable("q3i")
        self.files = RowTable("9q15i")
        self.sizes = RowTable("qi")
        self.entries = RowTable("2qd5i")
        self.relations = SortedTable("qdi")
        self.factors = RowTable("qd")
        self.scopes = RowTable("qi")
        self.calibrations = RowTable("2q2i")

    def finished(self) -> dict[str, RowTable]:
        """Return the tables by their names, in the order in which C needs their rows."""
        self.kernel_sets.sort()
        self.relations.sort()
        return vars(self)

    def __bytes__(self) -> bytes:
        """Return each table as its row size, its row count and its rows, padded to 8 bytes."""
        return b"".join(
            struct.pack("2I", table.layout.size, len(table)) + padded(bytes(table))
            for table in self.finished().values()
        )


def padded(contents: bytes) -> bytes:
    return contents + bytes(-len(contents) % 8)


def _flattened(row: Any) -> list[Any]:
    return [x for field in row for x in _flattened(field)] if isinstance(row, tuple) else [row]
