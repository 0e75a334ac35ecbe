"""The images of an episode that are left in its videos.

Decoding all of a large data set would take minutes, and large frames would fill the disk. So such clips
are stored with their images unread, and those are filled in when a reward needs them.
"""

from __future__ import annotations

import dataclasses
from typing import Iterable

import numpy as np

from rlhp.envs.spaces import shrink_planes
from rlhp.feedback.clips import Clip
from rlhp.media.pictures import MAX_PICTURE_SIDE
from rlhp.media.video_in import LinkedVideo, Video
from rlhp.system.printing import counted

LARGEST_STORED_SIDE = 96


def unread(frames: int) -> np.ndarray:
    return np.zeros((frames, 0), np.uint8)


def is_unread(clip: Clip) -> bool:
    return "image" in clip.trajectory.frames and not clip.trajectory.frames["image"].size


def frame_numbers(
    start: int, steps: int, stack: int, count: int, acted_on: bool = True
) -> np.ndarray:
    """Which of an episode's `count` frames a clip holds. The first frame fills the first stack.

    Frame t is what step t was `acted_on`, or else what it led to.
    """
    return np.clip(start + np.arange(steps + stack) - stack + acted_on, 0, count - 1)


def decoded_side(side: int) -> int:
    """ffmpeg shrinks a frame so far, which is quick. `shrunk` does the rest, as for any raw frame."""
    return max(MAX_PICTURE_SIDE, 4 * side)


def shrunk(pictures: Iterable[np.ndarray], side: int, count: int, episode: str) -> np.ndarray:
    each = counted(pictures, count, f"{episode}: decoding frame")
    return np.array([shrink_planes(np.moveaxis(picture, 2, 0), side) for picture in each])


def filled(clip: Clip, video: Video | LinkedVideo, side: int) -> Clip:
    run = clip.trajectory
    acted_on = isinstance(video, LinkedVideo)
    numbers = frame_numbers(clip.start, run.steps, run.stack, video.count, acted_on)
    count, views = numbers[-1] - numbers[0] + 1, video.views(numbers, decoded_side(side))
    images = np.concatenate([shrunk(view, side, count, str(clip.episode)) for view in views], -1)
    frames = {**run.frames, "image": images[numbers - numbers[0]][None]}
    run = dataclasses.replace(run, frames=frames, final={**run.final, "image": images[:0]})
    return dataclasses.replace(clip, trajectory=run)
