"""Proximal policy optimisation, with the clipped objective of Schulman et al. 2017, eq. 7."""

from __future__ import annotations

from typing import Any

import numpy as np

from rlhp.agents.on_policy import OnPolicy, Targets
from rlhp.agents.policy import mean_of
from rlhp.core.specs import select
from tf1compat import tf

EVEN_SHARE = 0.2  # of a pass's places, so that no step weighs without bound


def informative_sample(
    advantages: np.ndarray, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """`count` different steps in random order, and weights that make their mean stand for that of all.

    A step's gradient grows with its advantage, and so does its chance (Horvitz and Thompson 1952).
    """
    order = rng.permutation(len(advantages))
    if count >= len(order):
        return order, np.ones(len(order))
    sizes = np.abs(advantages[order], dtype=np.float64) + 1e-8
    sizes = (1 - EVEN_SHARE) * sizes + EVEN_SHARE * sizes.mean()
    # The largest are certain to be taken, and the others share the places that are left.
    tails = np.cumsum(np.sort(sizes))[::-1][:count]
    chances = np.minimum(sizes * ((count - np.arange(count)) / tails).max(), 1)
    marks = np.cumsum(chances)[:-1]
    taken = rng.permutation(np.searchsorted(marks, rng.random() + np.arange(count)))
    return order[taken], count / len(order) / chances[taken]


class PPO(OnPolicy):
    def _policy_loss(self, log_p: Any) -> Any:
        self._old_log_p = tf.placeholder(tf.float32, [None])
        ratio, reach = tf.exp(log_p - self._old_log_p), self.settings.ppo_clip
        clipped = tf.clip_by_value(ratio, 1 - reach, 1 + reach)
        return -self._mean(tf.minimum(ratio * self._advantages, clipped * self._advantages))

    def _update(self, targets: Targets, rate: float) -> dict[str, float]:
        advantages = (targets.advantages - targets.advantages.mean()) / (
            targets.advantages.std() + 1e-8
        )
        envs = next(iter(targets.observations.values())).shape[1]
        parts, results = min(self.settings.ppo_minibatches, len(advantages)), []
        count = max(parts, round(self.settings.ppo_share * len(advantages)))
        for _ in range(self.settings.ppo_epochs):
            sample = informative_sample(advantages, count, self.rng)
            for chosen, weights in zip(*(np.array_split(array, parts) for array in sample)):
                feed = {
                    self._step_weights: weights,
                    self._actions: targets.taken.actions[chosen],
                    self._old_log_p: targets.taken.log_probabilities[chosen],
                    self._advantages: advantages[chosen],
                    self._returns: targets.returns[chosen],
                    self._rate: rate,
                }
                seen = select(targets.observations, np.divmod(chosen, envs))
                results.append(self._descend(seen, feed))
        return mean_of(results)
