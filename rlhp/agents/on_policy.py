"""What A2C and PPO share: advantages from the last rollout, and descent on an actor-critic loss."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

import numpy as np

from rlhp.agents.actor_critic import ActorCritic, Decision
from rlhp.agents.policy import finite
from rlhp.core.interfaces import Learner, RewardModel
from rlhp.core.specs import Frames, select
from rlhp.core.trajectory import Trajectory
from rlhp.nn.muon import Muon
from rlhp.system.deferred import tf


class Targets(NamedTuple):
    """A rollout as an update needs it. All but `observations` is `[steps * envs, ...]`, step by
    step; that one is `[steps, envs, stack, ...]`, since merging its axes would copy every stack."""

    observations: Frames
    taken: Decision
    advantages: np.ndarray
    returns: np.ndarray


def advantages_of(
    rewards: np.ndarray,
    values: np.ndarray,
    following: np.ndarray,
    breaks: np.ndarray,
    gamma: float,
    gae_lambda: float,
) -> np.ndarray:
    """Generalised advantage estimates (Schulman et al. 2016, eq. 16). All is `[envs, steps]`.

    `following` is the value of what each step led to, and `breaks` marks the steps after which the
    rollout does not go on from there.
    """
    advantages = (rewards + gamma * following - values).astype(np.float32)
    carried = gamma * gae_lambda * ~breaks
    for t in reversed(range(rewards.shape[1] - 1)):
        advantages[:, t] += carried[:, t] * advantages[:, t + 1]
    return advantages


class OnPolicy(ActorCritic, Learner):
    """Subclasses give `_policy_loss` and `_update`."""

    reads: tuple[str, ...] = ("optimizer", "ent_fades", "value_coef", "gae_lambda")
    MAX_GRADIENT_NORM = 0.5
    MUON = Muon

    def _build(self) -> None:
        super()._build()
        self._decisions: list[Decision] = []
        self._targets: Targets | None = None
        self._actions = self.action_input()
        self._advantages = tf.placeholder(tf.float32, [None])
        self._returns = tf.placeholder(tf.float32, [None])
        self._rate = tf.placeholder(tf.float32, [])
        log_p, entropies = self._log_probability_and_entropy(self._actions)
        policy_loss, entropy = self._policy_loss(log_p), tf.reduce_mean(entropies)
        value_loss = tf.reduce_mean(tf.squared_difference(self._value, self._returns))
        bonus = self.settings.ent_coef * entropy
        if self.settings.ent_fades:
            bonus *= self._rate / self.settings.lr
        loss = policy_loss + self.settings.value_coef * value_loss - bonus

        weights = tf.trainable_variables()
        gradients = tf.gradients(loss, weights)
        norm = tf.linalg.global_norm(gradients)
        shrink = self.MAX_GRADIENT_NORM / tf.maximum(norm, self.MAX_GRADIENT_NORM)
        self._train = self._build_descent([gradient * shrink for gradient in gradients], weights)
        self._metrics = {
            "loss": policy_loss,
            "value_loss": value_loss,
            "entropy": entropy,
            "gradient_norm": norm,
        }
        if self._imitates:
            self._build_imitation(-tf.reduce_mean(log_p), self.inputs, self._actions, self._rate)

    def _runs_inline(self) -> bool:
        """Only TensorFlow's own threads flush denormal numbers, which Muon keeps clear of."""
        is_small = self.settings.policy_torso != "nature" and self.settings.optimizer == "muon"
        return is_small or super()._runs_inline()

    def _build_descent(self, gradients: list[Any], weights: list[Any]) -> Any:
        if self.settings.optimizer == "rmsprop":
            optimiser = tf.train.RMSPropOptimizer(self._rate, decay=0.99, epsilon=1e-5)
        else:
            optimiser = tf.train.AdamOptimizer(self._rate, epsilon=1e-5)
        if self.settings.optimizer == "muon":
            step = self.MUON.descend_all(gradients, weights, self._rate, optimiser, ("pi/", "v/"))
        else:
            step = optimiser.apply_gradients(zip(gradients, weights))
        with tf.control_dependencies([step]):
            return tf.group(step, *(update() for update in self._moment_updates))

    def _policy_loss(self, log_p: Any) -> Any:
        raise NotImplementedError

    def _update(self, targets: Targets, rate: float) -> dict[str, float]:
        raise NotImplementedError

    def explore(self, observations: Frames, exploration: float = 0.0) -> np.ndarray:
        self._decisions.append(self.decide(observations, holds=exploration > 0))
        return self._decisions[-1].actions

    def observe(self, trajectory: Trajectory) -> None:
        # Decisions beyond these steps are from a rollout that was abandoned.
        decisions, self._decisions, self._targets = self._decisions, [], None
        count = sum(len(decision.actions) for decision in decisions)
        is_own = count == trajectory.runs * trajectory.steps
        if not self._see_background(trajectory) and is_own and trajectory.rewards is not None:
            *arrays, layers = zip(*decisions)
            actions, log_p, values = map(np.concatenate, arrays)
            taken = Decision(actions, log_p, values, [*map(np.concatenate, zip(*layers))])
            self._targets = self.targets(trajectory, taken)

    def targets(self, trajectory: Trajectory, taken: Decision) -> Targets:
        """An episode that was only cut off is worth what its true last state is worth."""
        assert trajectory.rewards is not None
        values, stacks = taken.values.reshape(trajectory.steps, -1).T, trajectory.stacks()
        stopped = trajectory.terminated
        cut_off = trajectory.truncated & ~stopped
        following = np.column_stack([values[:, 1:], self.outputs(select(stacks, np.s_[:, -1]))[1]])
        if cut_off.any():
            last = select(trajectory.transitions().next_observations, cut_off)
            following[cut_off] = self.outputs(last)[1]
        following[stopped] = 0
        discounts = self.gamma, self.settings.gae_lambda
        advantages = advantages_of(
            trajectory.rewards, values, following, stopped | cut_off, *discounts
        )
        advantages = (advantages * trajectory.acted).T.ravel()
        seen = {part: array[:, :-1].swapaxes(0, 1) for part, array in stacks.items()}
        return Targets(seen, taken, advantages, advantages + taken.values)

    def learn(self, rate: float, reward: Sequence[RewardModel] = ()) -> dict[str, float]:
        targets, self._targets = self._targets, None
        return self._update(targets, rate) if targets else {}

    def _descend(self, observations: Frames, feed: dict[Any, Any]) -> dict[str, float]:
        feed = {**feed, **self.feed(self.inputs, observations)}
        return finite(self.session.run([self._metrics, self._train], feed)[0])
