"""The report's own figures, each as an address that holds the image."""

from __future__ import annotations

import base64
from typing import Any, Sequence

import numpy as np
from matplotlib import ticker
from scipy import stats

from rlhp.analysis.explaining.looking import Looks
from rlhp.analysis.explaining.words import Curves, Plot, Surface
from rlhp.media import plots

COLOURS = "#3f5bdc", "#b45d09"
BAND = 0.05, 0.95  # quantiles of the members
SMALL, WIDER = (3.5, 2.1), (4.6, 2.8)  # inches
EXAMPLES, SURFACE_CELLS, LONGEST_LABEL = 4, 24, 44


def inline(image: bytes, kind: str = "png") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"


def _label(text: str) -> str:
    text = text.replace("`", "")
    return plots.plain(text if len(text) <= LONGEST_LABEL else text[: LONGEST_LABEL - 1] + "…")


def _small(size: tuple[float, float] = SMALL) -> tuple[Any, Any]:
    figure, (panel,) = plots.panels(1, *size)
    panel.tick_params(labelsize=8)
    panel.yaxis.set_major_locator(ticker.MaxNLocator(4))
    return figure, panel


def of_part(plot: Plot) -> str:
    figure, panel = _small()
    if isinstance(plot, Surface):
        _surface(figure, panel, plot)
    else:
        _curves(panel, plot)
    panel.set_xlabel(_label(plot.across), fontsize=9)
    panel.set_ylabel(_label(plot.up), fontsize=9)
    return inline(plots.png(figure))


def _curves(panel: Any, plot: Curves) -> None:
    for (label, places, heights), colour in zip(plot.curves, COLOURS):
        mean, (low, high) = heights.mean(axis=1), np.quantile(heights, BAND, axis=1)
        if places.dtype.kind == "U":
            names = [*map(_label, places.tolist())]
            panel.plot(names, mean, "o", color=colour, label=_label(label))
            panel.vlines(names, low, high, color=colour, alpha=0.3, linewidth=6)
            panel.margins(x=0.3)
            panel.axhline(0, color="grey", linewidth=0.6)
        else:
            panel.plot(places, mean, color=colour, label=_label(label))
            panel.fill_between(places, low, high, color=colour, alpha=0.18, linewidth=0)
    if len(plot.curves) > 1:
        above = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0, "borderpad": 0}
        panel.legend(fontsize=8, frameon=False, labelspacing=0.1, handlelength=1, **above)


def _surface(figure: Any, panel: Any, plot: Surface) -> None:
    """Cells that no step was in stay blank."""
    means, across, up, _ = stats.binned_statistic_2d(*plot.places, plot.worths, bins=SURFACE_CELLS)
    panel.grid(False)
    cells = panel.pcolormesh(across, up, means.T)
    bar = figure.colorbar(cells)
    bar.set_label("reward", fontsize=9)
    bar.ax.tick_params(labelsize=8)


def of_looks(looks: Looks) -> str:
    """All the steps together, and then the most striking ones."""
    sizes, count = looks.sizes(), min(EXAMPLES, len(looks.images))
    figure, panels = plots.panels(1 + count, 1.9, 2.2)
    images = [np.median(looks.images, axis=0).astype(np.uint8), *looks.images[:count]]
    for at, (panel, image, heat) in enumerate(zip(panels, images, [sizes.mean(axis=0), *sizes])):
        box = {"extent": (0, 1, 0, 1), "interpolation": "nearest"}
        panel.imshow(image[..., :3] if image.shape[2] % 3 == 0 else image[..., [0, 0, 0]], **box)
        tint = np.full((*heat.shape, 4), (1.0, 0.1, 0.8, 0.0))
        tint[..., 3] = 0.65 * heat / (heat.max() or 1)
        panel.imshow(tint, **box)
        panel.set_title(f"example {at}" if at else "on average", fontsize=9)
        panel.axis("off")
    return inline(plots.png(figure))


def of_card(card: dict[str, Any], sittings: Sequence[float]) -> str:
    figure, panel = _small()
    for step in sittings:
        panel.axvline(step, color=COLOURS[1], linestyle=":", linewidth=1)
    panel.plot(*zip(*card["points"]), color=COLOURS[0])
    panel.grid(False, axis="x")
    panel.xaxis.set_major_formatter(ticker.EngFormatter(sep=""))
    if card["is_share"]:
        panel.yaxis.set_major_formatter(ticker.PercentFormatter(1, 0))
    panel.set_xlabel("steps of training", fontsize=9)
    return inline(plots.png(figure))


def calibration(bins: list[dict[str, float]]) -> str:
    figure, panel = _small(WIDER)
    panel.plot([0.5, 1], [0.5, 1], ":", color="grey")
    points = [(row["confidence"], row["accuracy"]) for row in bins]
    panel.plot(*zip(*points), "o-", color=COLOURS[0])
    for at, (row, point) in enumerate(zip(bins, points)):
        panel.annotate(
            str(row["labels"]),
            point,
            (3, 5 if at % 2 else -11),
            textcoords="offset points",
            fontsize=8,
        )
    panel.set_xlabel("how sure it is", fontsize=9)
    panel.set_ylabel("how often it is right", fontsize=9)
    panel.set_ylim(-0.05, 1.05)
    return inline(plots.png(figure))


def against_truth(points: np.ndarray) -> str:
    figure, panel = _small(WIDER)
    panel.scatter(*points, s=6, alpha=0.4, color=COLOURS[0], linewidths=0)
    panel.set_xlabel("the environment's reward for a step", fontsize=9)
    panel.set_ylabel("learned reward", fontsize=9)
    return inline(plots.png(figure))
