"""Fill in the settings that the user left out. They follow from the spaces and the frame rate alone."""

from __future__ import annotations

import functools
import math
from typing import Any

from rlhp.config.sections import ENCODER, GATHER, LINEAR, NETWORK, OBJECTS, PRETRAIN, SUMS_OF_TERMS
from rlhp.config.whole import Config, like
from rlhp.core.specs import EnvSpec

CLIP_SECONDS, CLIP_STEPS = 1.5, (10, 1000)
MOST_LINEAR_FEATURES, LINEAR_MEMBERS = 1000, 128
FEW_FEATURES = 20
CAMERA_STEPS = 100_000  # drawing so many frames may take a quarter of an hour
REPLAYING = ("sac", "dqn", "qlambda")
# By the end of a run the learning rate has nearly reached zero, so the last policy is about the best.
LR_ZERO_AT = 1.05

_PIXEL_POLICY = {"frame_stack": 3, "policy_torso": "small", "million_timesteps": 0.5, "n_envs": 32}
_MANY_LABELS = {
    "n_prefs": 1000,
    "n_initial_prefs": 200,
    "sittings": 10,
    "label_decay_steps": 1e6,
    "last_label_at": 0.45,
}
_GAMES = {
    **_PIXEL_POLICY,
    **_MANY_LABELS,
    "frame_size": 42,
    "colour": True,
    "clip_steps": 25,
    "pair_selection": "events",
    "last_label_at": 0.7,
    "replay_megabytes": 320,
}
_SUM_OF_TERMS = {"n_preds": LINEAR_MEMBERS, "n_initial_epochs": 40}
_CONVOLUTIONS = {
    "frame_size": 84,
    "n_preds": 2,
    "n_initial_epochs": 12,
    "batch_pairs": 8,
    "reward_predictor_learning_rate": 0.001,
}
_FOOTAGE = {**_SUM_OF_TERMS, "frame_size": 168}
_TEST_MODE = {
    "million_timesteps": 0.002,
    "n_envs": 4,
    "n_prefs": 16,
    "n_initial_prefs": 8,
    "n_initial_epochs": 1,
    "batch_pairs": 4,
    "log_interval": 10,
    "replay_megabytes": 16,
}


