"""A film as a video file, with its reward drawn beside it."""

from __future__ import annotations

import contextlib
import itertools
import math
import tempfile
from pathlib import Path
from typing import Any, Iterable, Iterator

import imageio_ffmpeg
import numpy as np
from PIL import Image, ImageDraw

from rlhp.media import endings, sheets
from rlhp.media.films import MAX_FPS, Film
from rlhp.system.errors import RunError

BY_PILLOW = {".gif": "GIF", ".webp": "WEBP", ".png": "PNG"}
BY_FFMPEG = {".mp4": "libx264", ".webm": "libvpx"}
ENDINGS = (*BY_PILLOW, *BY_FFMPEG)
PANEL, MARGIN, MIN_HEIGHT = 260, 12, 160
BACKGROUND, TEXT, AHEAD, BEHIND = "#12141b", "#eceef5", "#323748", "#8098ff"


def of_film(film: Film, ending: str) -> bytes:
    """`ending` is that of the file's name."""
    title = "predicted reward" if film.predicted else "true reward"
    ending, every = ending.lower(), math.ceil(film.fps / MAX_FPS)
    frames, fps = _compose(film.pictures(), np.array(film.rewards), title, every), film.fps / every
    frames = film.pictures() if film.traces else endings.held(frames, film.ending, fps)
    if ending in BY_PILLOW:
        return sheets.animate(frames, fps, BY_PILLOW[ending])
    try:
        return by_ffmpeg(frames, ending, fps=fps, quality=7, macro_block_size=2)[0]
    except (OSError, RuntimeError) as error:
        raise RunError(f"ffmpeg failed: {str(error).strip()} A .gif needs no ffmpeg.") from None


def by_ffmpeg(pictures: Iterable[np.ndarray], ending: str, **how: Any) -> tuple[bytes, int]:
    """The file, and how many pictures it has. They are taken one by one, and the first sets their size."""
    images = map(Image.fromarray, pictures)
    first, count = next(images), 0
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, f"video{ending}")
        writer = imageio_ffmpeg.write_frames(str(path), first.size, codec=BY_FFMPEG[ending], **how)
        with contextlib.closing(writer):
            writer.send(None)
            for image in itertools.chain([first], images):
                writer.send(image.resize(first.size).tobytes())
                count += 1
        return path.read_bytes(), count


def _compose(
    pictures: Iterator[np.ndarray], rewards: np.ndarray, title: str, every: int
) -> Iterator[np.ndarray]:
    first = next(pictures)
    scale = math.ceil(MIN_HEIGHT / first.shape[0])
    height, width = (scale * side for side in first.shape[:2])
    xs = np.linspace(width + MARGIN, width + PANEL - MARGIN, len(rewards))
    shares = (rewards - rewards.min()) / (np.ptp(rewards) or 1)
    ys = height - MARGIN - (height - 4 * MARGIN) * shares
    points = list(zip(xs.tolist(), ys.tolist()))
    # Video codecs want even sides.
    blank = Image.new("RGB", (width + PANEL + width % 2, height + height % 2), BACKGROUND)
    ImageDraw.Draw(blank).line(points, AHEAD)
    numbered = enumerate(itertools.chain([first], pictures))
    for t, picture in itertools.islice(numbered, 0, None, every):
        frame, (x, y) = blank.copy(), points[t]
        frame.paste(Image.fromarray(picture).resize((width, height), Image.Resampling.NEAREST))
        draw = ImageDraw.Draw(frame)
        draw.line(points[: t + 1], BEHIND)
        draw.ellipse((x - 2, y - 2, x + 2, y + 2), TEXT)
        draw.text((width + MARGIN, MARGIN), f"{title} {rewards[t]:+.3f}", TEXT)
        yield np.asarray(frame)
