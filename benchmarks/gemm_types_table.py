"""Writes and reads the tables of GEMM against cuBLAS in docs/performance.md."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

_TABLE = re.compile(r"^\*\*(.+?)\*\*.*\n\n\| type \|(.*)\|\n.*\n((?:\|.*\n)+)", re.MULTILINE)


class Cell(NamedTuple):
    ratios: Sequence[float]  # for NN, NT, TN and TT; empty if cuBLAS refuses the type
    tflops: float  # ours, for NN

    def __str__(self) -> str:
        ratios = " ".join(f"{x:.{1 if x >= 5 else 2}f}" for x in self.ratios)
        return f"{ratios or 'refused'} ({self.tflops:,.0f})"


Table = Mapping[str, Mapping[int, Cell]]  # by type and size


def as_markdown(table: Table) -> str:
    head = ["type", *(f"{size}³" for size in next(iter(table.values())))]
    rows = [head, *([name, *map(str, cells.values())] for name, cells in table.items())]
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([lines[0], "|---" * len(head) + "|", *lines[1:]])


def tables_in(page: str) -> dict[str, Table]:
    """Return the tables by device name, which is the bold text above each table."""
    found: dict[str, Table] = {}
    for device, head, body in _TABLE.findall(page):
        sizes = [int(one.strip(" ³")) for one in head.split("|")]
        rows = (line.strip("| ").split(" | ") for line in body.splitlines())
        found[device] = {
            name: dict(zip(sizes, map(_cell, cells), strict=True)) for name, *cells in rows
        }
    return found


def _cell(text: str) -> Cell:
    *ratios, tflops = text.replace("refused", "").split()
    return Cell([float(one) for one in ratios], float(tflops.strip("()").replace(",", "")))
