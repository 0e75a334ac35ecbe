"""The parts that a run's settings choose: whether they fit, what they read, and their constants."""

from __future__ import annotations

import dataclasses
from typing import Any, Iterable

from rlhp import envs
from rlhp.agents.learners import LEARNERS, learner_named
from rlhp.config import PRETRAIN, WITH_PREFERENCES, ChartSettings, ClusterSettings, Config
from rlhp.core.memory import Memory
from rlhp.core.parts import Part
from rlhp.core.specs import EnvSpec
from rlhp.envs.families import Survey
from rlhp.feedback.choosing import CHOOSERS, chooser_named
from rlhp.feedback.demonstrations import Demonstrations
from rlhp.feedback.teachers import TEACHERS, teacher_named
from rlhp.reward.kinds import TRAINERS, trainer_named
from rlhp.reward.scale import TrueRewardScale
from rlhp.system.errors import UsageError
from rlhp.teaching import Teaching
from rlhp.teaching.stored import Fitter
from rlhp.training.finals import Finals
from rlhp.training.lessons import LaterLessons
from rlhp.training.pacing import Pacing
from rlhp.training.rollouts.actor import Actor
from rlhp.training.rollouts.dispatch import Actors

BUILT_IN: dict[str, dict[str, Any]] = {
    "algo": LEARNERS,
    "reward_model": TRAINERS,
    "pair_selection": CHOOSERS,
    "teacher": TEACHERS,
}
_OF_EVERY_RUN = {
    *("algo", "n_envs", "env_groups", "load_policy_ckpt_dir", "demos", "render_episodes"),
    *("million_timesteps", "log_interval", "policy_ckpt_interval"),
    *("mode", "preset", "log_dir", "run_name", "seed", "device", "threads", "debug", "test_mode"),
    *(
        "env",
        "env_kwargs",
        "observation_keys",
        "env_timeout",
        "a2c_device",
        "train_device",
        "cluster",
    ),
}
# Other settings, besides the parts' own, that may give one an effect.
_SWITCHES: dict[str, list[Any]] = {
    "render_episodes": [True],
    "cluster": ["ps"],
}


def chosen(config: Config) -> dict[str, type[Part]]:
    parts: dict[str, type[Part]] = {}
    if config.trains_policy:
        parts.update(learner=learner_named(config.algo), actor=Actor, rounds=Actors)
        parts.update({} if config.has_labels else {"true_reward": TrueRewardScale})
    if config.learns_reward:
        parts["reward"] = trainer_named(config.reward_model)
    if config.has_labels:
        parts.update(teaching=Teaching, memory=Memory, survey=Survey, later_lessons=LaterLessons)
        parts.update({"demonstrations": Demonstrations} if config.demos else {})
        parts.update({} if config.trains_policy else {"tasks": Fitter})
    if config.has_labels and config.mode != PRETRAIN:
        parts.update({"finals": Finals} if config.trains_policy else {})
        parts.update(chooser=chooser_named(config.pair_selection), pacing=Pacing)
        if config.synthetic_prefs:
            parts["teacher"] = teacher_named(config.teacher)
    return parts


def announcement(config: Config) -> list[str]:
    """What learns in this run."""
    lines = []
    if config.trains_policy:
        way = "" if config.algo == "a2c" else " (for A2C, start with --algo a2c)"
        lines.append(f"Learner: {config.algo}{way}")
    if config.learns_reward:
        lines.append(f"Reward: {config.reward_model}, with {config.n_preds} members")
    if config.learns_reward and config.base_reward:
        lines.append(f"Base reward: {config.base_reward}, which the labels correct")
    return lines


def constants(config: Config) -> dict[str, Any]:
    return {name: part.constants() for name, part in chosen(config).items()}


def require_fit(config: Config, spec: EnvSpec) -> None:
    for part in chosen(config).values():
        part.require_fit(config, spec)


def settings_read(config: Config, spec: EnvSpec) -> set[str]:
    """By the parts, and by the run itself. The main job's stages take all of its settings, so that one
    set of flags serves them all."""
    if config.has_labels:
        config = dataclasses.replace(config, mode=WITH_PREFERENCES)
    names = _OF_EVERY_RUN.union(*(x.settings_read(config, spec) for x in chosen(config).values()))
    scales_true_reward = not config.has_labels and not envs.FAMILIES[spec.kind].unit_rewards
    groups = [
        (spec.image_shape, "frame_size frame_stack"),
        (spec.is_game, "colour"),
        (scales_true_reward, "reward_std"),
        (config.has_labels, "load_prefs_dir clip_steps instructions reward_model"),
        (
            config.has_labels,
            "load_reward_predictor_ckpt_dir pair_selection synthetic_prefs teacher",
        ),
        (config.has_labels or config.serves_page, " ".join(vars(ChartSettings()))),
        (config.asks_people, "repeat_share lease_seconds"),
        (config.serves_page, "host port instructions pictures"),
        (config.cluster != "local", " ".join(vars(ClusterSettings()))),
    ]
    return names.union(*(words.split() for holds, words in groups if holds))


def require_effect(names: Iterable[str], config: Config, spec: EnvSpec) -> None:
    """A flag does what it says, or is refused."""
    read = settings_read(config, spec)
    for name in (name for name in names if name not in read):
        raise UsageError(f"--{name} has no effect {_way_out(name, config, spec)}")


def _way_out(name: str, config: Config, spec: EnvSpec) -> str:
    def reads(other: str, value: Any, spec: EnvSpec = spec) -> bool:
        implied: dict[str, Any] = {"synthetic_prefs": True} if other == "teacher" else {}
        return name in settings_read(dataclasses.replace(config, **implied, **{other: value}), spec)

    options = {**{other: [*kinds] for other, kinds in BUILT_IN.items()}, **_SWITCHES}
    options["teacher"].append("package.module:function")
    for other, values in options.items():
        helpful = [value for value in values if reads(other, value)]
        if helpful == [True]:
            return f"in a run that serves no page. Leave it out, or give --{other}."
        if helpful:
            is_used = other != "teacher" or config.synthetic_prefs
            has = f"with --{other} {getattr(config, other)}" if is_used else "where people label"
            return f"{has}, as in this run. Leave it out, or give --{other} {' or '.join(helpful)}."
    if reads("synthetic_prefs", False):
        return "with a synthetic teacher, since it is for people. Leave it out."
    filmed = dataclasses.replace(spec, image_shape=(config.frame_size, config.frame_size, 1))
    if any(reads("reward_model", kind, filmed) for kind in TRAINERS):
        return f"without images, and {spec.name} has none. Leave it out."
    return f"in this run of {config.mode}. Leave it out."


def readers_of(name: str) -> str:
    """For the help: which of the built-in parts read a setting, unless all or none do."""
    filmed = EnvSpec("", "other", 2, (84, 84, 1))
    for other, kinds in BUILT_IN.items():
        some = [x for x, kind in kinds.items() if name in kind.settings_read(Config(), filmed)]
        if 0 < len(some) < len(kinds):
            return f"with --{other} {' or '.join(some)}: "
    return ""
