"""The clips in the report: films where there are pictures, and else charts."""

from __future__ import annotations

import dataclasses
import io
from typing import Any, Sequence

import numpy as np
from PIL import Image

from rlhp.analysis.report.charts import inline
from rlhp.feedback.showing import features, playback
from rlhp.feedback.store.label_store import LabelStore
from rlhp.media import endings, traces

MOST_CHARTS = 6  # of a clip that has half of the page's width


class Clips:
    """The charts of the features that are `named` come first."""

    def __init__(self, store: LabelStore, named: Sequence[str]) -> None:
        self._store, self._named = store, named

    def about(self, clip_id: int) -> dict[str, Any]:
        clip = self._store.undecoded(clip_id)
        return {
            "is_film": not playback.is_only_numbers(self._store, clip),
            "ending": endings.WORDS.get(playback.ending_of(clip) or ""),
            "episode": clip.episode,
            "task": self._store.task(clip.episode),
            "start": clip.start,
            "step": clip.step,
            "steps": len(clip),
        }

    def alone(self, clip_id: int) -> str:
        store, clip = self._store, self._store.undecoded(clip_id)
        if not playback.is_only_numbers(store, clip):
            sheet = playback.sheet_of(store, clip_id)
            return inline(playback.animation(store, clip, sheet, "WEBP"), "webp")
        every = features.stored(store, [clip], store.clip_steps)
        offered = {chart.name for chart in every.charts}
        first = [name for name in dict.fromkeys([*self._named, *every.first]) if name in offered]
        return _still(traces.draw(dataclasses.replace(every, first=first[:MOST_CHARTS])))

    def overlaid(self, left: int, right: int) -> str:
        """With the charts that the labeller saw first."""
        clips = map(self._store.undecoded, (left, right))
        return _still(playback.chart_picture(self._store, *clips, names=("Left", "Right")))


def _still(picture: np.ndarray) -> str:
    buffer = io.BytesIO()
    Image.fromarray(picture).save(buffer, "WEBP", lossless=True, method=0)
    return inline(buffer.getvalue(), "webp")
