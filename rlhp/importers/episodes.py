"""Turn recordings into episodes in the form that a run's networks read."""

from __future__ import annotations

import dataclasses
from typing import Any, Iterator

import numpy as np

from rlhp import envs
from rlhp.core.memory import Memory
from rlhp.core.specs import EnvSpec, Frames, select
from rlhp.core.trajectory import Trajectory
from rlhp.envs import exposure, nested, spaces
from rlhp.feedback.clips import Clip, steps_per_picture
from rlhp.feedback.store import linked_frames
from rlhp.importers.sources.recording import MAX_STEPS, Recording
from rlhp.media import levels
from rlhp.media.video_in import LinkedVideo
from rlhp.system.errors import RunError, UsageError

BEYOND_RANGE = 0.05  # of the pixels: more would be lost, and is refused
LOST_SPAN = 1 / 100


class Converter:
    def __init__(self, spec: EnvSpec) -> None:
        self._spec, self._reader, self._actions = spec, envs.reader(spec), spaces.Actions.of(spec)

    def __call__(self, recording: Recording) -> Clip:
        """Images may be left unread: see `linked_frames`."""
        try:
            return self._convert(self.at_rate(recording))
        except (RunError, UsageError) as error:
            if str(error).startswith(recording.where):
                raise
            raise recording.refusal(f"it does not fit {self._spec.describe()}. {error}") from None

    def pieces(self, recording: Recording, steps: int = MAX_STEPS) -> Iterator[Clip]:
        """The episode with all its images, in clips of at most so many steps."""
        episode = self(recording)
        for start in range(0, len(episode), steps):
            piece = episode.part(start, min(steps, len(episode) - start))
            if linked_frames.is_unread(piece):
                video: Any = recording.video and dataclasses.replace(
                    recording.video, count=len(episode), fps=self._spec.fps
                )
                video = self.linked_video(recording) if recording.cameras else video
                piece = linked_frames.filled(piece, video, self._spec.image_shape[0])
            yield piece

    def at_rate(self, recording: Recording) -> Recording:
        """A simulator's `fps` is only how fast it is shown, so its steps are taken as they are."""
        return recording.at_rate(self._spec.fps) if self._spec.kind == envs.RECORDED else recording

    def linked_video(self, recording: Recording) -> LinkedVideo:
        """Its cameras, in the order of the run's channels."""
        keys = [leaf.part["path"][0] for leaf in self._reader.leaves if leaf.is_image]
        cameras = [recording.cameras[key] for key in keys]
        timed = self.at_rate(recording)
        return LinkedVideo(cameras, timed.rows, timed.fps)

    def _convert(self, recording: Recording) -> Clip:
        spec, frames = self._spec, self._frames(recording)
        count = len(next(iter(frames.values())))
        given = {name: getattr(recording, name) for name in ("actions", "rewards")}
        lengths = {name: nested.count_rows(x) for name, x in given.items() if x is not None}
        steps = max(lengths.values(), default=count)
        if len(set(lengths.values())) > 1 or count - steps not in (0, 1) or not steps:
            others = " and ".join(f"{number} {name}" for name, number in lengths.items())
            raise recording.refusal(
                f"it has {count} observations and {others}. T steps need T or T + 1 observations."
            )
        is_spare = bool(recording.keys) and not spec.n_actions  # a data set's, which can go unread
        if (recording.actions is None) == bool(spec.n_actions) and not is_spare:
            raise RunError(f"It has {'no ' * bool(spec.n_actions)}actions.")
        actions = np.zeros((steps, 0), np.float32)
        if spec.n_actions:
            actions = self._actions.encode_all(recording.actions)
        rewards = recording.rewards
        if rewards is not None:
            if rewards.size != steps:
                raise recording.refusal("its rewards must be one finite number for each step.")
            spaces.require_numbers(rewards, "reward")

        # With nothing to say which frames are results, all are.
        acted_on = bool(lengths or recording.cameras)
        order = linked_frames.frame_numbers(0, steps, spec.stack, count, acted_on)
        ends = recording.terminated, recording.truncated and not recording.terminated
        trajectory = Trajectory.of_episode(select(frames, order), actions, rewards, *ends)
        trajectory = Memory(spec).through(trajectory) if spec.memory else trajectory
        if spec.pays and rewards is None:
            raise RunError("It has no rewards, which the run's --base_reward env builds on.")
        trajectory = trajectory.paying() if spec.pays else trajectory
        return Clip(trajectory, episode=recording.name, stride=steps_per_picture(steps))

    def _frames(self, recording: Recording) -> Frames:
        if recording.observations is None:
            return {"image": self._video_frames(recording)}
        _require_length(recording, recording.rows)
        if recording.cameras:
            return self._beside_cameras(recording)
        frames = self._reader.encode_all(recording.observations)
        if self._spec.kind == envs.RECORDED:
            for leaf in (leaf for leaf in self._reader.leaves if leaf.is_image):
                _require_range(leaf, leaf.inside(recording.observations))
        return frames

    def _video_frames(self, recording: Recording) -> np.ndarray:
        spec, video = self._spec, recording.video
        assert video
        if spec.image_shape[2:] != (3,) or spec.vector_size:
            raise RunError("It has only a video, and no observations.")
        with recording.decoding():
            count = video.timing().count(spec.fps)
            _require_length(recording, count)
            video, side = dataclasses.replace(video, count=count, fps=spec.fps), spec.image_shape[0]
            if side > linked_frames.LARGEST_STORED_SIDE:
                video.require_undamaged()
                return linked_frames.unread(count)
            pictures = video.frames(0, count, linked_frames.decoded_side(side))
            return linked_frames.shrunk(pictures, side, count, recording.name)

    def _beside_cameras(self, recording: Recording) -> Frames:
        leaves = getattr(self._reader, "leaves", [])
        wanted = [leaf.part["path"] for leaf in leaves if leaf.is_image]
        if wanted != [[key] for key in sorted(recording.cameras)]:
            raise RunError(f"It has the cameras {', '.join(recording.cameras)}.")
        numbers = [leaf.part for leaf in leaves if not leaf.is_image]
        frames = spaces.Observations(numbers).encode_all(recording.observations) if numbers else {}
        return {"image": linked_frames.unread(recording.rows), **frames}


def _require_length(recording: Recording, frames: int) -> None:
    if not 0 < frames <= MAX_STEPS + 1:
        raise recording.refusal(
            f"an episode must have from 1 to {MAX_STEPS:,} steps. Split a longer one."
        )


def _require_range(leaf: spaces.Leaf, images: np.ndarray) -> None:
    planes = leaf.by_channel(images)
    for group in exposure.groups(leaf.levels):
        (black, white), values = leaf.levels[group[0]], planes[:, group]
        used, margin = levels.used_by(values), levels.MARGIN * (white - black)
        beyond = (values < black - margin) | (values > white + margin)
        is_clipped = not levels.holds((black, white), used) and beyond.mean() > BEYOND_RANGE
        # Such as floats up to 1, in a run of bytes.
        is_lost = values.dtype.kind == "f" and levels.is_dim((black, white), used, LOST_SPAN)
        if is_clipped or (is_lost and (black, white) == levels.BYTES):
            raise RunError(
                f"Its images run from {used[0]:g} to {used[1]:g}, and the run's from {black:g} to "
                f"{white:g}. Scale them alike, or import all the episodes into a new run at once."
            )
