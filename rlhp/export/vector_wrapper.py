"""The learned reward for one of Gymnasium's vector environments."""

from __future__ import annotations

from typing import Any

import numpy as np

from rlhp.core.interfaces import RewardModel
from rlhp.core.memory import recall
from rlhp.core.specs import join
from rlhp.envs.gyms.vector import autoreset_mode
from rlhp.envs.info import InfoReader
from rlhp.export.observer import Observer
from rlhp.export.translator import Translator
from rlhp.system.errors import UsageError


def _last_observation(info: Any, index: int) -> Any:
    """`info` is one dictionary of arrays or, after `DictInfoToList`, a list of dictionaries."""
    return info["final_obs"][index] if isinstance(info, dict) else info[index]["final_obs"]


def _own_infos(info: Any, copies: int) -> list[Any]:
    """Of each copy's step, and not of a reset after it."""
    if not isinstance(info, dict):
        return [own.get("final_info", own) for own in info]
    usual, final = (InfoReader().columns(x, copies) for x in (info, info.get("final_info", {})))
    return [
        {k: x[index] for k, x in (final if was_reset else usual).items() if not np.isnan(x[index])}
        for index, was_reset in enumerate(info.get("_final_info", [False] * copies))
    ]


def _extended(info: Any, **columns: np.ndarray) -> Any:
    if isinstance(info, dict):
        return {**info, **columns}
    return [{**own, **{k: x[index] for k, x in columns.items()}} for index, own in enumerate(info)]


def wrap_vector(
    library: Any,
    env: Any,
    translator: Translator,
    model: RewardModel,
    endless: bool,
    observer: Observer | None,
) -> Any:
    vector = library.vector
    if not hasattr(vector, "VectorWrapper"):
        raise UsageError(
            "Old gym's vector environments hide an episode's last observation. Wrap each of their environments instead."
        )
    mode = autoreset_mode(env)
    if endless and mode == "Disabled":
        raise UsageError("This vector environment does not reset by itself. Give endless=False.")

    def each(space: Any, batch: Any) -> list[Any]:
        return list(vector.utils.iterate(space, batch))

    class LearnedRewards(vector.VectorWrapper):  # type: ignore[name-defined]
        def reset(self, *, seed: Any = None, options: Any = None) -> Any:
            chosen = (options or {}).get("reset_mask")
            observations, info = self.env.reset(seed=seed, options=options)
            if chosen is None:
                self._frames: list[Any] = [{}] * self.num_envs
                self._resetting = np.zeros(self.num_envs, bool)
            for index, observation in enumerate(each(self.observation_space, observations)):
                if chosen is None or chosen[index]:
                    self._frames[index] = translator.after({}, observation)
                    self._resetting[index] = False
                    if observer:
                        observer.forget(index)
            return observations, self._with_past(info)

        def _with_past(self, info: Any) -> Any:
            if not model.recalled:
                return info
            return _extended(info, past=recall(join(self._frames)["memory"][:, -1], model.recalled))

        def step(self, actions: Any) -> tuple[Any, ...]:
            observations, true_rewards, terminated, truncated, info = self.env.step(actions)
            seen, ends = each(self.observation_space, observations), terminated | truncated
            results = [
                _last_observation(info, index)
                if mode == "SameStep" and ends[index]
                else observation
                for index, observation in enumerate(seen)
            ]
            done = each(self.action_space, actions)
            steps = translator.steps(self._frames, done, results, terminated, true_rewards)
            rewards = model(steps)[:, 0].astype(float)
            if observer:
                played = np.flatnonzero(~self._resetting).tolist()
                infos = _own_infos(info, self.num_envs)
                observer.see(steps, true_rewards, truncated, infos, played, self.env.render)
            rewards[self._resetting] = 0  # such a step only resets, and ignores its action
            starts = ends if mode == "SameStep" else self._resetting
            self._frames = [
                translator.after(
                    {} if starts[index] else self._frames[index], observation, done[index]
                )
                for index, observation in enumerate(seen)
            ]
            self._resetting = ends & (mode == "NextStep")
            info = _extended(info, true_reward=true_rewards, true_terminated=terminated)
            if endless:  # the reset cannot be hidden, but the learner goes on expecting rewards
                terminated, truncated = np.zeros_like(terminated), ends
            return observations, rewards, terminated, truncated, self._with_past(info)

    return LearnedRewards(env)