def resolve(given: dict[str, Any], spec: EnvSpec) -> Config:
    kinds: dict[str, Any] = {
        name: like(given[name]) for name in ("algo", "reward_model") if name in given
    }
    defaults = _defaults({**given, **kinds}, spec)
    if kinds.get("reward_model") == ENCODER:
        defaults.update(_FOOTAGE)
    if given.get("test_mode"):
        defaults.update(_TEST_MODE, updates_per_step=min(0.05, defaults["updates_per_step"]))
    if spec.copies and "n_envs" not in given:
        defaults.update(_for_copies(spec.copies, defaults, "million_timesteps" in given))
    if defaults["preset"] != "paper":
        length = given.get("million_timesteps", defaults["million_timesteps"])
        defaults["lr_zero_million_timesteps"] = LR_ZERO_AT * length
    if spec.kind == "recorded":  # they get no second round of labels, so all count
        defaults["max_prefs"] = 10**6
    if given.get("load_reward_predictor_ckpt_dir") and given.get("mode") != PRETRAIN:
        defaults["n_initial_epochs"] = 0
    if "n_prefs" in given or given.get("test_mode"):
        defaults["stops_early"] = False
    if "teacher" in given:
        defaults["synthetic_prefs"] = True
    defaults.update(_budget(given, defaults))
    if defaults["last_prefs"]:  # nobody wants to be called back for two or three labels
        later = given.get("n_prefs", defaults["n_prefs"]) - defaults["n_initial_prefs"]
        defaults["sittings"] = min(defaults["sittings"], max(4, later // 20))
    return Config(**{**defaults, **given})


@functools.lru_cache(None)
def varying() -> frozenset[str]:
    """The settings whose defaults are not the same for every environment."""
    kinds = EnvSpec("", "atari", 2, (84, 84, 1)), EnvSpec("", "other", 2, vector_size=2)
    own = vars(Config())
    each = (resolve({"algo": algo}, spec) for spec in kinds for algo in ("a2c", "ppo", "dqn"))
    return frozenset(name for config in each for name in own if getattr(config, name) != own[name])


def _defaults(given: dict[str, Any], spec: EnvSpec) -> dict[str, Any]:
    """`paper` is the settings' own defaults. The choice of learner never changes the labels."""
    usual = "continuous" if spec.action.reals else "discrete"
    usual = "atari" if spec.is_game else "pixels" if spec.image_shape else usual
    preset = given.get("preset", usual)
    defaults = {**vars(Config()), "preset": preset}
    if preset == "paper":
        algo = given.get("algo", "a2c")
        learner = {} if algo == "a2c" else _learner(algo, spec, False)
        return {**defaults, "label_decay_steps": 5e6, **learner}
    steps = round(CLIP_SECONDS * spec.fps)
    defaults.update(dropout=0.0, batchnorm=False, reward_predictor_ckpt_interval=20)
    defaults["clip_steps"] = min(max(steps, CLIP_STEPS[0]), CLIP_STEPS[1])
    if preset == "atari" and spec.image_shape:
        return {**defaults, **_for_games(given, spec)}
    if preset == "pixels" and spec.image_shape:
        return {**defaults, **_for_cameras(given, spec)}
    defaults.update(_for_vectors(spec, given.get("reward_model")))
    algo = given.get("algo", _vector_learner(spec))
    defaults.update(_learner(algo, spec, False), million_timesteps=_length(algo, spec) / 1e6)
    return defaults


def _for_games(given: dict[str, Any], spec: EnvSpec) -> dict[str, Any]:
    model, learner = given.get("reward_model", OBJECTS), given.get("algo", "qlambda")
    reward = _SUM_OF_TERMS if model in SUMS_OF_TERMS else _CONVOLUTIONS
    return {**_GAMES, "reward_model": model, **reward, **_learner(learner, spec, True)}


def _for_cameras(given: dict[str, Any], spec: EnvSpec) -> dict[str, Any]:
    """Objects are read as vectors are. A network for the reward brings one for the policy with it."""
    model = given.get("reward_model", OBJECTS)
    settings = {**_PIXEL_POLICY, **_MANY_LABELS, **_CONVOLUTIONS}
    if model == OBJECTS:  # the small torsos halve frames of this size
        settings = {**_for_vectors(spec, model), **_PIXEL_POLICY, "frame_size": 84}
    torso = given.get("policy_torso", OBJECTS if model == OBJECTS else "small")
    algo = given.get("algo", _vector_learner(spec) if torso == OBJECTS else "ppo")
    settings.update(_learner(algo, spec, True))
    if algo in ("sac", "dqn") and torso == OBJECTS:
        steps = min(_length(algo, spec), CAMERA_STEPS) if spec.action.reals else CAMERA_STEPS
        settings.update(policy_torso=OBJECTS, million_timesteps=steps / 1e6)
        settings.update(frame_size=64, replay_megabytes=400, policy_ckpt_interval=32)
    return settings


def _for_copies(copies: int, defaults: dict[str, Any], has_length: bool) -> dict[str, Any]:
    """A vector environment's copies are all used. However many they are, each must play as many
    steps as it would otherwise, or no episode might end. The number of updates stays the same."""
    more = 1 if has_length else max(1, copies / defaults["n_envs"])
    length, updates = defaults["million_timesteps"] * more, defaults["updates_per_step"] / more
    return {"n_envs": copies, "million_timesteps": length, "updates_per_step": updates}


def _vector_learner(spec: EnvSpec) -> str:
    action = spec.action
    if not action.reals:
        return "dqn"
    return "ppo" if action.choices or action.unbounded else "sac"


def _for_vectors(spec: EnvSpec, model: str | None) -> dict[str, Any]:
    suits = not spec.image_shape and spec.vector_size <= MOST_LINEAR_FEATURES
    model = model or (LINEAR if suits else NETWORK)
    return {
        "n_prefs": 300,
        "stops_early": model in SUMS_OF_TERMS,
        "last_prefs": 12,
        "n_initial_prefs": 20,
        "sittings": 12,
        "last_label_at": 0.7,
        "reward_model": model,
        **(_SUM_OF_TERMS if model in SUMS_OF_TERMS else {"n_preds": 3, "n_initial_epochs": 100}),
        "reward_predictor_learning_rate": 0.001,
    }


def _length(algo: str, spec: EnvSpec) -> int:
    """In steps. A learner without replay uses each step once, and so needs more of them."""
    if spec.action.reals:
        steps = min(600_000, max(60_000, 40_000 * spec.action.reals**1.5))
    else:
        steps = min(150_000, 25_000 * max(2, spec.vector_size))
    return int(round(steps, -4)) * (1 if algo in REPLAYING else 3)


def _learner(algo: str, spec: EnvSpec, is_small_torso: bool) -> dict[str, Any]:
    settings: dict[str, Any] = {"algo": algo, "lr": 0.001}
    if algo == "qlambda":
        settings.update(n_envs=32, n_steps=32, batch_size=256, updates_per_step=3 / 256)
        settings.update(lr=0.002, gamma=0.98, gae_lambda=0.65, ent_coef=0.0, reward_std=0.12)
        settings.update({"policy_torso": "mixed"} if is_small_torso else {})
        return {**settings, "log_interval": 4, "policy_ckpt_interval": 8}
    if algo in ("sac", "dqn"):
        settings.update(n_envs=8, n_steps=8, ent_coef=0.3 * (algo == "dqn"), reward_std=1.0)
        # Adam moves every weight alike, so with more inputs a step upsets a layer more.
        settings["lr"] *= math.sqrt(FEW_FEATURES / max(FEW_FEATURES, spec.vector_size))
        return {**settings, "log_interval": 16, "policy_ckpt_interval": 128}
    if is_small_torso:
        settings.update(optimizer="muon", reward_std=0.12)
        if algo == "a2c":
            settings.update(n_steps=8, lr=0.003, gamma=0.97, gae_lambda=0.95, overlap="on_gpu")
            return {**settings, "million_timesteps": 1.2}
        settings.update(n_steps=32, lr=0.004, gamma=0.98, gae_lambda=0.94, ppo_epochs=3)
        settings.update(ent_coef=0.05, ent_fades=True)
    elif spec.image_shape:
        settings.update(optimizer="adam", n_steps=64, lr=0.00025, gae_lambda=0.95)
        settings.update(ppo_clip=0.1, ppo_minibatches=8)
    else:
        settings.update(optimizer="adam", n_envs=32, gae_lambda=0.95, reward_std=0.1)
        settings.update({"ent_coef": 0.0} if spec.action.reals else {})
        if algo == "a2c":
            return {**settings, "n_steps": 8, "lr": 0.003, "log_interval": 20}
        settings.update(n_steps=32, ppo_epochs=10)
    return {**settings, "log_interval": 2, "policy_ckpt_interval": 10}


def _budget(given: dict[str, Any], defaults: dict[str, Any]) -> dict[str, int]:
    """Label counts that agree with whichever of them, and of the run's length, the user set."""
    initial = defaults["n_initial_prefs"]
    if given.get("mode") == GATHER:
        initial = given.get("n_initial_prefs", given.get("n_prefs", initial))
        return {"n_initial_prefs": initial, "n_prefs": initial}
    if "n_prefs" in given:
        share = max(0.25, initial / defaults["n_prefs"])
        initial = min(initial, math.ceil(given["n_prefs"] * share))
    initial = given.get("n_initial_prefs", initial)
    # A shortened run keeps the preset's rate of labels rather than squeezing all of them in.
    length = min(1.0, given.get("million_timesteps", math.inf) / defaults["million_timesteps"])
    later = round((defaults["n_prefs"] - defaults["n_initial_prefs"]) * length)
    return {"n_initial_prefs": initial, "n_prefs": initial + later}
