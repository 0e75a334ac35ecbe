"""A recorded episode's video: kept as it came, or left where it is, and decoded when it is needed."""

from __future__ import annotations

import contextlib
import dataclasses
import io
import itertools
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Dict, Iterable, Iterator, Sequence, Tuple, Union

import numpy as np
from PIL import Image, ImageSequence

from rlhp.media import decoding, stills
from rlhp.media.decoding import DamagedVideo, Timing
from rlhp.media.pictures import MAX_PICTURE_SIDE, on_backdrop, tiled
from rlhp.media.video_out import by_ffmpeg
from rlhp.system.errors import UsageError

GIF, ARRAY = ".gif", ".npz"  # the latter for an episode whose arrays hold its pictures
ENDINGS = (GIF, *decoding.ENDINGS)
USUAL_GIF_MS = 100
ENCODED_FPS = 25.0  # any will do, since a video is stretched over its episode
Numbers = Union[Sequence[int], np.ndarray]
# A video's path and its first timestamp, or a table's path and where in it the `stills` are.
Camera = Tuple[str, Union[float, Dict[str, Any]]]


@dataclass(frozen=True)
class Video:
    """Its frame n is what it shows n / `fps` seconds after its start, and it has `count` of them.

    Format 2 stored no `fps`, and counted the file's own frames.
    """

    ending: str
    data: bytes | Path = dataclasses.field(repr=False)
    count: int = 0
    fps: float = 0.0

    @classmethod
    def of(cls, pictures: Sequence[np.ndarray]) -> Video:
        """Without loss."""
        buffer = io.BytesIO()
        np.savez_compressed(buffer, np.array(pictures))
        return cls(ARRAY, buffer.getvalue(), len(pictures))

    @classmethod
    def encoded(cls, pictures: Iterable[np.ndarray]) -> Video:
        how = "-pix_fmt", "yuv444p", "-crf", "16", "-preset", "veryfast"
        return cls(".mp4", *by_ffmpeg(pictures, ".mp4", ENCODED_FPS, *how), ENCODED_FPS)

    @property
    def content(self) -> bytes:
        return self.data.read_bytes() if isinstance(self.data, Path) else self.data

    @contextlib.contextmanager
    def _file(self) -> Iterator[Path]:
        if isinstance(self.data, Path):
            yield self.data
            return
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, f"video{self.ending}")
            path.write_bytes(self.data)
            yield path

    def timing(self) -> Timing:
        if self.ending == GIF:
            return Timing.of(np.array([seconds for _, seconds in _gif_frames(self.content)]))
        with self._file() as path:
            return decoding.timing(path)

    def frames(self, first: int, count: int, side: int = MAX_PICTURE_SIDE) -> Iterator[np.ndarray]:
        """RGB, within `side`. Damage raises `DamagedVideo`."""
        if self.ending == GIF:
            shown = _gif_at_rate(self.content, self.fps, side)
            yield from itertools.islice(shown, first, first + count)
            return
        with self._file() as path:
            found = decoding.timing(path)
            fps = self.fps or self.count / found.seconds
            start = found.first + first / fps
            for frame in decoding.frames(
                path, start, count, fps, side, found.decoder, found.transfer
            ):
                yield on_backdrop(frame, side)

    def views(self, numbers: Numbers, side: int) -> list[Iterator[np.ndarray]]:
        """As for a `LinkedVideo` with one camera."""
        return [self.frames(int(min(numbers)), int(max(numbers) - min(numbers)) + 1, side)]

    def pictures(self, numbers: Numbers) -> list[np.ndarray]:
        if self.ending == ARRAY:
            return list(np.load(io.BytesIO(self.content))["arr_0"][numbers])
        return _chosen(self.views(numbers, MAX_PICTURE_SIDE)[0], numbers)

    def require_undamaged(self) -> None:
        """Decode all of it, so that damage shows now and not on the page."""
        for _ in self.frames(0, self.count, side=16):
            pass


@dataclass(frozen=True)
class LinkedVideo:
    """Stretches of files that stay in their data set."""

    cameras: Sequence[Camera]
    count: int
    fps: float

    def views(
        self, numbers: Numbers, side: int = MAX_PICTURE_SIDE
    ) -> Iterator[Iterator[np.ndarray]]:
        """For each camera, its frames from the lowest of `numbers` to the highest."""
        first, count = int(min(numbers)), int(max(numbers) - min(numbers)) + 1
        for path, place in self.cameras:
            yield self._view(Path(path), place, first, count, side)

    def _view(
        self, path: Path, place: Any, first: int, count: int, side: int
    ) -> Iterator[np.ndarray]:
        if not path.is_file():
            raise UsageError(
                f"The run reads its videos from {path}, which is gone. If the data set has moved, "
                "import it into this run again from its new place. The labels are safe."
            )
        if isinstance(place, dict):
            yield from stills.frames(path, place, (first + np.arange(count)) / self.fps, side)
            return
        start = place + first / self.fps
        try:
            for frame in decoding.frames(path, start, count, self.fps, side):
                yield on_backdrop(frame, side)
        except DamagedVideo as error:
            raise UsageError(f"{path} is damaged, {start:.1f} s in ({error}).") from None

    def pictures(self, numbers: Numbers) -> list[np.ndarray]:
        """The cameras side by side."""
        return [tiled(some) for some in zip(*(_chosen(x, numbers) for x in self.views(numbers)))]


def _chosen(frames: Iterable[np.ndarray], numbers: Numbers) -> list[np.ndarray]:
    wanted = set(numbers)
    found = {n: frame for n, frame in enumerate(frames, int(min(numbers))) if n in wanted}
    return [found[number] for number in numbers]


def _gif_frames(data: bytes) -> Iterator[tuple[Image.Image, float]]:
    """Each frame, and its seconds."""
    if not data.rstrip(b"\0\r\n").endswith(b"\0;"):
        raise DamagedVideo("it does not end as a GIF does")
    try:
        with Image.open(io.BytesIO(data), formats=["GIF"]) as image:
            for frame in ImageSequence.Iterator(image):
                yield frame.convert("RGBA"), (frame.info.get("duration") or USUAL_GIF_MS) / 1000
    except (OSError, EOFError, IndexError, Image.DecompressionBombError) as error:
        raise DamagedVideo(str(error)) from None


def _gif_at_rate(data: bytes, fps: float, side: int) -> Iterator[np.ndarray]:
    """A frame is shown from the moment nearest to its start, as ffmpeg does. The last one stays."""
    clock, shown = 0.0, 0
    for frame, seconds in _gif_frames(data):
        clock += seconds
        repeats = round(clock * fps) - shown if fps else 1
        picture, shown = on_backdrop(np.asarray(frame), side), shown + repeats
        yield from [picture] * repeats
    yield from itertools.repeat(picture)
