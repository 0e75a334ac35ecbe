"""Read an environment that someone else steps, in the way that a run's networks need."""

from __future__ import annotations

import contextlib
import dataclasses
from typing import Any, Sequence

import numpy as np

from rlhp.core.memory import Memory
from rlhp.core.specs import EnvSpec, Frames, join, select
from rlhp.core.trajectory import Transitions
from rlhp.envs import families, spaces
from rlhp.envs.atari.emulator import FRAMES_PER_STEP
from rlhp.system.errors import UsageError

# What the emulators, and the wrappers of Gymnasium, Stable-Baselines3 and Baselines, call it.
_FRAME_SKIPS = ("frameskip", "_frameskip", "frame_skip", "_skip", "skip")


def _require_frame_skip(env: Any) -> None:
    inner = getattr(env, "unwrapped", env)
    if hasattr(inner, "env_fns"):  # a vector environment, whose copies may be in other processes
        with contextlib.closing(inner.env_fns[0]()) as copy:
            return _require_frame_skip(copy)
    if not hasattr(inner, "ale"):
        return
    frames = np.ones(1, int)
    if hasattr(inner, "num_envs"):  # ale-py's own vector environment keeps it only in its spec
        frames *= getattr(inner.spec, "kwargs", {}).get("frameskip", FRAMES_PER_STEP)
    while env is not None:
        frames = frames * next((vars(env)[name] for name in _FRAME_SKIPS if name in vars(env)), 1)
        env = vars(env).get("env")
    if frames.tolist() != [FRAMES_PER_STEP]:
        raise UsageError(
            f"The run learned from steps of {FRAMES_PER_STEP} frames, and a step of this environment "
            f"takes {frames[0] if len(frames) == 1 else 'a random number'}. Make it with "
            f"frameskip={FRAMES_PER_STEP}, or put a wrapper that skips frames inside rlhp's."
        )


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
        self._reader = families.reader(dataclasses.replace(spec, spaces=actual.spaces))
        self._is_stacked = False  # whether it gives a stack of screens, of which the newest is read
        if not isinstance(self._reader, spaces.Observations):
            shape = tuple(seen.shape or ())
            self._is_stacked = len(shape) > 2 and shape[2] > 3
            self._reader.require_screens(shape[self._is_stacked :])
            _require_frame_skip(env)
            actual = dataclasses.replace(actual, image_shape=spec.image_shape, stack=spec.stack)
        actual.require_fit(spec, "The run")
        self._stack, self.actions = spec.stack, spaces.Actions.of(actual)
        self._memory = Memory(spec) if spec.memory else None
        self.frames: Frames = {}
        self._pays = spec.pays

    def after(self, frames: Frames, observation: Any, action: Any = None) -> Frames:
        """The `[1, stack, ...]` observation that follows `frames`, which are empty at a start, and the
        environment's own `action`."""
        observation = observation[-1] if self._is_stacked else observation
        new = {part: x[None, None] for part, x in self._reader.encode(observation).items()}
        if self._memory and frames:
            done = self.actions.spec.as_columns(np.asarray(self.actions.encode(action))[None])
            new["memory"] = self._memory.after(frames["memory"][0], done, new["vector"][0])[None]
        elif self._memory:
            new["memory"] = self._memory.begun(new["vector"][0])[None]
        return join([select(frames, np.s_[:, 1:]), new] if frames else [new] * self._stack, 1)

    def forget(self) -> None:
        self.frames = {}

    def see(self, observation: Any, action: Any = None) -> None:
        self.frames = self.after(self.frames, observation, action)

    def steps(
        self,
        before: Sequence[Frames],
        actions: Sequence[Any],
        results: Sequence[Any],
        terminated: Sequence[bool],
        rewards: Sequence[float],
    ) -> Transitions:
        """`[copies, 1]` steps of the environment, from its own actions and what they led to."""
        after = [*map(self.after, before, results, actions)]
        seen, following = (select(join(list(some)), np.s_[:, None]) for some in (before, after))
        encoded = np.stack([self.actions.encode(action) for action in actions])
        steps = Transitions(seen, encoded[:, None], following, np.array(terminated, bool)[:, None])
        return steps.paying(rewards) if self._pays else steps
