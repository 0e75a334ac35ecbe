"""Fill in the settings that the user left out, from the rows of `presets.yaml`."""

from __future__ import annotations

import math
from pathlib import Path
from typing import Any

import yaml

from rlhp.config.sections import GATHER, PRETRAIN
from rlhp.config.whole import Config
from rlhp.core.specs import EnvSpec

ROWS: list[dict[str, Any]] = yaml.safe_load(Path(__file__).with_suffix(".yaml").read_bytes())
ON_POLICY = (
    "optimizer",
    "ent_coef",
    "ent_fades",
    "value_coef",
    "gae_lambda",
    "ppo_epochs",
    "ppo_minibatches",
    "ppo_clip",
    "ppo_share",
)
CLIP_STEPS = (2, 1000)
SET_BY_PRESETS = {"clip_steps", "lr_zero_million_timesteps"}.union(*(row["set"] for row in ROWS))


def resolve(given: dict[str, Any], spec: EnvSpec) -> Config:
    action = spec.action
    facts = {
        "kind": spec.kind,
        "name": spec.name,
        "images": bool(spec.image_shape),
        "numbers": bool(action.reals),
        "only_bounded_numbers": not (action.choices or action.unbounded),
        "tunes_on_policy": any(name in given for name in ON_POLICY),
        "many_joints": action.reals > 2,
    }
    defaults = vars(Config()).copy()
    for row in ROWS:
        known = {**defaults, **given, **facts}
        if all(known[name] in _listed(wanted) for name, wanted in row["when"].items()):
            defaults.update(row["set"])

    seconds, zero_at = defaults.pop("clip_seconds", None), defaults.pop("lr_zero_at", None)
    if seconds:
        defaults["clip_steps"] = min(max(round(seconds * spec.fps), CLIP_STEPS[0]), CLIP_STEPS[1])
    if zero_at:
        length = given.get("million_timesteps", defaults["million_timesteps"])
        defaults["lr_zero_million_timesteps"] = zero_at * length
    if given.get("load_reward_predictor_ckpt_dir") and given.get("mode") != PRETRAIN:
        defaults["n_initial_epochs"] = 0
    if "teacher" in given:
        defaults["synthetic_prefs"] = True
    return Config(**{**defaults, **_budget(given, defaults), **given})


def _listed(wanted: Any) -> list[Any]:
    return wanted if isinstance(wanted, list) else [wanted]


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
