"""How an episode ended, in words and on a picture."""

from __future__ import annotations

import math
from typing import Iterable, Iterator

import numpy as np
from PIL import Image, ImageDraw

from rlhp.core.trajectory import Trajectory

TERMINATED, TRUNCATED = "terminated", "truncated"
WORDS = {TERMINATED: "Episode ended", TRUNCATED: "Time limit"}
COLOURS = {TERMINATED: "#b45d09", TRUNCATED: "#5d6579"}
HELD_SECONDS = 0.9
BANNER_WIDTH, BANNER_HEIGHT = 160, 16  # before it is scaled to the picture


def of(steps: Trajectory) -> str | None:
    """How the first run's last step ended its episode, if it did."""
    if steps.terminated[0, -1]:
        return TERMINATED
    return TRUNCATED if steps.truncated[0, -1] else None


def held(pictures: Iterable[np.ndarray], ending: str | None, fps: float) -> Iterator[np.ndarray]:
    """The pictures and then, with an `ending`, the last one for a moment longer, with its banner."""
    last = None
    for last in pictures:
        yield last
    if ending and last is not None:
        yield from [_with_banner(last, ending)] * math.ceil(HELD_SECONDS * fps)


def _with_banner(picture: np.ndarray, ending: str) -> np.ndarray:
    image = Image.fromarray(picture).convert("RGB")
    scale = max(1, min(image.size) // BANNER_WIDTH)
    banner = Image.new("RGB", (math.ceil(image.width / scale), BANNER_HEIGHT), COLOURS[ending])
    ImageDraw.Draw(banner).text((4, 2), WORDS[ending], "white")
    image.paste(banner.resize((banner.width * scale, banner.height * scale)))
    return np.asarray(image)
