"""What older formats stored, as the present one has it. The label store's part is in `store.database`."""

from __future__ import annotations

from typing import Any

import numpy as np

from rlhp.config import FIELDS, LINEAR, NETWORK, OBJECTS, files, presets
from rlhp.core.bundle import Bundle
from rlhp.reward.linear import products
from rlhp.reward.linear.basis import Basis

_TINY = 1e-12
_FIRST_POLICY = {"algo": "ppo", "policy_torso": "nature"}
_DROPPED = "admit", "reward_torso", "sparsity_penalty", "dead_zone"  # since format 3
# fmt: off
_EXPECTED_3 = 0.7, 0.7, 0.4, 0.4, 0.3, 0.4, 0.4, 0.1, 0.2, 0.1, 0.2, 0.3, 0.05, 0.05, 5, 0.3, 3, 0.9, 0.9
# fmt: on
_RENAMED = {
    "sac_units": "hidden_units",
    "sac_batch": "batch_size",
    "sac_batches_per_step": "updates_per_step",
}


def settings(stored: dict[str, Any]) -> dict[str, Any]:
    """A newer setting's own default is how the older format behaved.

    A run whose network has been replaced gets the linear reward or that for images, which its next fit
    takes from its labels. Until then, and in a run that built on loaded predictors, the stored network
    is the reward.
    """
    if not isinstance(stored.get("spec"), dict):
        return stored
    spec, is_early = stored["spec"], stored.get("format") in (1, 2)
    kept = {name: value for name, value in stored.items() if name not in _DROPPED}
    new = _of_early_formats(stored) if is_early else kept
    new["changes"] = [{**x, "before": _known(x["before"])} for x in stored.get("changes", ())]
    if spec.get("image_shape"):
        model, is_replaced = OBJECTS, stored.get("reward_torso") in ("small", "patches")
    else:
        suits = 0 < spec.get("vector_size", 0) <= presets.MOST_LINEAR_FEATURES
        model, is_replaced = LINEAR, is_early and suits
    is_own = new.get("reward_model") == NETWORK and not new.get("load_reward_predictor_ckpt_dir")
    if is_replaced and is_own:
        new.update(reward_model=model, n_preds=presets.LINEAR_MEMBERS)
    return new


def _of_early_formats(stored: dict[str, Any]) -> dict[str, Any]:
    newer = {k: f.default for k, f in FIELDS.items() if f.metadata["since"] > stored["format"]}
    new = {**newer, **{k: stored[k] for k in files.METADATA_KEYS if k in stored}, **_known(stored)}
    if new.get("preset") == "moving_dot":
        new["preset"] = "discrete"
    if new.get("algo") == "sac":
        new["ent_coef"] = 0.0
    return new


def _known(settings: dict[str, Any]) -> dict[str, Any]:
    renamed = {_RENAMED.get(name, name): value for name, value in settings.items()}
    return {name: value for name, value in renamed.items() if name in FIELDS}


def predictors_3(old: Bundle) -> Bundle:
    """A linear reward keeps its regions and random terms until its next fit."""
    if "members" not in old.arrays:
        return old
    new = Bundle(old.meta, {**old.arrays, "recalled": np.zeros(0, int)})
    new.put("basis", {**products.without_any(), "expected": np.array(_EXPECTED_3)})
    outsized = np.isin(np.arange(-len(_EXPECTED_3), 0), [-4, -3, -2])
    new.put("basis", Basis({"outsized": outsized, "base_gains": np.zeros(0)}).named([]).arrays)
    return new


def policy_2(old: Bundle) -> Bundle:
    """SAC keeps its actor. Its critics valued one endless episode, so it learns new ones."""
    architecture = _known(old.meta["architecture"])
    kept = dict(old.arrays)
    if architecture["algo"] == "sac":
        parts = ("policy/q", "policy/target/q", "policy/log_temperature", "policy/beta")
        kept = {k: x for k, x in kept.items() if not k.startswith(parts) and "/Adam" not in k}
    return Bundle({**old.meta, "architecture": architecture}, kept)


def predictors_2(old: Bundle) -> Bundle:
    architecture = {"reward_model": NETWORK, "knows_endings": False, **old.meta["architecture"]}
    return Bundle({**old.meta, "architecture": architecture}, old.arrays)


def policy_1(old: Bundle) -> Bundle:
    new = Bundle({**old.meta, "architecture": _FIRST_POLICY})
    new.put("policy", old.group("policy"))
    if old.group("normaliser"):
        steps, mean, variance = old.group("normaliser")["moments"][:, -1]
        new.put("true_scale", {"moments": np.array([steps, mean**2 + variance, 0.0])})
    return new


def predictors_1(old: Bundle, old_policy: Bundle | None = None) -> Bundle:
    """Their scale was kept with the policy, as running moments of each member and of their mean."""
    architecture = {"sees_result": False, **old.meta["architecture"]}
    new = Bundle({**old.meta, "architecture": architecture, "reward_std": 1.0}, dict(old.arrays))
    moments = old_policy.group("normaliser").get("moments") if old_policy else None
    if moments is not None and moments[0].all() and moments.shape[1] == architecture["n_preds"] + 1:
        means, deviations = moments[1], np.sqrt(moments[2] + _TINY)
        gains = 1 / (deviations[:-1] * deviations[-1])
        new.put(
            "scale", {"gains": gains, "offsets": -gains * means[:-1] - means[-1] / deviations[-1]}
        )
    return predictors_2(new)
