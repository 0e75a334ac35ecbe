"""A user's batch of steps, in the form that a run's reward takes."""

from __future__ import annotations

from typing import Any

import numpy as np

from rlhp import envs
from rlhp.core.specs import DTYPES, EnvSpec, Frames, select
from rlhp.core.trajectory import Trajectory, Transitions
from rlhp.envs import nested, spaces
from rlhp.system.errors import RunError, UsageError


class BatchReader:
    def __init__(self, spec: EnvSpec) -> None:
        self._spec, self._reader, self._actions = spec, envs.reader(spec), spaces.Actions.of(spec)

    def __call__(
        self, observations: Any, actions: Any, next_observations: Any, terminated: Any = None
    ) -> Transitions:
        """As `[batch, 1]` transitions."""
        spec = self._spec
        try:
            before, after = self._stacks(observations), self._stacks(next_observations)
            count = len(next(iter(before.values())))
            if not spec.n_actions:
                actions = np.zeros((count, 0), np.float32)
            elif self._is_encoded(observations):
                actions = np.asarray(actions, spec.action_dtype).reshape(-1, *spec.action_shape)
            else:
                actions = self._actions.encode_all(actions)
        except (RunError, ValueError, TypeError) as error:
            raise UsageError(f"The batch does not fit {spec.describe()}. {error}") from None
        counts = count, len(actions), len(next(iter(after.values())))
        if len(set(counts)) > 1 or not count:
            raise UsageError(
                "There are {} observations, {} actions and {} next observations. Give as many of each.".format(
                    *counts
                )
            )
        ends = np.zeros(count, bool) if terminated is None else np.asarray(terminated, bool).ravel()
        if len(ends) != count:
            raise UsageError(
                f"`terminated` has {len(ends)} values for {count} steps. Give one for each."
            )
        after = {
            part: np.concatenate([x[:, 1:], after[part][:, -1:]], 1) for part, x in before.items()
        }
        return Transitions(
            {k: x[:, None] for k, x in before.items()},
            actions[:, None],
            {k: x[:, None] for k, x in after.items()},
            ends[:, None],
        )

    def episode(
        self, observations: Any, actions: Any, rewards: Any, terminated: bool
    ) -> Trajectory:
        """From an observation before each action and one after the last. It is over: if it has not
        `terminated`, it was cut off."""
        spec = self._spec
        try:
            frames = self._reader.encode_all(nested.as_columns(observations))
            actions, count = self._actions.encode_all(actions), len(next(iter(frames.values()))) - 1
            rewards = None if rewards is None else np.asarray(rewards, np.float32).reshape(1, -1)
        except (RunError, ValueError, TypeError) as error:
            raise UsageError(f"The episode does not fit {spec.describe()}. {error}") from None
        counts = [len(actions)] if rewards is None else [len(actions), rewards.size]
        if set(counts) != {count} or not count:
            raise UsageError(
                f"There are {count + 1} observations for {' and '.join(map(str, counts))} actions"
                f"{' and rewards' * (len(counts) > 1)}. Give an observation before each action, and "
                "one after the last."
            )
        is_last, stacked = np.arange(count)[None] == count - 1, np.arange(1 - spec.stack, count + 1)
        return Trajectory(
            select(frames, stacked.clip(0)[None]),
            actions[None],
            is_last & bool(terminated),
            is_last & (not terminated),
            select(frames, np.s_[-1:]),
            rewards,
        )

    def _is_encoded(self, batch: Any) -> bool:
        """Whether it is already what the networks see, like a clip's frames."""
        own = {part["path"][0] for part in self._spec.spaces["observation"] if part["path"]}
        return (
            isinstance(batch, dict)
            and set(batch) == set(self._spec.shapes)
            and not own & set(batch)
        )

    def _stacks(self, batch: Any) -> Frames:
        """`[batch, stack, ...]`, from that or from single frames, each of which then fills a stack."""
        if self._is_encoded(batch):
            rows, frames = (
                nested.count_rows(batch),
                {part: np.asarray(x, DTYPES[part]) for part, x in batch.items()},
            )
        else:
            batch = nested.as_columns(batch)
            rows = nested.count_rows(batch)
            try:
                frames = self._reader.encode_all(batch)
            except (RunError, UsageError):
                if self._spec.stack == 1:
                    raise
                frames = self._reader.encode_all(
                    nested.mapped(lambda x: x.reshape(-1, *x.shape[2:]), batch)
                )
        stacks = {part: x.reshape(rows, -1, *self._spec.shapes[part]) for part, x in frames.items()}
        return {
            part: np.broadcast_to(x, (rows, self._spec.stack, *x.shape[2:]))
            for part, x in stacks.items()
        }
