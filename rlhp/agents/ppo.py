"""Proximal policy optimisation, with the clipped objective of Schulman et al. 2017, eq. 7."""

from __future__ import annotations

from typing import Any

import numpy as np

from rlhp.agents.on_policy import OnPolicy, Targets
from rlhp.agents.policy import mean_of
from rlhp.core.specs import select
from rlhp.system.deferred import tf


class PPO(OnPolicy):
    like, reads = "ppo", ("ppo_epochs", "ppo_minibatches", "ppo_clip")

    def _policy_loss(self, log_p: Any) -> Any:
        self._old_log_p = tf.placeholder(tf.float32, [None])
        ratio, reach = tf.exp(log_p - self._old_log_p), self.settings.ppo_clip
        clipped = tf.clip_by_value(ratio, 1 - reach, 1 + reach)
        return -tf.reduce_mean(tf.minimum(ratio * self._advantages, clipped * self._advantages))

    def _update(self, targets: Targets, rate: float) -> dict[str, float]:
        advantages = targets.advantages - targets.advantages.mean()
        advantages /= targets.advantages.std() + 1e-8
        envs = next(iter(targets.observations.values())).shape[1]
        parts, results = min(self.settings.ppo_minibatches, len(advantages)), []
        for _ in range(self.settings.ppo_epochs):
            for chosen in np.array_split(self.rng.permutation(len(advantages)), parts):
                feed = {
                    self._actions: targets.taken.actions[chosen],
                    self._old_log_p: targets.taken.log_probabilities[chosen],
                    self._advantages: advantages[chosen],
                    self._returns: targets.returns[chosen],
                    self._rate: rate,
                }
                seen = select(targets.observations, np.divmod(chosen, envs))
                results.append(self._descend(seen, feed))
        return mean_of(results)
