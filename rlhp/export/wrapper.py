"""Give the learned reward to an environment that someone else steps."""

from __future__ import annotations

import importlib
import logging
from typing import Any

from rlhp.core.interfaces import RewardModel
from rlhp.core.memory import recall
from rlhp.core.specs import EnvSpec
from rlhp.envs.gyms.adapter import Adapter
from rlhp.envs.gyms.vector import is_vector
from rlhp.export.observer import Observer
from rlhp.export.translator import Translator
from rlhp.export.vector_wrapper import wrap_vector
from rlhp.system.errors import UsageError

log = logging.getLogger(__name__)


def with_reward(
    env: Any, spec: EnvSpec, model: RewardModel, endless: bool, observer: Observer | None = None
) -> Any:
    """Wrap `env`, in its own library's wrapper, so that its reward is the model's."""
    classes = type(env).__mro__
    homes = [base.__module__.split(".")[0] for base in classes]
    home = next((name for name in homes if name in ("gymnasium", "gym")), None)
    if home is None:
        raise UsageError(
            "Only an environment or a vector environment of Gymnasium or gym can be wrapped, not a "
            f"{type(env).__name__}. Wrap each of its environments instead."
        )
    if model.recalled:
        log.warning(
            'The reward depends on the past. Your learner should see info["past"] beside each observation.'
        )
    library, translator = importlib.import_module(home), Translator(spec, env)
    if is_vector(env):
        return wrap_vector(library, env, translator, model, endless, observer)
    adapter = Adapter(env)
    limit = adapter.time_limit

    def with_past(info: dict[str, Any]) -> dict[str, Any]:
        if not model.recalled:
            return info
        return {**info, "past": recall(translator.frames["memory"][:, -1], model.recalled)[0]}

    class LearnedReward(library.Wrapper):  # type: ignore[name-defined]
        def reset(self, **options: Any) -> Any:
            observation, info = adapter.reset(**options)
            translator.forget()
            translator.see(observation)
            self._steps = 0
            if observer:
                observer.forget(0)
            return adapter.own_reset(observation, with_past(info))

        def step(self, action: Any) -> tuple[Any, ...]:
            observation, true_reward, terminated, truncated, info = adapter.step(action)
            steps = translator.steps(
                [translator.frames], [action], [observation], [terminated], [true_reward]
            )
            learned = model(steps).item()
            if observer:
                observer.see(
                    steps, [true_reward], [truncated], [info], [0], lambda: [adapter.render()]
                )
            info = {**info, "true_reward": true_reward, "true_terminated": terminated}
            self._steps += 1
            if endless and not limit:  # nothing else would ever end the episode
                terminated, truncated = False, terminated or truncated
            elif endless and limit:
                if terminated:
                    observation, _ = adapter.reset()
                    if spec.memory:  # a stack runs on, so that it does not give the end away
                        translator.forget()
                terminated, truncated = False, truncated or self._steps >= limit
            translator.see(observation, action)
            return adapter.own_step(observation, learned, terminated, truncated, with_past(info))

    return LearnedReward(env)
