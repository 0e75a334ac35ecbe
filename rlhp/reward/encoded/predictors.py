"""The members of a linear reward that reads an encoder's features."""

from __future__ import annotations

import math
from typing import NamedTuple, Sequence

import numpy as np

from rlhp.core.bundle import Arrays
from rlhp.core.specs import EnvSpec, select
from rlhp.core.trajectory import Transitions
from rlhp.feedback.clips import Clip
from rlhp.reward.encoded import features
from rlhp.reward.encoded.encoder import Encoder
from rlhp.reward.linear.basis import Steps
from rlhp.reward.linear.predictors import LinearPredictors, joined, steps_of


class Encoded(NamedTuple):
    """One run of `steps`, without their images. It has the `tokens` of the frames at `places`, where
    frame 0 is before the first step."""

    steps: Steps
    places: np.ndarray
    tokens: np.ndarray

    @classmethod
    def of(cls, run: Transitions, encoder: Encoder, fps: float | None) -> Encoded:
        """So many frames of each second are encoded. With None, every frame is, and exactly."""
        before, after = (x["image"][0, :, -1] for x in (run.observations, run.next_observations))
        share = 1 if fps is None else min(1, fps / encoder.spec.fps)
        count = math.ceil(len(after) * share)
        places = np.linspace(0, len(after), count + 1).round().astype(int)
        frames = np.concatenate([before[:1], after[places[1:] - 1]])
        return cls(
            steps_of(encoder.action, run),
            places,
            encoder.exact(frames) if fps is None else encoder(frames),
        )

    def read(self, arrays: Arrays) -> Steps:
        each = [features.described(x[None].astype(np.float32), arrays) for x in self.tokens]
        at = np.interp(np.arange(self.places[-1] + 1), self.places, np.arange(len(self.places)))
        last = np.minimum(at.astype(int), len(self.places) - 2)
        share = (at - last).astype(np.float32)[:, None]
        scenes, likenesses = (
            (1 - share) * x[last] + share * x[last + 1] for x in map(np.concatenate, zip(*each))
        )
        return self.steps._replace(
            before=np.hstack([self.steps.before, scenes[:-1]]),
            after=np.hstack([self.steps.after, scenes[1:]]),
            likenesses=likenesses[1:],
        )


class EncodedPredictors(LinearPredictors):
    """`rewards` are exact, and the same however the steps are batched. Those of stored clips, which
    only rank them, are estimated as in a fit."""

    def __init__(self, spec: EnvSpec, encoder: Encoder, fps: float) -> None:
        super().__init__(spec)
        self.encoder, self._fps = encoder, fps

    def encoded(self, clip: Clip) -> Encoded:
        return Encoded.of(clip.trajectory.transitions(), self.encoder, self._fps)

    def read(self, steps: Transitions) -> Steps:
        def run(index: int) -> Transitions:
            at = np.s_[index : index + 1]
            before, after = (select(frames, at) for frames in steps[::2])
            return Transitions(before, steps.actions[at], after, steps.terminated[at])

        runs = map(run, range(len(steps.terminated)))
        return joined(Encoded.of(x, self.encoder, None).read(self.basis.arrays) for x in runs)

    def clip_rewards(self, clips: Sequence[Clip]) -> np.ndarray:
        return self.of_steps(joined(self.encoded(x).read(self.basis.arrays) for x in clips))

    def close(self) -> None:
        self.encoder.close()
