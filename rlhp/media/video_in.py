"""A recorded episode's video: kept as it came, and decoded when it is needed."""

from __future__ import annotations

import contextlib
import io
import itertools
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator, Sequence

import imageio_ffmpeg
import numpy as np
from PIL import Image, ImageSequence

from rlhp.media.pictures import as_picture

# Named for ffmpeg, which would otherwise follow a playlist that only pretends to be a video.
CONTAINERS = {".gif": None, ".mp4": "mov", ".webm": "matroska"}
ARRAY = ".npz"  # for an episode whose observations are its pictures
USUAL_GIF_MS = 100


@dataclass(frozen=True)
class Video:
    """`count` is the number of its frames, once that is known."""

    ending: str
    data: bytes
    count: int = 0

    @classmethod
    def of(cls, pictures: Sequence[np.ndarray]) -> Video:
        buffer = io.BytesIO()
        np.savez_compressed(buffer, np.array(pictures))
        return cls(ARRAY, buffer.getvalue(), len(pictures))

    @contextlib.contextmanager
    def opened(self) -> Iterator[tuple[float, Iterator[np.ndarray]]]:
        """Its frames per second, and its RGB frames. Damage raises `OSError` or `RuntimeError`."""
        if not CONTAINERS[self.ending]:
            with Image.open(io.BytesIO(self.data), formats=["GIF"]) as image:
                fps = 1000 / (image.info.get("duration") or USUAL_GIF_MS)
                yield (
                    fps,
                    (np.asarray(frame.convert("RGB")) for frame in ImageSequence.Iterator(image)),
                )
            return
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, f"video{self.ending}")
            path.write_bytes(self.data)
            reader = imageio_ffmpeg.read_frames(
                str(path), input_params=["-f", CONTAINERS[self.ending]]
            )
            with contextlib.closing(reader):
                about = next(reader)
                shape = (*about["size"][::-1], 3)
                yield (
                    about["fps"],
                    (np.frombuffer(frame, np.uint8).reshape(shape) for frame in reader),
                )

    def pictures(self, numbers: Sequence[int] | np.ndarray) -> list[np.ndarray]:
        if self.ending == ARRAY:
            return list(np.load(io.BytesIO(self.data))["arr_0"][numbers])
        wanted = set(numbers)
        with self.opened() as (_, frames):
            first = itertools.islice(frames, int(max(wanted)) + 1)
            found = {
                number: as_picture(frame) for number, frame in enumerate(first) if number in wanted
            }
        return [found[number] for number in numbers]
