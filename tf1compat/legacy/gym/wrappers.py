"""The common members of `gym.wrappers`."""

from __future__ import annotations

import time
from collections import OrderedDict, deque
from typing import Any, Callable

import numpy as np
from gymnasium.spaces import flatdim, flatten

from tf1compat.legacy.gym.core import ActionWrapper, ObservationWrapper, RewardWrapper, Wrapper
from tf1compat.legacy.gym.errors import ResetNeeded
from tf1compat.legacy.gym.spaces import Box, Dict


class TimeLimit(Wrapper):
    def __init__(
        self, env: Any, max_episode_steps: int | None = None, max_episode_seconds: Any = None
    ) -> None:
        super().__init__(env)
        self._max_episode_seconds = max_episode_seconds
        if self.spec is not None:
            max_episode_steps = max_episode_steps or self.spec.max_episode_steps
            self.spec.max_episode_steps = max_episode_steps
        self._max_episode_steps = max_episode_steps
        self._elapsed_steps: int | None = None

    def _reset(self, **kwargs: Any) -> Any:
        self._elapsed_steps, self._episode_started_at = 0, time.time()
        return self.env.reset(**kwargs)

    def _step(self, action: Any) -> Any:
        if self._elapsed_steps is None:
            raise ResetNeeded("Cannot call env.step() before calling reset()")
        observation, reward, done, info = self.env.step(action)
        self._elapsed_steps += 1
        seconds = self._max_episode_seconds
        late = seconds is not None and time.time() >= self._episode_started_at + seconds
        if late or (self._max_episode_steps and self._elapsed_steps >= self._max_episode_steps):
            info["TimeLimit.truncated"], done = not done, True
        return observation, reward, done, info


def SkipWrapper(repeat_count: int) -> type:
    """Return a wrapper that takes each action `repeat_count` more times."""

    class SkipWrapper(Wrapper):
        stepcount = 0

        def _reset(self, **kwargs: Any) -> Any:
            self.stepcount = 0
            return self.env.reset(**kwargs)

        def _step(self, action: Any) -> Any:
            total = 0
            for _ in range(repeat_count + 1):
                observation, reward, done, info = self.env.step(action)
                total, self.stepcount = total + reward, self.stepcount + 1
                if done:
                    break
            return observation, total, done, {**info, "skip.stepcount": self.stepcount}

    return SkipWrapper


class RecordEpisodeStatistics(Wrapper):
    def __init__(self, env: Any, deque_size: int = 100) -> None:
        super().__init__(env)
        self.t0 = time.time()
        self.episode_return, self.episode_length = 0.0, 0
        self.return_queue: deque[float] = deque(maxlen=deque_size)
        self.length_queue: deque[int] = deque(maxlen=deque_size)

    def _reset(self, **kwargs: Any) -> Any:
        self.episode_return, self.episode_length = 0.0, 0
        return self.env.reset(**kwargs)

    def _step(self, action: Any) -> Any:
        observation, reward, done, info = self.env.step(action)
        self.episode_return += reward
        self.episode_length += 1
        if done:
            seconds = round(time.time() - self.t0, 6)
            info["episode"] = {"r": self.episode_return, "l": self.episode_length, "t": seconds}
            self.return_queue.append(self.episode_return)
            self.length_queue.append(self.episode_length)
            self.episode_return, self.episode_length = 0.0, 0
        return observation, reward, done, info


class ClipAction(ActionWrapper):
    def action(self, action: Any) -> Any:
        return np.clip(action, self.action_space.low, self.action_space.high)


class RescaleAction(ActionWrapper):
    def __init__(self, env: Any, a: Any, b: Any) -> None:
        super().__init__(env)
        self.action_space = Box(a, b, env.action_space.shape, env.action_space.dtype)

    def action(self, action: Any) -> Any:
        outer, inner = self.action_space, self.env.action_space
        share = (action - outer.low) / (outer.high - outer.low)
        return np.clip(inner.low + share * (inner.high - inner.low), inner.low, inner.high)


