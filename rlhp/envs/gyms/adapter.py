"""The one place that knows how old gym's interface differs from Gymnasium's."""

from __future__ import annotations

import contextlib
import inspect
from typing import Any

import numpy as np

from rlhp.envs.spaces import require_numbers
from rlhp.system.errors import RunError


def takes(function: Any, name: str, by_any_keyword: bool = False) -> bool:
    try:
        parameters = inspect.signature(function).parameters
    except (TypeError, ValueError):
        return False
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
    return name in parameters or (by_any_keyword and takes_any)


class Adapter:
    """Gymnasium's interface over an environment of either kind. Its first `reset` decides which."""

    def __init__(self, env: Any) -> None:
        self.env, self._inner = env, getattr(env, "unwrapped", env)
        self.is_old: bool | None = None
        about = getattr(env, "metadata", None) or {}
        self.fps = float(about.get("render_fps") or about.get("video.frames_per_second") or 30)
        with contextlib.suppress(AttributeError):  # dm_control's wrapper declares a wrong rate
            self.fps = 1 / self._inner.control_timestep()
        self.time_limit: int | None = getattr(getattr(env, "spec", None), "max_episode_steps", None)

    def reset(self, seed: int | None = None, **options: Any) -> tuple[Any, dict[str, Any]]:
        # Old gym seeds by a method, and its `reset(**kwargs)` may refuse a seed.
        has_method = callable(getattr(type(self._inner), "seed", None))
        is_old_gym = has_method and not hasattr(self._inner, "render_mode")
        if seed is not None and takes(self._inner.reset, "seed", by_any_keyword=not is_old_gym):
            options["seed"] = seed
        if seed is not None and has_method and not takes(self._inner.reset, "seed"):
            self._inner.seed(seed)
        result = self.env.reset(**options)
        if self.is_old is None:
            self.is_old = not self._has_info(result)
        return (result, {}) if self.is_old else result

    def _has_info(self, result: Any) -> bool:
        space = self.env.observation_space
        parts = getattr(space, "spaces", None)
        observes_pairs = isinstance(parts, (tuple, list)) and len(parts) == 2
        looks_so = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)
        return looks_so and not (observes_pairs and space.contains(result))

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        result = self.env.step(action)
        if not isinstance(result, tuple) or len(result) not in (4, 5):
            raise RunError("step() must return (observation, reward, terminated, truncated, info).")
        observation, reward, *ends, info = result
        if len(ends) == 1:
            out_of_time = bool(info and info.get("TimeLimit.truncated"))
            ends = [ends[0] and not out_of_time, ends[0] and out_of_time]
        try:
            number = float(reward.item() if isinstance(reward, np.ndarray) else reward)
        except (TypeError, ValueError):
            raise RunError(f"The reward is {reward!r}, not one number.") from None
        require_numbers(np.array([number]), "reward")
        return observation, number, bool(ends[0]), bool(ends[1]), info

    def render(self) -> Any:
        if not takes(self._inner.render, "mode"):
            return self.env.render()
        was_told = getattr(self.env, "render_mode", None) == "rgb_array"
        if was_told and inspect.signature(self._inner.render).parameters["mode"].default is None:
            return self.env.render()
        passes_it_on = takes(self.env.render, "mode", by_any_keyword=True)
        return (self.env if passes_it_on else self._inner).render(mode="rgb_array")

    def own_reset(self, observation: Any, info: dict[str, Any]) -> Any:
        """What `reset` gives, back in the environment's own form."""
        return observation if self.is_old else (observation, info)

    def own_step(self, *result: Any) -> tuple[Any, ...]:
        observation, reward, terminated, truncated, info = result
        if not self.is_old:
            return result
        info = {**info, "TimeLimit.truncated": truncated}
        return observation, reward, terminated or truncated, info
