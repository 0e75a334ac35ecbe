"""What format 1 stored, as format 2 has it. The label store's part is in `feedback.database`."""

from __future__ import annotations

from typing import Any

import numpy as np

from rlhp.config import FIELDS
from rlhp.core.bundle import Bundle

_TINY = 1e-12
_OLD_PREDICTORS = {
    "reward_torso": "paper",
    "sees_result": False,
    "reward_tanh": False,
    "progress_gain": 0.0,
    "dead_zone": 0.0,
}
_OLD_POLICY = {"algo": "ppo", "policy_torso": "nature"}


def settings(stored: dict[str, Any]) -> dict[str, Any]:
    """A newer setting's own default is how format 1 behaved, apart from what the predictors saw."""
    if stored.get("format") != 1:
        return stored
    newer = {name: field.default for name, field in FIELDS.items() if field.metadata["since"] > 1}
    return {**newer, **_OLD_PREDICTORS, **stored}


def policy(old: Bundle) -> Bundle:
    new = Bundle({**old.meta, "architecture": _OLD_POLICY})
    new.put("policy", old.group("policy"))
    if old.group("normaliser"):
        steps, mean, variance = old.group("normaliser")["moments"][:, -1]
        new.put("true_scale", {"moments": np.array([steps, mean**2 + variance, 0.0])})
    return new


def predictors(old: Bundle, old_policy: Bundle | None = None) -> Bundle:
    """Their scale was kept with the policy, as running moments of each member and of their mean."""
    architecture = {**_OLD_PREDICTORS, **old.meta["architecture"]}
    new = Bundle({**old.meta, "architecture": architecture, "reward_std": 1.0}, dict(old.arrays))
    moments = old_policy.group("normaliser").get("moments") if old_policy else None
    if moments is not None and moments[0].all() and moments.shape[1] == architecture["n_preds"] + 1:
        means, deviations = moments[1], np.sqrt(moments[2] + _TINY)
        gains = 1 / (deviations[:-1] * deviations[-1])
        new.put(
            "scale", {"gains": gains, "offsets": -gains * means[:-1] - means[-1] / deviations[-1]}
        )
    return new
