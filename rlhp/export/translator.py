"""Read an environment that someone else steps, in the way that a run's networks need."""

from __future__ import annotations

import dataclasses
from typing import Any, Sequence

import numpy as np

from rlhp.core.interfaces import RewardModel
from rlhp.core.specs import EnvSpec, Frames, join, select
from rlhp.envs import families, spaces


class Translator:
    """Keeps the last frames of one environment in the form that a run's networks take."""

    def __init__(self, spec: EnvSpec, env: Any) -> None:
        seen, done = (
            getattr(env, f"single_{name}", None) or getattr(env, name)
            for name in ("observation_space", "action_space")
        )
        name = str(getattr(getattr(env, "spec", None), "id", None) or type(env).__name__)
        described = spaces.describe(seen, done, spec.spaces.get("keys", ()))
        actual = spaces.spec_of(name, spec.kind, described).seen_as(spec)
        self._reader = families.reader(dataclasses.replace(spec, spaces=described))
        if not isinstance(self._reader, spaces.Observations):
            self._reader.require_screens(tuple(seen.shape or ()))
            actual = dataclasses.replace(actual, image_shape=spec.image_shape, stack=spec.stack)
        actual.require_fit(spec, "The run")
        self._stack, self.actions = spec.stack, spaces.Actions.of(actual)
        self.frames: Frames = {}

    def after(self, frames: Frames, observation: Any) -> Frames:
        """The `[1, stack, ...]` observation that follows `frames`, which are empty at a start."""
        return {
            part: np.stack(
                [*(frames[part][0, 1:] if frames else [frame] * (self._stack - 1)), frame]
            )[None]
            for part, frame in self._reader.encode(observation).items()
        }

    def see(self, observation: Any) -> None:
        self.frames = self.after(self.frames, observation)

    def rewards(
        self,
        model: RewardModel,
        before: Sequence[Frames],
        actions: Sequence[Any],
        results: Sequence[Any],
    ) -> np.ndarray:
        """One for each copy of the environment, from its own actions and what they led to."""
        after = [self.after(frames, result) for frames, result in zip(before, results)]
        seen, following = (select(join(list(some)), np.s_[:, None]) for some in (before, after))
        encoded = np.stack([self.actions.encode(action) for action in actions])
        return model(seen, encoded[:, None], following)[:, 0]
