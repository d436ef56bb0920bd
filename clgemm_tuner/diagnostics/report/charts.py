"""Draws the report's charts as inline SVG. This needs matplotlib, from the `report` extra."""

import io
import itertools
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
from matplotlib import ticker
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from clgemm_tuner.diagnostics.report.results import (
    DeviceResults,
    ProblemResult,
    label_of,
    type_name,
)
from clgemm_tuner.model.element import ELEMENTS
from clgemm_tuner.model.trial import Trial

MAX_BARS = 24
_TUNED, _DEFAULT, _ROOF = "#1f66c1", "#b9c0ca", "#c2410c"
_INK = "#1c2430"
_TYPE_COLOURS = (
    "#1f66c1",
    "#c2410c",
    "#15803d",
    "#7e22ce",
    "#d4a106",
    "#0e7490",
    "#db2777",
    "#6b7280",
    "#84cc16",
)
_WIDTH, _ROW, _ABOVE, _BELOW, _LABELS = 5.4, 0.25, 0.3, 0.3, 2.35  # inches
_PANELS_IN_A_ROW, _MAX_CURVES, _MAX_TRIALS_ON_LINEAR_AXIS = 5, 40, 100
_STYLE: Any = {
    "svg.fonttype": "none",  # keep text as text, not outlines
    "text.parse_math": False,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#8a93a0",
    "axes.axisbelow": True,
    "grid.color": "#e6e9ee",
    "legend.frameon": False,
}
_TIMES_THE_FRONT = 3  # slower trials would squeeze the interesting ones into a corner
_PERCENT = "{x:.0%}"
_drawings = itertools.count()


@matplotlib.rc_context(_STYLE)
def shares(problems: Sequence[ProblemResult]) -> str:
    """Draw each problem's share of the roofline, for its default and its tuned kernel.

    If there are more than `MAX_BARS` problems, the longest-running of each routine are shown.
    """
    seen, ranks = Counter[str](), {}
    for one in sorted(problems, key=lambda one: -one.time_ms):
        seen[one.problem.routine] += 1
        ranks[one.problem] = seen[one.problem.routine]
    kept = set(sorted(ranks, key=ranks.__getitem__)[:MAX_BARS])
    shown = [one for one in problems if one.problem in kept]
    defaults, tuned = [one.default_share for one in shown], [one.share for one in shown]
    return _paired_bars([label_of(x.problem) for x in shown], {"default": defaults, "tuned": tuned})


@matplotlib.rc_context(_STYLE)
def shares_of_two(by_routine: Mapping[str, Sequence[float | None]]) -> str:
    """Draw each routine's share of the roofline on the two devices of a comparison."""
    sides = {name: [both[at] for both in by_routine.values()] for at, name in enumerate("AB")}
    return _paired_bars(list(by_routine), sides)


def _paired_bars(labels: Sequence[str], bars: Mapping[str, Sequence[float | None]]) -> str:
    height = _ROW * len(labels) + _ABOVE + _BELOW
    figure, left = Figure((_WIDTH, height)), _LABELS / _WIDTH
    axes = figure.add_axes((left, _BELOW / height, 0.97 - left, _ROW * len(labels) / height))
    for (name, lengths), colour, shift in zip(
        bars.items(), (_DEFAULT, _TUNED), (-0.2, 0.2), strict=True
    ):
        if any(lengths):
            rows = [row + shift for row in range(len(labels))]
            axes.barh(rows, [one or 0 for one in lengths], 0.38, color=colour, label=name)
    axes.axvline(1, color=_ROOF, linestyle="--", linewidth=1, label="roofline")
    longest = max(one or 0 for lengths in bars.values() for one in lengths)
    axes.set(xlim=(0, max(longest, 1) * 1.05), ylim=(len(labels) - 0.5, -0.5))
    axes.set_yticks(range(len(labels)), labels)
    axes.tick_params(axis="y", length=0)
    axes.xaxis.set(
        major_formatter=_PERCENT, major_locator=ticker.MaxNLocator(5, steps=[1, 2.5, 5, 10])
    )
    axes.grid(axis="x")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, borderpad=0, columnspacing=1)
    return _svg(figure)


