"""Double Q-learning (van Hasselt et al. 2016) with a duelling network (Wang et al. 2016), for an
action that is one or more choices. Several choices share a value (Tavakoli et al. 2018)."""

from __future__ import annotations

from typing import Any

import numpy as np

from rlhp.agents.off_policy import OffPolicy, ReplayPolicy
from rlhp.core.specs import ActionSpec, Frames
from rlhp.nn import layers
from rlhp.system.deferred import tf


class GreedyPolicy(ReplayPolicy):
    """Takes the options of the highest value. With an entropy bonus, it draws from a softmax of them."""

    GREEDY_TEMPERATURE = 1e-6
    ADVANTAGE_GAIN = 0.1  # one choice changes little of a long future

    actions = "choices alone"

    @classmethod
    def takes(cls, action: ActionSpec) -> bool:
        return not action.reals

    def _build(self) -> None:
        self.inputs = self.observation_inputs()
        self._value, self._advantages = self._estimates("", self.inputs)
        self.typical = self._legal(self._logits(self._advantages), self.inputs)

    def _logits(self, advantages: list[Any]) -> Any:
        temperature = self.REWARD_GAIN * self.settings.ent_coef or self.GREEDY_TEMPERATURE
        return tf.concat(advantages, 1) / temperature

    def _legal_advantages(self, advantages: list[Any], inputs: dict[str, Any]) -> list[Any]:
        if "mask" not in inputs:
            return advantages
        return tf.split(self._legal(tf.concat(advantages, 1), inputs), self.action.choices, 1)

    def _cloning_loss(self, picks: list[Any]) -> Any:
        log_p = (tf.nn.log_softmax(x / self.ADVANTAGE_GAIN**2) for x in self._advantages)
        return tf.reduce_mean([-tf.reduce_sum(x * pick, 1) for pick, x in zip(picks, log_p)])

    def _estimates(self, scope: str, inputs: dict[str, Any]) -> tuple[Any, list[Any]]:
        """The state's value, `[batch]`, and for each choice what its options add, `[batch, options]`."""
        features = self._read_observations(inputs, scope)
        x = self._network(scope + "q", features, 1 + self.action.width, 0.1, True)
        return self._duelling(x, self.ADVANTAGE_GAIN)

    def _duelling(self, x: Any, gain: float) -> tuple[Any, list[Any]]:
        value, *choices = tf.split(x, [1, *self.action.choices], 1)
        return value[:, 0], [gain * (x - tf.reduce_mean(x, 1, keepdims=True)) for x in choices]

    def act(self, observations: Frames) -> np.ndarray:
        return (self._drawn if self.settings.ent_coef else self.likeliest)(observations)

    def _drawn(self, observations: Frames) -> np.ndarray:
        (logits,) = self.run_rows([self.typical], self.inputs, observations)
        return self._largest(logits + self.rng.gumbel(size=logits.shape))


class DQN(GreedyPolicy, OffPolicy):
    like = "dqn"
    COPY_EVERY = 4  # batches

    HOLD_CHANCES = 0.003, 0.05
    RETURN_STEPS = 2
    WIDENING, WIDEST = 0.9, 2.0  # see `_penalty`; the second is in rewards

    def _build(self) -> None:
        super()._build()
        self._build_inputs()
        picks, _ = layers.split_actions(self.action, self._actions)
        values = value_of(picks, self._value, self._advantages)
        _, choices = self._estimates("", self._following)
        choices = self._legal_advantages(choices, self._following)
        best = [tf.one_hot(tf.argmax(x, 1), x.shape[1]) for x in choices]
        later_value = value_of(best, *self._estimates("target/", self._following))
        loss = self._value_loss(values + self._penalty(picks), later_value)
        step = self._descend((loss, [weight for weight, _ in self._copied()]))
        self._updates = [self._move_copies(step, self.COPY_EVERY)] + [step] * (self.COPY_EVERY - 1)
        self._metrics = {"value_loss": loss, "value": tf.reduce_mean(values)}
        if self._imitates:
            self._build_imitation(self._cloning_loss(picks), self.inputs, self._actions, self._rate)

    def _penalty(self, picks: list[Any]) -> Any:
        """An option's target is lowered by a share of what it lacks to be the best (Bellemare et al. 2016).
        That widens small differences tenfold. Otherwise the errors of the values would decide them."""
        slow = self._legal_advantages(self._estimates("target/", self.inputs)[1], self.inputs)
        lacks = [tf.reduce_max(x, 1) - tf.reduce_sum(x * pick, 1) for x, pick in zip(slow, picks)]
        widest = self.REWARD_GAIN * self.WIDEST
        return self.WIDENING * tf.stop_gradient(tf.minimum(tf.add_n(lacks), widest))


def value_of(picks: list[Any], value: Any, advantages: list[Any]) -> Any:
    return tf.add_n([value, *(tf.reduce_sum(pick * x, 1) for pick, x in zip(picks, advantages))])