class TransformReward(RewardWrapper):
    def __init__(self, env: Any, f: Callable[[Any], Any]) -> None:
        super().__init__(env)
        self.f = f

    def reward(self, reward: Any) -> Any:
        return self.f(reward)


class TransformObservation(ObservationWrapper):
    def __init__(self, env: Any, f: Callable[[Any], Any]) -> None:
        super().__init__(env)
        self.f = f

    def observation(self, observation: Any) -> Any:
        return self.f(observation)


class FilterObservation(ObservationWrapper):
    def __init__(self, env: Any, filter_keys: Any = None) -> None:
        super().__init__(env)
        parts = env.observation_space.spaces
        self._keys = list(parts if filter_keys is None else filter_keys)
        unknown = [key for key in self._keys if key not in parts]
        if unknown:
            raise ValueError(f"The observation has {list(parts)}, but not {unknown}")
        self.observation_space = Dict([item for item in parts.items() if item[0] in self._keys])

    def observation(self, observation: Any) -> Any:
        return OrderedDict(item for item in observation.items() if item[0] in self._keys)


class FlattenObservation(ObservationWrapper):
    def __init__(self, env: Any) -> None:
        super().__init__(env)
        self.observation_space = Box(-np.inf, np.inf, (flatdim(env.observation_space),))

    def observation(self, observation: Any) -> Any:
        return np.asarray(flatten(self.env.observation_space, observation), np.float32)


class FlattenDictWrapper(ObservationWrapper):
    def __init__(self, env: Any, dict_keys: Any) -> None:
        super().__init__(env)
        self.dict_keys = dict_keys
        size = sum(flatdim(env.observation_space[key]) for key in dict_keys)
        self.observation_space = Box(-np.inf, np.inf, (size,))

    def observation(self, observation: Any) -> Any:
        return np.concatenate([np.ravel(observation[key]) for key in self.dict_keys])


class FrameStack(Wrapper):
    """Observations are arrays, `[num_stack, ...]`, where old gym's were lazy."""

    def __init__(self, env: Any, num_stack: int, lz4_compress: bool = False) -> None:
        super().__init__(env)
        self.num_stack = num_stack
        self.frames: deque[Any] = deque(maxlen=num_stack)
        one = env.observation_space
        self.observation_space = Box(one.low, one.high, (num_stack, *one.shape), one.dtype)

    def _reset(self, **kwargs: Any) -> Any:
        self.frames.extend([self.env.reset(**kwargs)] * self.num_stack)
        return np.stack(list(self.frames))

    def _step(self, action: Any) -> Any:
        observation, reward, done, info = self.env.step(action)
        self.frames.append(observation)
        return np.stack(list(self.frames)), reward, done, info


class GrayScaleObservation(ObservationWrapper):
    """Needs OpenCV, as it did."""

    def __init__(self, env: Any, keep_dim: bool = False) -> None:
        super().__init__(env)
        shape = env.observation_space.shape[:2] + ((1,) if keep_dim else ())
        self.observation_space = Box(0, 255, shape, np.uint8)

    def observation(self, observation: Any) -> Any:
        import cv2

        return cv2.cvtColor(observation, cv2.COLOR_RGB2GRAY).reshape(self.observation_space.shape)


class ResizeObservation(ObservationWrapper):
    """Needs OpenCV, as it did."""

    def __init__(self, env: Any, shape: Any) -> None:
        super().__init__(env)
        self.shape = (shape, shape) if isinstance(shape, int) else tuple(shape)
        self.observation_space = Box(0, 255, self.shape + env.observation_space.shape[2:], np.uint8)

    def observation(self, observation: Any) -> Any:
        import cv2

        resized = cv2.resize(observation, self.shape[::-1], interpolation=cv2.INTER_AREA)
        return np.atleast_3d(resized)
