"""`gym.make` and a registry of its own, so that gymnasium's never holds an old environment."""

from __future__ import annotations

import copy
import difflib
import importlib
import importlib.util
from collections.abc import Iterable
from typing import Any

import gymnasium

from tf1compat.legacy.gym import names
from tf1compat.legacy.gym.errors import DeprecatedEnv, Error, UnregisteredEnv
from tf1compat.legacy.gym.wrappers import TimeLimit

_LIMIT_TAG = "wrapper_config.TimeLimit.max_episode_steps"


def load(name: str) -> Any:
    module, _, member = name.partition(":")
    return getattr(importlib.import_module(module), member)


class EnvSpec:
    """Takes and offers the spellings of every old version: the time limit has had three."""

    def __init__(
        self,
        id: str,
        entry_point: Any = None,
        reward_threshold: float | None = None,
        kwargs: dict[str, Any] | None = None,
        nondeterministic: bool = False,
        tags: dict[str, Any] | None = None,
        max_episode_steps: int | None = None,
        timestep_limit: int | None = None,
        trials: int = 100,
        local_only: bool = False,
        max_episode_seconds: float | None = None,
    ) -> None:
        self.max_episode_seconds = max_episode_seconds
        self.id, self.reward_threshold = id, reward_threshold
        self.entry_point = self._entry_point = entry_point
        self.nondeterministic, self.trials = nondeterministic, trials
        self._kwargs = dict(kwargs or {})
        self._env_name = id.rpartition("-v")[0]
        self.tags = dict(tags or {})
        self.max_episode_steps = max_episode_steps or timestep_limit or self.tags.get(_LIMIT_TAG)
        if self.max_episode_steps:
            self.tags[_LIMIT_TAG] = self.max_episode_steps

    @property
    def timestep_limit(self) -> int | None:
        return self.max_episode_steps

    @timestep_limit.setter
    def timestep_limit(self, steps: int | None) -> None:
        self.max_episode_steps = steps

    def make(self, **kwargs: Any) -> Any:
        if self.entry_point is None:
            raise Error(f"{self.id} was registered without an entry point")
        build = self.entry_point if callable(self.entry_point) else load(self.entry_point)
        used = copy.copy(self)
        used._kwargs = {**self._kwargs, **kwargs}
        env = build(**used._kwargs)
        env.unwrapped.spec = used
        return env

    def __repr__(self) -> str:
        return f"EnvSpec({self.id})"


class EnvRegistry:
    def __init__(self) -> None:
        self.env_specs: dict[str, EnvSpec] = {}

    def all(self) -> Iterable[EnvSpec]:
        return self.env_specs.values()

    def register(self, id: str, *args: Any, **kwargs: Any) -> None:
        # A program may bring its own version of an id that is offered here and was not in its gym.
        if id in self.env_specs and self.env_specs[id] not in _built_in:
            raise Error(f"Cannot re-register id: {id}")
        self.env_specs[id] = EnvSpec(id, *args, **kwargs)

    def spec(self, path: str) -> EnvSpec:
        module, _, env_id = path.rpartition(":")
        if module:
            importlib.import_module(module)
        if env_id in self.env_specs:
            return self.env_specs[env_id]
        versions = [s.id for s in self.all() if s._env_name == env_id.rpartition("-v")[0]]
        if versions:
            raise DeprecatedEnv(f"Env {env_id} not found (valid versions include {versions})")
        advice = names.why_no_environment(env_id)
        if not advice:
            close = difflib.get_close_matches(env_id, self.env_specs, 1)
            advice = f"did you mean {close[0]}?" if close else "import the package that has it"
        raise UnregisteredEnv(f"No registered env with id: {env_id}; {advice}")

    def make(self, id: str, **kwargs: Any) -> Any:
        found = self.spec(id)
        env = found.make(**kwargs)
        limits = found.max_episode_steps, found.max_episode_seconds
        return TimeLimit(env, *limits) if any(limits) else env


def _built_in_specs() -> Iterable[EnvSpec]:
    # A name without a version stands for the newest, which varies with gymnasium's release.
    successors = {}
    for new in sorted(gymnasium.registry.values(), key=lambda new: new.version or 0):
        if new.namespace is None:
            successors[new.id] = successors[new.name] = new
    for name, (home, ids) in names.ENVIRONMENTS.items():
        # Programs read the kind of environment from the entry point.
        entry_point = f"gym.envs.{home.partition('.')[0]}:{name}"
        for old_id, new_id in ids.items():
            new = successors.get(new_id) or gymnasium.envs.registration.EnvSpec(old_id)
            steps = new.max_episode_steps
            yield EnvSpec(
                old_id, entry_point, new.reward_threshold, new.kwargs, max_episode_steps=steps
            )
    if importlib.util.find_spec("ale_py"):
        from tf1compat.legacy.gym.envs import atari

        for old_id, steps, kwargs in atari.old_ids():
            yield EnvSpec(old_id, "gym.envs.atari:AtariEnv", kwargs=kwargs, max_episode_steps=steps)


_built_in = list(_built_in_specs())
registry = EnvRegistry()
registry.env_specs.update((built_in.id, built_in) for built_in in _built_in)
make, register, spec = registry.make, registry.register, registry.spec
