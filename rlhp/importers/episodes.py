"""Turn recordings into episodes in the form that the networks read."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
import logging
import time
from typing import Any, Iterator

import numpy as np

from rlhp import envs
from rlhp.core.specs import EnvSpec
from rlhp.core.trajectory import Trajectory
from rlhp.envs import nested, spaces
from rlhp.feedback.clips import Clip, steps_per_picture
from rlhp.importers.sources import MAX_STEPS, Recording, Source
from rlhp.media.pictures import as_picture
from rlhp.media.video_in import Video
from rlhp.system.errors import RunError, UsageError

log = logging.getLogger(__name__)
SMALLEST_IMAGE, USUAL_FPS, REMINDER_SECONDS = 8, 15.0, 10


def each_of(source: Source, doing: str) -> Iterator[Recording]:
    reminded = time.monotonic()
    for number, recording in enumerate(source.read()):
        if time.monotonic() > reminded + REMINDER_SECONDS:
            reminded = time.monotonic()
            log.info("%s episode %d of %d.", doing, number + 1, source.count)
        yield recording


@contextlib.contextmanager
def _frames_of(recording: Recording) -> Iterator[tuple[float, Iterator[np.ndarray]]]:
    assert recording.video is not None
    try:
        with recording.video.opened() as (fps, frames):
            yield fps, itertools.islice(frames, MAX_STEPS + 2)
    except RunError:
        raise
    except (OSError, RuntimeError, StopIteration, EOFError, IndexError) as error:
        cause = (str(error).strip().splitlines() or ["it has no frames"])[-1]
        raise recording.refusal(f"the video is damaged, or of another kind ({cause}).") from None


def spec_of(source: Source) -> EnvSpec:
    """From what the source declares, or else from all its episodes."""
    first = next(source.read())
    described, fps = source.described, USUAL_FPS
    if first.video:
        with _frames_of(first) as (fps, frames):
            count = sum(1 for _ in frames)
        if first.observations is not None:
            fps *= max(1, nested.count_rows(first.observations)) / max(1, count)
    if described is None:
        seen = (
            np.zeros((1, 64, 64, 3), np.uint8) if first.observations is None else first.observations
        )
        described = {"observation": [_observation_part(seen)], "action": _action_parts(source)}
    return spaces.spec_of(source.name, envs.RECORDED, described, fps=fps or USUAL_FPS)


def _observation_part(observations: np.ndarray) -> dict[str, Any]:
    """Bytes in rows and columns, with one to four channels first or last, are an image."""
    shape = list(observations.shape[1:])
    sides = sorted(shape + [1] * (len(shape) == 2))
    looks_so = len(sides) == 3 and sides[0] <= 4 and sides[1] >= SMALLEST_IMAGE
    is_bytes = observations.dtype == np.uint8
    is_image = looks_so and (
        is_bytes or (sides[1] >= spaces.MIN_IMAGE_SIDE and observations.min() >= 0)
    )
    part = {"path": [], "nest": [], "kind": "Box", "shape": shape, "is_image": bool(is_image)}
    high = 255.0 if is_bytes or observations.max() > 1 else 1.0
    bounds = {"low": [0.0], "high": [high]} if is_image else {"low": [None], "high": [None]}
    return {**part, "dtype": "uint8" if is_image and is_bytes else "float32", **bounds}


def _action_parts(source: Source) -> list[dict[str, Any]]:
    """Whole numbers are choices, among all the values that occur."""
    first = next(source.read()).actions
    if first is None:
        return []
    part = {"path": [], "nest": [], "shape": list(first.shape[1:])}
    if first.dtype.kind == "f":
        bounds = [None] * int(np.prod(first.shape[1:]))
        return [{**part, "kind": "Box", "dtype": "float32", "low": bounds, "high": bounds}]
    low = high = np.zeros(first.shape[1:], int)
    for recording in each_of(source, "Looking at"):
        actions = recording.actions
        if (
            actions is not None
            and len(actions)
            and actions.shape[1:] == first.shape[1:]
            and actions.dtype.kind != "f"
        ):
            low, high = np.minimum(low, actions.min(axis=0)), np.maximum(high, actions.max(axis=0))
    options = {
        "sizes": np.ravel(high - low + 1).astype(int).tolist(),
        "first": np.ravel(low).astype(int).tolist(),
    }
    return [
        {
            **part,
            "kind": "MultiDiscrete" if part["shape"] else "Discrete",
            "dtype": "int64",
            **options,
        }
    ]


class Converter:
    def __init__(self, spec: EnvSpec) -> None:
        self._spec, self._reader, self._actions = spec, envs.reader(spec), spaces.Actions.of(spec)

    def __call__(self, recording: Recording) -> tuple[Clip, Video | None]:
        """The episode, and what people are to see of it."""
        try:
            return self._convert(recording)
        except (RunError, UsageError) as error:
            if str(error).startswith(recording.where):
                raise
            raise recording.refusal(f"it does not fit {self._spec.describe()}. {error}") from None

    def _convert(self, recording: Recording) -> tuple[Clip, Video | None]:
        spec, video, observations = self._spec, recording.video, recording.observations
        frames: dict[str, np.ndarray] = {}
        if observations is not None:
            self._require_length(recording, nested.count_rows(observations))
            frames = self._reader.encode_all(observations)
        if video:
            with _frames_of(recording) as (_, pictures):
                seen = [None if frames else self._shrunk(picture) for picture in pictures]
            self._require_length(recording, len(seen))
            video = dataclasses.replace(video, count=len(seen))
            frames = frames or {"image": np.array(seen)}
        elif (
            isinstance(observations, np.ndarray) and spec.image_shape and spec.kind == envs.RECORDED
        ):
            video = self._as_video(observations)

        count = len(next(iter(frames.values())))
        given = {name: getattr(recording, name) for name in ("actions", "rewards")}
        lengths = {name: nested.count_rows(x) for name, x in given.items() if x is not None}
        steps = max(lengths.values(), default=count)
        if len(set(lengths.values())) > 1 or count - steps not in (0, 1) or not steps:
            others = " and ".join(f"{number} {name}" for name, number in lengths.items())
            raise recording.refusal(
                f"it has {count} observations and {others}. T steps need T or T + 1 observations."
            )
        if (recording.actions is None) == bool(spec.n_actions):
            raise RunError(f"It has {'no ' * bool(spec.n_actions)}actions.")
        actions = (
            self._actions.encode_all(recording.actions)
            if spec.n_actions
            else np.zeros((steps, 0), np.float32)
        )
        rewards = recording.rewards
        if rewards is not None and (rewards.size != steps or not np.isfinite(rewards).all()):
            raise recording.refusal("its rewards must be one finite number for each step.")

        # The first frame fills the first stack. With nothing to say which frames are results, all are.
        order = np.clip(np.arange(steps + spec.stack) - spec.stack + bool(lengths), 0, count - 1)
        terminated = (np.arange(steps) == steps - 1)[None] & recording.terminated
        trajectory = Trajectory(
            {part: array[order][None] for part, array in frames.items()},
            actions[None],
            terminated,
            np.zeros_like(terminated),
            {part: array[-1:][: int(recording.terminated)] for part, array in frames.items()},
            None if rewards is None else rewards.astype(np.float32).reshape(1, steps),
        )
        return Clip(
            trajectory=trajectory, episode=recording.name, stride=steps_per_picture(steps)
        ), video

    def _require_length(self, recording: Recording, frames: int) -> None:
        if not 0 < frames <= MAX_STEPS + 1:
            raise recording.refusal(
                f"an episode must have from 1 to {MAX_STEPS:,} steps. Split a longer one."
            )

    def _shrunk(self, picture: np.ndarray) -> np.ndarray:
        """Videos may differ in size."""
        if self._spec.image_shape[2:] != (3,) or self._spec.vector_size:
            raise RunError("It has only a video, and no observations.")
        return spaces.shrink_planes(np.moveaxis(picture, 2, 0), self._spec.image_shape[0])

    def _as_video(self, observations: np.ndarray) -> Video:
        """People get the images at their own size."""
        if self._reader.leaves[0].channels_first:
            observations = np.moveaxis(observations, 1, -1)
        images = observations.reshape(*observations.shape[:3], -1)
        shown = images[..., :3] if images.shape[3] >= 3 else images[..., 0]
        return Video.of([as_picture(image) for image in shown])
