"""Draws the figures of `gemm_types_speed.py --json`, a panel for each file.

python benchmarks/gemm_types_chart.py docs/gemm-speed.svg h100.json h200.json
"""

import argparse
import json
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

COLOURS = {4096: "#8db8e0", 8192: "#1f5fa8"}
LABELS = {"split": "single, split\n(against FP32)", "tf32": "TF32"}
_BAR = 0.38


def ratio(run: dict[str, Any]) -> float:
    return float(run["ours"]["gflops"] / run["cuBLAS"]["gflops"])


def draw(panel: Any, figures: dict[str, Any]) -> None:
    types = list(dict.fromkeys(run["type"] for run in figures["runs"]))
    for turn, (size, colour) in enumerate(COLOURS.items()):
        runs = [run for run in figures["runs"] if run["size"] == size]
        worst = [min((run for run in runs if run["type"] == name), key=ratio) for name in types]
        places = [row + (turn - 0.5) * _BAR for row in range(len(types))]
        bars = panel.barh(places, list(map(ratio, worst)), _BAR, color=colour, label=f"{size}³")
        for bar, run in zip(bars, worst, strict=True):
            unit = "TOPS" if run["type"] == "int8" else "TFLOPS"
            told = f"{ratio(run):.2f} ({run['ours']['gflops'] / 1e3:,.0f} {unit})"
            panel.text(max(ratio(run), 1) + 0.04, bar.get_center()[1], told, va="center", size=8)
    panel.axvline(1, color="black", linewidth=0.8)
    panel.set_yticks(range(len(types)), [LABELS.get(x, x.replace("-", " ")) for x in types])
    panel.set(title=figures["device"], xlabel="speed, with cuBLAS at 1", xticks=[0, 1, 2])
    panel.set(xlim=(0, 3.1), ylim=(len(types) - 0.4, -0.6))
    panel.spines[["top", "right"]].set_visible(False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("chart", type=Path)
    parser.add_argument("figures", type=Path, nargs="+")
    arguments = parser.parse_args()
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "", "text.parse_math": False})
    count = len(arguments.figures)
    chart, (panels,) = plt.subplots(
        1, count, sharey=True, squeeze=False, figsize=(1.4 + 4.2 * count, 4.8), layout="constrained"
    )
    for panel, path in zip(panels, arguments.figures, strict=True):
        draw(panel, json.loads(path.read_text()))
    panels[-1].legend(frameon=False, loc="upper right")
    chart.suptitle("Whole blas.gemm calls, at the worst of the four transposes")
    chart.savefig(arguments.chart, metadata={"Date": None})


if __name__ == "__main__":
    main()