@matplotlib.rc_context(_STYLE)
def roofline(results: DeviceResults) -> str:
    """Draw the roofline plot, or return "" if no problem has a count of flops."""
    counted = [one for one in results.problems if one.work.flops]
    if not counted:
        return ""
    figure = Figure((_WIDTH, 3.9))
    axes = figure.add_axes((0.15, 0.12, 0.82, 0.74), xscale="log", yscale="log")
    roof = results.roofline
    intensities = [one.work.flops / one.work.bytes for one in counted]
    ends, legend = (min(intensities) / 3, max(intensities) * 2), []
    types = list(dict.fromkeys(one.work.element for one in counted))[: len(_TYPE_COLOURS)]
    for peak in {roof.gflops(element) for element in types}:
        corners = sorted({*ends, min(max(peak / roof.gbps, ends[0]), ends[1])})
        axes.plot(corners, [min(peak, x * roof.gbps) for x in corners], color=_INK, linewidth=1)
    for element, colour in zip(types, _TYPE_COLOURS, strict=False):
        own = [one for one in counted if one.work.element == element]
        for times, face in (
            ([x.default_ms for x in own], "white"),
            ([x.time_ms for x in own], colour),
        ):
            timed = [(x.work, ms) for x, ms in zip(own, times, strict=True) if ms]
            points = [x.flops / x.bytes for x, _ in timed], [x.flops / ms / 1e6 for x, ms in timed]
            axes.plot(*points, "o", color=colour, markerfacecolor=face, markersize=4.5)
        name = (
            type_name(element)
            if element in ELEMENTS.values()
            else f"{element.a_type}, {element.compute_type}"
        )
        legend.append(
            Line2D([], [], color=colour, linewidth=0, marker="o", markersize=4.5, label=name)
        )
    for axis in (axes.xaxis, axes.yaxis):
        axis.set(major_formatter=lambda x, _: f"{x:,.10g}", minor_locator=ticker.NullLocator())
        axis.set_major_locator(ticker.LogLocator(subs=(1, 3)))
    axes.set(xlabel="flops per byte", ylabel="GFLOPS", xlim=ends)
    axes.grid()
    figure.legend(handles=legend, loc="upper right", ncols=3 if legend[4:] else 4, columnspacing=1)
    return _svg(figure)


@matplotlib.rc_context(_STYLE)
def convergence(curves: Mapping[str, Sequence[Sequence[float]]]) -> str:
    """Draw a panel for each routine, with the best speed so far against the number of trials."""
    rows = math.ceil(len(curves) / _PANELS_IN_A_ROW)
    figure, margin = Figure((2 * _WIDTH, 1.9 * rows)), 0.2 / rows
    spacing = {
        "left": 0.05,
        "right": 0.99,
        "bottom": margin,
        "top": 1 - margin * 0.7,
        "hspace": 0.6,
    }
    grid = figure.add_gridspec(rows, _PANELS_IN_A_ROW, wspace=0.1, **spacing)
    for position, (routine, routine_curves) in enumerate(curves.items()):
        axes = figure.add_subplot(grid[position])
        for curve in sorted(routine_curves, key=len)[-_MAX_CURVES:]:
            axes.step(
                range(1, len(curve) + 1), curve, where="post", color=_TUNED, alpha=0.5, linewidth=1
            )
        axes.set(ylim=(0, 1.05), xlim=(1, None), yticks=(0, 0.5, 1))
        axes.set_title(routine, y=1, fontsize=9, loc="left")
        axes.set_xlabel("trials", labelpad=1)
        if max(map(len, routine_curves)) > _MAX_TRIALS_ON_LINEAR_AXIS:
            axes.set_xscale("log")
            axes.xaxis.set(major_formatter="{x:,.0f}", minor_locator=ticker.NullLocator())
        else:
            axes.xaxis.set_major_locator(ticker.MaxNLocator(4, integer=True))
        axes.yaxis.set_major_formatter("" if position % _PANELS_IN_A_ROW else _PERCENT)
        axes.grid(axis="y")
    return _svg(figure)


@matplotlib.rc_context(_STYLE)
def time_and_energy(trials: Sequence[Trial], front: Sequence[Trial]) -> str:
    """Draw each trial's energy against its time, with a line through those of the `front`."""
    figure = Figure((_WIDTH, 3))
    axes = figure.add_axes((0.15, 0.16, 0.82, 0.8))
    for some, style, colour in ((trials, "o", _DEFAULT), (front, "o-", _TUNED)):
        points = [(x.time_ms, x.energy_mj) for x in some if x.power_w]
        near = [point for point in points if point[0] <= front[-1].time_ms * _TIMES_THE_FRONT]
        axes.plot(*zip(*near, strict=True), style, color=colour, markersize=4.5, linewidth=1)
    axes.set(xlabel="ms", ylabel="mJ")
    axes.grid()
    return _svg(figure)


def _svg(figure: Figure) -> str:
    """Return the figure as an `<svg>` element, without metadata or ids that would repeat."""
    text, metadata = io.StringIO(), dict.fromkeys(("Creator", "Date", "Format", "Type"))
    with matplotlib.rc_context({"svg.hashsalt": str(next(_drawings))}):
        figure.savefig(text, format="svg", metadata=metadata)
    drawing = text.getvalue()
    return re.sub(r'(?<=<g) id="[^"]*"', "", drawing[drawing.index("<svg") :])
