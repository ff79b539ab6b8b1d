"""Draws the rows' charts as one small SVG."""

from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from .report import Chart, figure

COLUMNS = 2
OURS, THEIRS = "#c2410c", "#94a3b8"
# Text stays text, and the ids are the same in every run, so that the file is small and its changes are too.
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "ragsplice", "font.size": 9}
# A peer's bar that would dwarf the others is cut at this many times the next longest.
LONGEST_BAR = 3


def draw(charts: Sequence[Chart], file: Path) -> None:
    if not charts:
        return
    rows = -(-len(charts) // COLUMNS)
    with matplotlib.rc_context(STYLE):
        page = Figure(figsize=(9.5, 1.35 * rows), layout="constrained")
        for place, chart in enumerate(charts, start=1):
            axes, values = page.add_subplot(rows, COLUMNS, place), list(chart.bars.values())
            limit = max(LONGEST_BAR * abs(sorted(values)[-2]), chart.bars["ragsplice"])
            colours = [OURS if name.startswith("ragsplice") else THEIRS for name in chart.bars]
            bars = axes.barh(list(chart.bars), [min(value, limit) for value in values], color=colours)
            axes.bar_label(bars, [figure(value) + " (bar cut)" * (value > limit) for value in values], padding=3)
            axes.set_title(chart.title, loc="left", fontsize=9, fontweight="bold")
            axes.set(xticks=[], xmargin=0.35, frame_on=False)
            axes.tick_params(length=0)
            axes.invert_yaxis()
        page.savefig(file, metadata={"Date": None, "Creator": None})
