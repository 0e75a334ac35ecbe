"""`report.html`: one page that needs nothing else, with the figures of `inspection`."""

from __future__ import annotations

import base64
import functools
import time
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from rlhp.feedback.showing import playback
from rlhp.feedback.store.label_store import LabelStore
from rlhp.media import endings, plots
from rlhp.run import folder as folders
from rlhp.system.commands import command
from rlhp.web import address


def page(figures: dict[str, Any], points: np.ndarray, store: LabelStore, folder: Path) -> str:
    """`points` are the clips' true and predicted rewards per step, `[2, clips]`."""

    @functools.lru_cache(None)
    def shown(clip_id: int) -> dict[str, Any]:
        clip = store.outline(clip_id)
        sheet = playback.sheet_of(store, clip_id)
        return {
            "src": _inline(playback.animation(store, clip, sheet, "WEBP"), "webp"),
            "ending": endings.WORDS.get(playback.ending_of(clip) or ""),
            "episode": clip.episode,
            "task": store.task(clip.episode),
            "start": clip.start,
            "step": clip.step,
        }

    template = jinja2.Template(
        Path(__file__).with_suffix(".html").read_text("utf-8"), autoescape=True
    )
    charts = {
        "calibration_chart": _calibration(figures["calibration"]),
        "true_chart": _against_truth(points),
    }
    about = {
        "made": time.strftime("%Y-%m-%d at %H:%M %Z"),
        "is_unfinished": folders.read_summary(folder) is None,
        "again": command("inspect", folder),
        "signpost": address.SIGNPOST,
    }
    return template.render(**figures, **charts, **about, shown=shown)


def _inline(image: bytes, kind: str = "png") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(image).decode()}"


def _calibration(bins: list[dict[str, float]]) -> str:
    figure, (panel,) = plots.panels()
    panel.plot([0.5, 1], [0.5, 1], ":", color="grey")
    panel.plot([row["confidence"] for row in bins], [row["accuracy"] for row in bins], "o-")
    for row in bins:
        point = row["confidence"], row["accuracy"]
        panel.annotate(str(row["labels"]), point, (5, -12), textcoords="offset points")
    panel.set(xlabel="how sure it is", ylabel="how often it is right", ylim=(-0.05, 1.05))
    return _inline(plots.png(figure))


def _against_truth(points: np.ndarray) -> str:
    figure, (panel,) = plots.panels()
    panel.scatter(*points, s=9, alpha=0.45)
    panel.set(xlabel="true reward per step", ylabel="predicted reward per step")
    return _inline(plots.png(figure))
