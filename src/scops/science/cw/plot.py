"""Draws a search's highest statistic against frequency, and its candidates among the templates."""

from pathlib import Path

import numpy as np

from scops.science import plots
from scops.science.cw.grid import CELL
from scops.science.cw.search import CwResult

_MOST_POINTS, _MOST_NUMBERED = 2000, 10


def draw(result: CwResult, path: Path) -> None:
    two_f, grid, segments = result.leaders.two_f, result.setting.grid, len(result.setting.segments)
    starts = np.arange(0, len(two_f), -(-len(two_f) // _MOST_POINTS))
    edges = grid.f0.first + grid.f0.step * (np.r_[CELL * starts, grid.f0.count] - 0.5)
    f0, f1, heights = np.array([(each.f0, each.f1, each.two_f) for each in result.candidates]).T
    with plots.figure(path, (9, 6)) as figure:
        above, below = figure.subplots(2, sharex=True, height_ratios=(2, 1))
        above.stairs(np.maximum.reduceat(two_f, starts), edges, baseline=None, label="Highest")
        above.axhline(4 * segments, color="grey", linestyle=":", label="Mean of one template on noise")
        above.plot(f0, heights, "o", color="C3", fillstyle="none", label="Candidates")
        if lines := [(each.f0, each.two_f) for each in result.candidates if each.is_line]:
            above.plot(*zip(*lines, strict=True), "x", color="black", label="Lines in one detector")
        above.set(ylabel="2F" if segments == 1 else f"2F, summed over {segments} segments", ylim=(0, None))
        above.set_title(f"{result.setting.templates:,} templates, by {result.method}")
        above.legend()
        below.plot(f0, f1, "o", color="C3", fillstyle="none")
        for rank, place in enumerate(zip(f0[:_MOST_NUMBERED], f1, strict=False), 1):
            below.annotate(str(rank), place, xytext=(5, 2), textcoords="offset points", fontsize="small")
        below.set(xlabel=f"Frequency at GPS {result.setting.epoch:.15g} (Hz)", ylabel="Spin-down (Hz/s)")
        below.ticklabel_format(axis="x", useOffset=False)
        below.margins(y=0.15)
