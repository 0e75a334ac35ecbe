"""What people are shown of a recorded episode."""

from __future__ import annotations

import dataclasses
from typing import Any, Callable, Iterator

import numpy as np

from rlhp.core.specs import EnvSpec
from rlhp.envs import nested, spaces
from rlhp.importers import survey
from rlhp.importers.sources.recording import MAX_BYTES, Recording, is_image
from rlhp.media import levels
from rlhp.media.pictures import as_picture, tiled, views_of, within
from rlhp.media.video_in import Video
from rlhp.system import user_code

Draw = Callable[[Any, Any], Any]


def video_of(recording: Recording, spec: EnvSpec, steps: int, draw: Draw | None) -> Video | None:
    """The user's drawing, else its video, else its images at their own size; or None for numbers."""
    if draw:
        return Video.encoded(_drawn(recording, steps, draw))
    if recording.video:
        return _whole_file(recording, recording.video, spec, steps)
    if recording.images is not None:
        return _from_arrays([(_leaf_for(recording), recording.images)])
    leaves = [leaf for leaf in spaces.Observations.of(spec).leaves if leaf.is_image]
    return _from_arrays([(x, x.inside(recording.observations)) for x in leaves]) if leaves else None


def _whole_file(recording: Recording, video: Video, spec: EnvSpec, steps: int) -> Video:
    assert not isinstance(video.data, bytes)
    size = video.data.stat().st_size
    if size > MAX_BYTES:
        raise recording.refusal(
            f"the video takes {size // 2**20} MiB, and the limit is {MAX_BYTES // 2**20}. "
            "Split it, or encode it smaller."
        )
    if recording.observations is None:
        return dataclasses.replace(video, count=steps, fps=spec.fps)
    with recording.decoding():
        found = video.timing()
        video = dataclasses.replace(video, count=found.count(found.fps), fps=found.fps)
        video.require_undamaged()
    return video


def _leaf_for(recording: Recording) -> spaces.Leaf:
    images = recording.images
    assert images is not None
    if not is_image(images.shape[1:], images.dtype):
        raise recording.refusal(
            f"its images have the shape {images.shape}. Give [steps, height, width, 3] bytes."
        )
    part = survey.image_part(images)
    if images.dtype != np.uint8 or images.max() < levels.FEW_LEVELS:
        part["levels"] = survey.levels_of(spaces.Leaf(part, spaces.SIDE), [images])
    return spaces.Leaf(part, spaces.SIDE)


def _from_arrays(parts: list[tuple[spaces.Leaf, np.ndarray]]) -> Video:
    views = []
    for leaf, images in parts:
        newest = images[:, -1] if images.ndim == 5 else images
        views += views_of(np.array([leaf.planes(image) for image in newest]))
    return Video.of([tiled([within(view) for view in step]) for step in zip(*views)])


def _drawn(recording: Recording, steps: int, draw: Draw) -> Iterator[np.ndarray]:
    """Each step's action, with the observation that it led to."""
    if recording.observations is None or recording.cameras:
        raise recording.refusal("--draw is for episodes of arrays, and this one is a video.")
    seen = list(nested.rows(recording.observations))
    done = [None] * steps if recording.actions is None else nested.rows(recording.actions)
    for step, (observation, action) in enumerate(zip(seen[-steps:], done)):
        try:
            picture = np.asarray(draw(observation, action))
        except Exception as error:
            problem = f"raised {user_code.last_words(error)}"
        else:
            if picture.size and picture.ndim in (2, 3) and picture.shape[2:] in ((), (3,), (4,)):
                yield as_picture(picture)
                continue
            problem = f"gave the shape {picture.shape}, not a picture of [height, width, 3]"
        raise recording.refusal(f"at step {step}, the function that draws {problem}.")
