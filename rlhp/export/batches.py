"""A user's batch of steps, in the form that a run's reward takes."""

from __future__ import annotations

from typing import Any

import numpy as np

from rlhp import envs
from rlhp.core.memory import Memory
from rlhp.core.specs import DTYPES, EnvSpec, Frames, join, select
from rlhp.core.trajectory import Trajectory, Transitions
from rlhp.envs import nested, spaces
from rlhp.system.errors import RunError, UsageError


class BatchReader:
    def __init__(self, spec: EnvSpec) -> None:
        self._memory = Memory(spec) if spec.memory else None
        self._pays, spec = spec.pays, spec.bare
        self._spec = spec
        self._reader, self._actions = envs.reader(spec), spaces.Actions.of(spec)

    def __call__(
        self,
        observations: Any,
        actions: Any,
        next_observations: Any,
        terminated: Any = None,
        memory: Any = None,
        needs_memory: bool = False,
        rewards: Any = None,
    ) -> Transitions:
        """As `[batch, 1]` transitions. A clip's frames bring their own `memory`."""
        spec = self._spec
        if self._memory and self._is_encoded(observations) and memory is None:
            memory = observations.get("memory")
        if needs_memory and memory is None:
            raise UsageError(
                "This reward depends on what came earlier in the episode. Give memory=, which "
                "Run.memory makes; or use Run.wrap or Run.score; or train with --no_memory."
            )
        try:
            before, after = self._stacks(observations), self._stacks(next_observations)
            count = len(next(iter(before.values())))
            if not spec.n_actions:
                actions = np.zeros((count, 0), np.float32)
            elif self._is_encoded(observations):
                actions = np.asarray(actions, spec.action.dtype).reshape(-1, *spec.action.shape)
            else:
                actions = self._actions.encode_all(actions)
        except (RunError, ValueError, TypeError) as error:
            raise UsageError(f"The batch does not fit {spec.describe()}. {error}") from None
        counts = count, len(actions), len(next(iter(after.values())))
        if len(set(counts)) > 1 or not count:
            text = "There are {} observations, {} actions and {} next observations."
            raise UsageError(f"{text.format(*counts)} Give as many of each.")
        ends = np.zeros(count, bool) if terminated is None else np.asarray(terminated, bool).ravel()
        if len(ends) != count:
            raise UsageError(
                f"`terminated` has {len(ends)} values for {count} steps. Give one for each."
            )
        after = join([select(before, np.s_[:, 1:]), select(after, np.s_[:, -1:])], 1)
        if self._memory:
            before["memory"] = self._remembered(self._memory.begun(before["vector"][:, -1]), memory)
        each = np.s_[:, None]
        steps = Transitions(select(before, each), actions[each], select(after, each), ends[each])
        if self._pays and np.size(rewards) * (rewards is not None) != count:
            raise UsageError(
                "This reward builds on the environment's own. Give that as rewards=, with one number "
                "for each step."
            )
        return steps.paying(rewards) if self._pays else steps

    @staticmethod
    def _remembered(begun: np.ndarray, given: Any) -> np.ndarray:
        memory = begun if given is None else np.asarray(given, np.float32)
        if memory.size != begun.size:
            raise UsageError(f"memory must be {list(begun.shape)}: a row from before each step.")
        return memory.reshape(begun.shape)[:, None]

    def episode(
        self, observations: Any, actions: Any, rewards: Any, terminated: bool
    ) -> Trajectory:
        """From an observation before each action and one after the last. It is over: if it has not
        `terminated`, it was cut off."""
        spec = self._spec
        try:
            frames = self._reader.encode_all(nested.as_columns(observations))
            actions, count = self._actions.encode_all(actions), len(next(iter(frames.values()))) - 1
            rewards = None if rewards is None else np.asarray(rewards, np.float32)
        except (RunError, ValueError, TypeError) as error:
            raise UsageError(f"The episode does not fit {spec.describe()}. {error}") from None
        counts = [len(actions)] if rewards is None else [len(actions), rewards.size]
        if set(counts) != {count} or not count:
            raise UsageError(
                f"There are {count + 1} observations for {' and '.join(map(str, counts))} actions"
                f"{' and rewards' * (len(counts) > 1)}. Give an observation before each action, and "
                "one after the last."
            )
        frames = select(frames, np.arange(1 - spec.stack, count + 1).clip(0))
        episode = Trajectory.of_episode(frames, actions, rewards, bool(terminated), not terminated)
        return self._memory.through(episode) if self._memory else episode

    def _is_encoded(self, batch: Any) -> bool:
        """Whether it is already what the networks see, like a clip's frames."""
        own = {part["path"][0] for part in self._spec.spaces["observation"] if part["path"]}
        parts = set(batch) - ({"memory", "paid"} - own) if isinstance(batch, dict) else set()
        return parts == set(self._spec.shapes) and not own & parts

    def _stacks(self, batch: Any) -> Frames:
        """`[batch, stack, ...]`, from that or from single frames, each of which then fills a stack."""
        spec, is_encoded, batch = self._spec, self._is_encoded(batch), nested.as_columns(batch)
        rows = nested.count_rows(batch)
        if is_encoded:
            frames = {part: np.asarray(batch[part], DTYPES[part]) for part in spec.shapes}
        else:
            try:
                frames = self._reader.encode_all(batch)
            except (spaces.Misfit, UsageError):
                if spec.stack == 1:
                    raise
                unstacked = nested.mapped(lambda x: x.reshape(-1, *x.shape[2:]), batch)
                frames = self._reader.encode_all(unstacked)
        stacks = {part: x.reshape(rows, -1, *spec.shapes[part]) for part, x in frames.items()}
        return {k: np.broadcast_to(x, (rows, spec.stack, *x.shape[2:])) for k, x in stacks.items()}
