"""Draws the tables of GEMM against cuBLAS in a Markdown page, with a panel for each device.

python benchmarks/gemm_types_chart.py docs/performance.md docs/gemm-speed.svg
"""

import argparse
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
from gemm_types_table import Table, tables_in

COLOURS = {4096: "#8db8e0", 8192: "#1f5fa8"}
LABELS = {"split": "single, split\n(against FP32)"}
_BAR = 0.38


def draw(panel: Any, device: str, table: Table) -> None:
    types = list(table)
    for index, (size, colour) in enumerate(COLOURS.items()):
        worst = [min(table[name][size].ratios) for name in types]
        positions = [row + (index - 0.5) * _BAR for row in range(len(types))]
        panel.barh(positions, worst, _BAR, color=colour, label=f"{size}³")
        for name, position, ratio in zip(types, positions, worst, strict=True):
            unit = "TOPS" if name == "int8" else "TFLOPS"
            label = f"{ratio:.2f} ({table[name][size].tflops:,.0f} {unit})"
            panel.text(max(ratio, 1) + 0.04, position, label, va="center", size=8)
    panel.axvline(1, color="black", linewidth=0.8)
    panel.set_yticks(range(len(types)), [LABELS.get(x, x) for x in types])
    panel.set(title=f"NVIDIA {device}", xlabel="speed, with cuBLAS at 1", xticks=[0, 1, 2])
    panel.set(xlim=(0, 3.1), ylim=(len(types) - 0.4, -0.6))
    panel.spines[["top", "right"]].set_visible(False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path)
    parser.add_argument("chart", type=Path)
    arguments = parser.parse_args()
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "text.parse_math": False})
    tables = tables_in(arguments.page.read_text(encoding="utf-8"))
    count = len(tables)
    chart, (panels,) = plt.subplots(
        1, count, sharey=True, squeeze=False, figsize=(1.4 + 4.2 * count, 4.8), layout="constrained"
    )
    for panel, (device, table) in zip(panels, tables.items(), strict=True):
        draw(panel, device, table)
    panels[-1].legend(frameon=False, loc="upper right")
    chart.suptitle("Whole blas.gemm calls: the worst of the four transposes, and the rate for NN")
    chart.savefig(arguments.chart, metadata={"Date": None})


if __name__ == "__main__":
    main()
