"""Draws the table of GEMM, tuned and untuned, from a Markdown page.

python benchmarks/tuned_and_untuned_chart.py docs/performance.md docs/gemm-speed.svg
"""

import argparse
import re
from pathlib import Path

import matplotlib.pyplot as plt

COLOURS = {
    "cuBLAS": "#76767a",
    "clgemm_tuner, tuned": "#1f5fa8",
    "clgemm_tuner, untuned": "#8db8e0",
    "CLBlast, tuned": "#c8691c",
    "CLBlast, untuned": "#efb98c",
}
PRECISIONS = ("single", "double")


def rates_in(page: str, library: str) -> list[float]:
    """Return the TFLOPS in the library's row, for each precision."""
    (row,) = re.findall(rf"^\| {library} \| ([\d.]+) \| [\d.]+ \| ([\d.]+) \|", page, re.MULTILINE)
    return list(map(float, row))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path)
    parser.add_argument("chart", type=Path)
    arguments = parser.parse_args()
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": ""})
    page = arguments.page.read_text(encoding="utf-8")
    columns = zip(*(rates_in(page, library) for library in COLOURS), strict=True)
    chart, panels = plt.subplots(
        1, 2, sharex=True, sharey=True, figsize=(9, 2.8), layout="constrained"
    )
    for panel, precision, rates in zip(panels, PRECISIONS, columns, strict=True):
        bars = panel.barh(list(COLOURS), rates, color=list(COLOURS.values()))
        panel.bar_label(bars, fmt="%.1f", padding=3)
        panel.set(title=f"{precision} precision", xlabel="TFLOPS", xlim=(0, 65))
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    chart.suptitle("GEMM at 4096³ on an NVIDIA H100, in whole calls")
    chart.savefig(arguments.chart, metadata={"Date": None})


if __name__ == "__main__":
    main()
