"""A film as a video file, with its reward drawn beside it."""

from __future__ import annotations

import contextlib
import itertools
import math
import subprocess
import tempfile
from pathlib import Path
from typing import Iterable, Iterator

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
    even = "-vf", "scale=2*ceil(iw/2):2*ceil(ih/2)", "-pix_fmt", "yuv420p"
    try:
        return by_ffmpeg(frames, ending, fps, *even, "-crf", "15", "-b:v", "4M")[0]
    except (OSError, RuntimeError) as error:
        raise RunError(f"{error} A .gif needs no ffmpeg.") from None


def by_ffmpeg(
    pictures: Iterable[np.ndarray], ending: str, fps: float, *options: str
) -> tuple[bytes, int]:
    """The file, and how many pictures it has. They are taken one by one, and the first sets their size.
    imageio-ffmpeg's own writer does not tell when ffmpeg fails after its last picture."""
    images = map(Image.fromarray, pictures)
    first, count = next(images), 0
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile("w+") as errors:
        path = Path(scratch, f"video{ending}")
        source = (
            f"-v error -f rawvideo -pix_fmt rgb24 -s {first.width}x{first.height} -r {fps} -i -"
        )
        command = [imageio_ffmpeg.get_ffmpeg_exe(), *source.split(), "-c:v", BY_FFMPEG[ending]]
        process = subprocess.Popen([*command, *options, path], stdin=subprocess.PIPE, stderr=errors)
        assert process.stdin
        with process, contextlib.suppress(BrokenPipeError), process.stdin:
            for image in itertools.chain([first], images):
                process.stdin.write(image.resize(first.size).tobytes())
                count += 1
        if process.returncode:
            errors.seek(0)
            said = errors.readline().strip() or "it gave no reason"
            raise RunError(f"ffmpeg failed with the status {process.returncode} ({said}).")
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
