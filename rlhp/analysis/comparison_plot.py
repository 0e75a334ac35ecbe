"""The plot of a comparison. Each line is a mean over seeds, in a band of its 95% interval."""

from __future__ import annotations

import collections
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg

from rlhp.analysis.intervals import mean_and_interval
from rlhp.core.progress import read_curves
from rlhp.media import plots

POINTS = 100  # of a curve
WIDTH, HEIGHT, MARGIN = 5.2, 3.8, 1.0  # inches
COLOURS, DASHES = 10, ("-", "--", ":", "-.")


def draw(rows: list[dict[str, Any]]) -> bytes:
    """For each environment: the score against labels where those vary, else the return against steps."""
    by_env = collections.defaultdict(list)
    for row in rows:
        by_env[row["settings"]["env"]].append(row)
    figure, axes = plots.panels(len(by_env), WIDTH, HEIGHT)
    for panel, (env, some) in zip(axes, by_env.items()):
        by_labels = len({row["settings"].get("n_prefs") for row in some}) > 1
        lines = collections.defaultdict(list)
        along, on_axes = ("labels", {"env", "n_prefs"}) if by_labels else ("steps", {"env"})
        others = [name for name in some[0]["settings"] if name not in on_axes]
        for row in some:
            lines[plots.plain(", ".join(str(row["settings"][x]) for x in others))].append(row)
        drawn = []
        for number, line in enumerate(lines.values()):
            points = [_end_of(row, "labels") for row in line] if by_labels else curve_of(line[0])
            x, mean, low, high = np.array(points, float).T
            marked = None if by_labels else [-1]
            colour, dashes = f"C{number % COLOURS}", DASHES[number // COLOURS % len(DASHES)]
            drawn += panel.plot(x, mean, f"o{dashes}", color=colour, markevery=marked)
            panel.fill_between(x, low, high, color=colour, alpha=0.15, linewidth=0)
        panel.set(title=plots.plain(env), xlabel=along, ylabel="true return")
        if others:
            below = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.16)}
            panel.legend(drawn, [*lines], title=", ".join(others), fontsize="small", **below)
    _make_room_for_legends(figure, axes)
    return plots.png(figure)


def _make_room_for_legends(figure: Any, axes: list[Any]) -> None:
    """The names of users' own parts are long, and would otherwise squeeze the panels."""
    renderer = FigureCanvasAgg(figure).get_renderer()
    legends = [panel.get_legend() for panel in axes if panel.get_legend()]
    if not legends:
        return
    width, height = np.max([x.get_window_extent(renderer).size for x in legends], 0) / figure.dpi
    height += MARGIN / 2
    figure.set_size_inches(len(axes) * max(WIDTH, width + MARGIN), HEIGHT + height)
    grid = figure.add_gridspec(2, len(axes), height_ratios=[HEIGHT - MARGIN, height])
    for column, panel in enumerate(axes):
        panel.set_subplotspec(grid[0, column])
    for legend in legends:
        legend.set_in_layout(False)


def _end_of(row: dict[str, Any], along: str) -> tuple[Any, ...]:
    return np.mean([run[along] for run in row["each"]]), row["mean"], row["low"], row["high"]


def curve_of(row: dict[str, Any]) -> list[tuple[Any, ...]]:
    """The step, the mean and the interval of the returns in training. Those lag, and come with
    exploration, so the last point is the saved policies' score, as in the table."""
    curves = []
    for run in row["each"]:
        points = [point for point in read_curves(Path(run["folder"])) if "return/true" in point]
        curves.append([[point[key] for point in points] for key in ("step", "return/true")])
    end = _end_of(row, "steps")
    first = max(steps[0] if steps else end[0] for steps, _ in curves)
    grid = np.linspace(first, end[0], POINTS if first < end[0] else 1)[:-1]
    return [(at, *mean_and_interval([np.interp(at, x, y) for x, y in curves])) for at in grid] + [
        end
    ]
