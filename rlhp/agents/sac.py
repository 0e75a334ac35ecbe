"""Soft actor-critic with a learned temperature (Haarnoja et al. 2018), for an action that is bounded
numbers or, as in Christodoulou 2019, one choice."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from rlhp.agents.off_policy import OffPolicy, ReplayPolicy
from rlhp.core.specs import ActionSpec, Frames
from rlhp.nn import layers
from rlhp.system.deferred import tf
from rlhp.system.processes import usable_cores

CRITICS = ("q1", "q2")


class SoftPolicy(ReplayPolicy):
    """The numbers of an action are the tanh of a Gaussian. The critics train an image's torso."""

    LOG_STD = (-5.0, 2.0)

    def _build(self) -> None:
        self.inputs = self.observation_inputs()
        self._features = self._read_observations(self.inputs)
        self.head = self._legal(self._actor(tf.stop_gradient(self._features)), self.inputs)
        self.typical = (
            self.head if self.action.choices else tf.tanh(self.head[:, : self.action.reals])
        )

    def _actor(self, features: Any) -> Any:
        """The logits of a choice; or the numbers' means, then the logarithms of their deviations."""
        return self._network("actor", features, self.action.width + self.action.reals, 0.1, False)

    def act(self, observations: Frames) -> np.ndarray:
        (head,) = self.run_rows([self.head], self.inputs, observations)
        if self.action.choices:
            return (head + self.rng.gumbel(size=head.shape) * self._explores).argmax(axis=1)
        means, log_std = np.split(head, 2, axis=1)
        noise = self.rng.standard_normal(means.shape, np.float32) * self._explores
        return np.tanh(means + noise * np.exp(np.clip(log_std, *self.LOG_STD)))


class SAC(SoftPolicy, OffPolicy):
    like, actions = "sac", "one choice, or numbers with bounds"
    FIRST_TEMPERATURE = 0.02
    ENTROPY_OF_A_NUMBER, ENTROPY_OF_A_CHOICE = -1.0, 0.3
    POLICY_DELAY = 2  # batches for the critics, for each one for the policy
    HEAD_START = (
        2000  # batches for new critics, before they may change a policy that came without any
    )

    HOLD_CHANCES = 0.0, 0.01
    RETURN_STEPS = 1  # longer returns add the noise of the later actions, which hides a fine aim
    # With objects, a return spans this long, since a camera hardly sees what one brief step has done.
    CAMERA_SECONDS, MOST_RETURN_STEPS = 0.25, 20

    @classmethod
    def takes(cls, action: ActionSpec) -> bool:
        return not (action.shape and (action.choices or action.unbounded))

    def _build(self) -> None:
        super()._build()
        self._build_inputs()
        # Drawn with numpy, so that a seed means the same on every device.
        self._noise = tf.placeholder(tf.float32, [2, None, self.action.reals])
        log_temperature = self.variable("log_temperature", [], math.log(self.FIRST_TEMPERATURE))
        temperature = tf.stop_gradient(
            self.REWARD_GAIN * self.settings.ent_coef or tf.exp(log_temperature)
        )

        picks, numbers = layers.split_actions(self.action, self._actions)
        values = self._critics("", self._features, numbers)
        values = [tf.reduce_sum(q * picks[0], 1) if picks else q[:, 0] for q in values]
        later = self._read_observations(self._following, "target/")
        head = self._actor(
            self._read_observations(self._following) if "image" in self.inputs else later
        )
        head = self._legal(head, self._following)
        # Entropy is left out of the values: it would be a reward for going on that nobody taught.
        later_value, _ = self._outlook("target/", later, head, self._noise[0])
        value_loss = self._value_loss(tf.stack(values), later_value)

        value, entropy = map(
            tf.reduce_mean, self._outlook("", self._features, self.head, self._noise[1])
        )
        policy_loss = -value - temperature * entropy
        wanted = self.ENTROPY_OF_A_NUMBER * self.action.reals or self.ENTROPY_OF_A_CHOICE
        of_critics = value_loss, [weight for weight, _ in self._copied()]
        whole = self._descend(
            of_critics,
            (policy_loss, tf.trainable_variables("actor/")),
            (log_temperature * tf.stop_gradient(entropy - wanted), [log_temperature]),
        )
        critics_only = self._descend(of_critics)
        self._updates = [
            self._move_copies(whole, self.POLICY_DELAY),
            *[critics_only] * (self.POLICY_DELAY - 1),
        ]
        self._head_start, self._catch_up = 0, self._move_copies(critics_only, self.POLICY_DELAY)
        self._metrics = {
            "loss": policy_loss,
            "value_loss": value_loss,
            "entropy": entropy,
            "temperature": temperature,
        }
        if self._imitates:
            if picks:
                loss = -tf.reduce_sum(tf.nn.log_softmax(self.head) * picks[0], 1)
            else:
                loss = tf.squared_difference(self.typical, numbers)
            self._build_imitation(tf.reduce_mean(loss), self.inputs, self._actions, self._rate)

    def _runs_inline(self) -> bool:
        """An update's critics, slow copies and policy are branches that two cores can share."""
        return super()._runs_inline() and usable_cores() < 2

    def load(self, arrays: dict[str, np.ndarray]) -> None:
        has_critics = "log_temperature" in arrays
        self._head_start = 0 if has_critics else self.HEAD_START
        own = {} if has_critics else self.weights()
        new = {k: x for k, x in own.items() if k.startswith(("target/q", "log_", *CRITICS))}
        super().load({**new, **arrays})

    def _next_update(self) -> Any:
        self._head_start -= 1
        return self._catch_up if self._head_start >= 0 else super()._next_update()

    def _critics(self, scope: str, features: Any, numbers: Any) -> list[Any]:
        """Each critic's value of the numbers, `[batch, 1]`, or of every option, `[batch, options]`."""
        x = tf.concat([features, numbers], 1) if self.action.reals else features
        outputs = sum(self.action.choices) or 1
        return [self._network(scope + name, x, outputs, 0.1, True) for name in CRITICS]

    def _outlook(self, scope: str, features: Any, head: Any, noise: Any) -> tuple[Any, Any]:
        """The value of what the policy would do, and the policy's entropy."""
        if self.action.choices:
            log_p = tf.nn.log_softmax(head)
            values = self._value(scope, features, None)
            return tuple(tf.reduce_sum(tf.exp(log_p) * x, 1) for x in (values, -log_p))
        means, log_std = tf.split(head, 2, 1)
        log_std = tf.clip_by_value(log_std, *self.LOG_STD)
        numbers = tf.tanh(means + noise * tf.exp(log_std))
        spread = 0.5 * (noise**2 + math.log(2 * math.pi)) + log_std + tf.log(1 + 1e-6 - numbers**2)
        return self._value(scope, features, numbers)[:, 0], tf.reduce_sum(spread, 1)

    def _value(self, scope: str, features: Any, numbers: Any) -> Any:
        """By the warier critic. A camera's noise makes them differ wherever things move, so that would
        teach the agent to stand still, and with objects it is their mean."""
        one, other = self._critics(scope, features, numbers)
        return 0.5 * (one + other) if self.objects else tf.minimum(one, other)

    def _return_steps(self) -> int:
        seen = round(self.CAMERA_SECONDS * self.spec.fps) if self.objects else 0
        return max(self.RETURN_STEPS, min(seen, self.MOST_RETURN_STEPS))

    def _noise_feed(self, size: int) -> dict[Any, np.ndarray]:
        return {self._noise: self.rng.standard_normal((2, size, self.action.reals), np.float32)}
