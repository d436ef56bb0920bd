"""Where a command's words go."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from rich.console import Console

from clgemm_tuner.model.workload import Unrunnable


def console(as_json: bool) -> Console:
    """For people. Without markup, a device's name stays text."""
    return Console(stderr=as_json, markup=False, emoji=False, highlight=False, soft_wrap=True)


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=1))


def aligned(rows: Sequence[Sequence[str]], sides: str) -> str:
    """Columns that no terminal's width cuts or folds. `sides` has < or > for each."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    cells = (zip(row, sides, widths, strict=True) for row in rows)
    return "\n".join(
        "  ".join(f"{x:{side}{width}}" for x, side, width in row).rstrip() for row in cells
    )


def unrunnable_lines(shapes: Sequence[Unrunnable]) -> list[str]:
    lines = [f"  line {one.line}: {one.description}: {one.reason}" for one in shapes]
    return ["", "These cannot be run:", *lines] if lines else []


def kernel_text(variant: str, parameters: Mapping[str, Any]) -> str:
    return " ".join([variant, *(f"{name}={value}" for name, value in parameters.items())])
