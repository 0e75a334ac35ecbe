"""A film as a video file, with its reward drawn beside it."""

from __future__ import annotations

import itertools
import math
import tempfile
from pathlib import Path
from typing import Iterator

import imageio_ffmpeg
import numpy as np
from PIL import Image, ImageDraw

from rlhp.media import endings, sheets
from rlhp.media.films import MAX_FPS, Film
from rlhp.system.errors import RunError, UsageError

BY_PILLOW = {".gif": "GIF", ".webp": "WEBP", ".png": "PNG"}
BY_FFMPEG = {".mp4": "libx264", ".webm": "libvpx"}
PANEL, MARGIN, MIN_HEIGHT = 260, 12, 160
BACKGROUND, TEXT, AHEAD, BEHIND = "#12141b", "#eceef5", "#323748", "#8098ff"


def require_writable(path: Path) -> None:
    if path.suffix.lower() not in {**BY_PILLOW, **BY_FFMPEG}:
        raise UsageError(
            f"Cannot write {path}: end the name with {', '.join({**BY_PILLOW, **BY_FFMPEG})}."
        )
    if not path.parent.is_dir() or path.is_dir():
        raise UsageError(f"Cannot write {path}: name a file in a folder that exists.")


def of_film(film: Film, ending: str) -> bytes:
    """`ending` is that of the file's name."""
    title, every = (
        "predicted reward" if film.predicted else "true reward",
        math.ceil(film.fps / MAX_FPS),
    )
    frames = _compose(film.pictures(), np.array(film.rewards), title, every)
    return _encode(
        ending.lower(), endings.held(frames, film.ending, film.fps / every), film.fps / every
    )


def _encode(ending: str, frames: Iterator[np.ndarray], fps: float) -> bytes:
    if ending in BY_PILLOW:
        return sheets.animate(frames, fps, BY_PILLOW[ending])
    first = next(frames)
    with tempfile.TemporaryDirectory() as scratch:
        result = Path(scratch, f"video{ending}")
        how = {"fps": fps, "codec": BY_FFMPEG[ending], "quality": 7, "macro_block_size": 2}
        try:
            writer = imageio_ffmpeg.write_frames(str(result), first.shape[1::-1], **how)
            for frame in itertools.chain([None, first], frames):
                writer.send(frame)
            writer.close()
            return result.read_bytes()
        except (OSError, RuntimeError) as error:
            raise RunError(f"ffmpeg failed: {str(error).strip()} A .gif needs no ffmpeg.") from None


def _compose(
    pictures: Iterator[np.ndarray], rewards: np.ndarray, title: str, every: int
) -> Iterator[np.ndarray]:
    first = next(pictures)
    scale = math.ceil(MIN_HEIGHT / first.shape[0])
    height, width = (scale * side for side in first.shape[:2])
    xs = np.linspace(width + MARGIN, width + PANEL - MARGIN, len(rewards))
    ys = (
        height - MARGIN - (height - 4 * MARGIN) * (rewards - rewards.min()) / (np.ptp(rewards) or 1)
    )
    points = list(zip(xs.tolist(), ys.tolist()))
    # Video codecs want even sides.
    blank = Image.new("RGB", (width + PANEL + width % 2, height + height % 2), BACKGROUND)
    ImageDraw.Draw(blank).line(points, AHEAD)
    for t, picture in itertools.islice(
        enumerate(itertools.chain([first], pictures)), 0, None, every
    ):
        frame, (x, y) = blank.copy(), points[t]
        frame.paste(Image.fromarray(picture).resize((width, height), Image.Resampling.NEAREST))
        draw = ImageDraw.Draw(frame)
        draw.line(points[: t + 1], BEHIND)
        draw.ellipse((x - 2, y - 2, x + 2, y + 2), TEXT)
        draw.text((width + MARGIN, MARGIN), f"{title} {rewards[t]:+.3f}", TEXT)
        yield np.asarray(frame)
