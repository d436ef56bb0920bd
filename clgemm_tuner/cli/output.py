"""Prints a command's output, as text or as JSON."""

import json
from collections.abc import Sequence
from typing import Any

from rich.console import Console

from clgemm_tuner.model.workload import Unrunnable


def console(as_json: bool) -> Console:
    """Return the console for text, which is stderr if stdout is kept for JSON.

    Markup is off, so that brackets in a device's name are printed as they are.
    """
    return Console(stderr=as_json, markup=False, emoji=False, highlight=False, soft_wrap=True)


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=1))


def aligned(rows: Sequence[Sequence[str]], sides: str) -> str:
    """Return the rows in aligned columns, which are never cut or wrapped to fit the terminal.

    `sides` has a character for each column: < aligns it left, and > right.
    """
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    cells = (zip(row, sides, widths, strict=True) for row in rows)
    return "\n".join(
        "  ".join(f"{x:{side}{width}}" for x, side, width in row).rstrip() for row in cells
    )


def unrunnable_lines(shapes: Sequence[Unrunnable]) -> list[str]:
    """Return lines that list the shapes of a workload that cannot be run, with the reasons."""
    lines = [f"  line {one.line}: {one.description}: {one.reason}" for one in shapes]
    return ["", "These shapes cannot be run:", *lines] if lines else []
