"""A scripted labeller that knows only what the page's routes serve."""

from __future__ import annotations

import io
import time
from typing import Any

import numpy as np
from PIL import Image

CENTRE, CORNER = (105, 80), (0, 0)  # as row and column


def dot_path(page: Any, pair: dict[str, Any], side: int) -> np.ndarray:
    """`[frames, 2]`: the row and column of the bright spot in each frame of a clip."""
    sheet = np.asarray(Image.open(io.BytesIO(page.get(pair["sheets"][side]))).convert("L"))
    count = pair["side_frames"][side]
    rows = np.split(sheet, -(-count // pair["columns"]))
    frames = [frame for row in rows for frame in np.split(row, pair["columns"], axis=1)]
    return np.array([np.argwhere(frame > 128).mean(axis=0) for frame in frames[:count]])


def teach(page: Any, labels: int, goal: tuple[int, int] = CORNER) -> None:
    """Prefer the clip whose dot is nearer to the goal on average."""
    for _ in range(labels):
        pair, started = page.pair(), time.monotonic()
        left, right = (np.hypot(*(dot_path(page, pair, side) - goal).T).mean() for side in (0, 1))
        choice = "equal" if abs(left - right) < 2 else "left" if left < right else "right"
        page.label(pair, choice, "script", seconds=time.monotonic() - started)
