"""Charts of numbers over time, for clips without pictures: as data for the page, and as a picture.

`web/static/charts.js` draws the same data in the same way.
"""

from __future__ import annotations

import dataclasses
import functools
import math
import os
from dataclasses import dataclass
from typing import Any, Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from rlhp.media import axes, endings

OBSERVED, ACTION, INFO = "observed", "action", "info"
# Blue and vermilion, which the colour-blind can tell apart too.
COLOURS, SAME = ("#0072b2", "#d55e00"), "#7d8598"
BACKGROUND, RULE, TEXT, SOFT = "#ffffff", "#e4e7ee", "#171a23", "#5d6579"
WIDTH, HEIGHT, FOOT, FONT = 260, 112, 24, 12  # of one chart, and below them all
MANY_STEPS = 150
MOST_ACROSS, FINER = 4, 2  # it is drawn so many times larger, and shrunk to smooth it


@dataclass(frozen=True)
class Chart:
    """`lines` has the values for each clip: one before its first step and one after each if they are
    `OBSERVED`, and else one for each step, or NaN. With `options`, they are indices into those.

    `axis` spans the run's usual clips too, and `zoomed` only these. What is of the kind `INFO` has the
    clips' `totals`, each as a text and as a share of a large one in the run.
    """

    name: str
    unit: str
    kind: str
    options: Sequence[str]
    lines: list[np.ndarray]
    axis: axes.Axis
    zoomed: axes.Axis
    totals: list[tuple[str, float]]

    @property
    def title(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name

    @property
    def is_stepped(self) -> bool:
        """Whether a value holds for a whole step."""
        return bool(self.options) or self.kind != OBSERVED

    @property
    def means(self) -> list[str]:
        """Of a number in long clips, whose lines are too dense to average by eye."""
        if self.options or self.totals or max(map(len, self.lines)) <= MANY_STEPS:
            return []
        decimals = axes.decimals_for(np.concatenate(self.lines).astype(float))
        return [axes.text(float(line.mean()), decimals) for line in self.lines]

    def as_json(self) -> dict[str, Any]:
        known = np.concatenate(self.lines).astype(float)
        known = known[~np.isnan(known)]
        decimals = axes.decimals_for(known) if len(known) else 0
        rounded = (line.astype(float).round(decimals + 1).tolist() for line in self.lines)
        about = {
            name: getattr(self, name) for name in ("name", "unit", "kind", "options", "totals")
        }
        return {
            **about,
            "lines": [[None if math.isnan(x) else x for x in line] for line in rounded],
            "is_stepped": self.is_stepped,
            "means": self.means,
            "decimals": decimals,
            "axis": vars(self.axis),
            "zoomed": vars(self.zoomed),
        }


@dataclass(frozen=True)
class Traces:
    """Of one clip or two, which have so many `steps` and these `endings`. `first` names the charts
    to show until one chooses others. The author has `asked` for some, and `note` says what is amiss."""

    charts: list[Chart]
    first: list[str]
    time: axes.TimeAxis
    steps: list[int]
    endings: list[str | None]
    asked: str = ""
    note: str = ""

    @property
    def captions(self) -> list[str]:
        """How and when each clip ends, unless it simply fills the time axis."""
        unit, per_step = self.time.unit, self.time.per_step
        times = axes.told_apart([round(steps * per_step, 9) for steps in self.steps])
        times = [x.rstrip("0").rstrip(".") if "." in x and "e" not in x else x for x in times]
        return [
            f"{endings.WORDS.get(ending or '', 'Clip stops')} at "
            + (f"step {time}" if unit == "steps" else f"{time} {unit}")
            if ending or steps < max(self.steps)
            else ""
            for time, steps, ending in zip(times, self.steps, self.endings)
        ]

    def as_json(self) -> dict[str, Any]:
        about = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        del about["charts"]
        features = [chart.as_json() for chart in self.charts]
        return {**about, "features": features, "time": vars(self.time), "captions": self.captions}


@functools.lru_cache(1)
def _font() -> Any:
    """Pillow's own has only Latin letters."""
    import matplotlib  # only here, since the page can do without it

    path = os.path.join(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
    return ImageFont.truetype(path, FONT * FINER)


class _Pen:
    """It takes places in the finished picture's pixels."""

    def __init__(self, image: Image.Image) -> None:
        self._draw = ImageDraw.Draw(image)

    def line(self, xs: Any, ys: Any, colour: str, width: float = 1) -> None:
        points = (FINER * np.column_stack(np.broadcast_arrays(xs, ys))).ravel().tolist()
        self._draw.line(points, colour, round(FINER * width))

    def square(self, x: float, y: float, colour: str, is_filled: bool) -> None:
        box = [FINER * place for place in (x - 4, y - 4, x + 4, y + 4)]
        self._draw.rectangle(box, colour if is_filled else BACKGROUND, colour, FINER)

    def width(self, text: str) -> float:
        return _font().getlength(text) / FINER

    def text(
        self, x: float, y: float, text: str, colour: str, anchor: str = "lm", room: float = math.inf
    ) -> None:
        text = " ".join(text.split())[:200]
        while len(text) > 1 and self.width(text) > room:
            text = f"{text[:-2]}…"
        self._draw.text((FINER * x, FINER * y), text, colour, _font(), anchor)


def draw(traces: Traces, names: Sequence[str] = ()) -> np.ndarray:
    """The `first` charts as one RGB picture. `names` say what its clips are."""
    by_name = {chart.name: chart for chart in traces.charts}
    charts = [by_name[name] for name in traces.first]
    across = min(MOST_ACROSS, max(1, math.ceil(math.sqrt(len(charts) / 1.5))))
    size = WIDTH * across, HEIGHT * math.ceil(len(charts) / across) + FOOT
    image = Image.new("RGB", (FINER * size[0], FINER * size[1]), BACKGROUND)
    pen, x = _Pen(image), 8.0
    for place, chart in enumerate(charts):
        _draw_chart(pen, traces, chart, WIDTH * (place % across), HEIGHT * (place // across))
    for colour, name, caption in zip(COLOURS, [*names, "", ""], traces.captions):
        words = ": ".join(filter(None, [name, caption]))
        pen.text(x, size[1] - FOOT / 2, words, colour)
        x += pen.width(words) + 20
    return np.asarray(image.reduce(FINER))


def _draw_chart(pen: _Pen, traces: Traces, chart: Chart, x: float, y: float) -> None:
    gutter = min(WIDTH / 3, max(30, *(pen.width(text) + 10 for _, text in chart.axis.ticks)))
    left, right, top, bottom = x + gutter, x + WIDTH - 10, y + 22, y + HEIGHT - 18

    def across(steps: Any) -> Any:
        return left + (right - left) * traces.time.shares(steps)

    def down(values: Any) -> Any:
        return bottom - (bottom - top) * chart.axis.shares(values)

    end = right
    word, figures = (
        ("total", [x for x, _ in chart.totals]) if chart.totals else ("mean", chart.means)
    )
    for text, colour in [(word, SOFT), *zip(figures, COLOURS)][::-1] if figures else []:
        pen.text(end, y + 11, text, colour, "rm")
        end -= pen.width(text) + 6
    pen.text(x + 8, y + 11, chart.title, TEXT, room=end - x - 8)
    for value, text in chart.axis.ticks:
        pen.line([left, right], down(value), RULE)
        pen.text(left - 4, down(value), text, SOFT, "rm", gutter - 6)
    for step, text in traces.time.ticks:
        pen.line(across(step), [top, bottom], RULE)
        pen.text(
            min(across(step), x + WIDTH - 2 - pen.width(text) / 2), bottom + 9, text, SOFT, "mm"
        )
    is_same = len(chart.lines) > 1 and np.array_equal(chart.lines[0], chart.lines[1])
    for side, (line, steps, ending) in enumerate(zip(chart.lines, traces.steps, traces.endings)):
        colour, times = SAME if is_same else COLOURS[side], np.arange(len(line))
        if chart.is_stepped:
            times, line = (
                np.minimum(times.repeat(2) + np.tile([0, 1], len(line)), steps),
                line.repeat(2),
            )
        for run in np.ma.clump_unmasked(np.ma.masked_invalid(line)):
            pen.line(across(times[run]), down(line[run]), colour, 2 - side / 2)
        if ending == endings.TERMINATED or steps < max(traces.steps):
            last = bottom if np.isnan(line[-1]) else down(line[-1])
            pen.square(across(steps), last, COLOURS[side], ending == endings.TERMINATED)
