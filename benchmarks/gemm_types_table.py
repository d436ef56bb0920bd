"""Writes the tables of GEMM against cuBLAS in docs/performance.md."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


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
