"""Soft actor-critic with a learned temperature (Haarnoja et al. 2018), for an action that is bounded
numbers or, as in Christodoulou 2019, one choice."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from rlhp.agents.policy import Policy, finite
from rlhp.agents.replay import Replay
from rlhp.core.interfaces import Agent, RewardModel
from rlhp.core.specs import Frames, select
from rlhp.core.trajectory import Trajectory
from rlhp.nn import layers
from tf1compat import tf

LOG_STD = (-5.0, 2.0)
TARGET_RATE = 0.005
FIRST_TEMPERATURE = 0.2
CRITICS = ("q1", "q2")


class SoftPolicy(Policy):
    """The numbers of an action are the tanh of a Gaussian. The critics train an image's torso."""

    def _build(self) -> None:
        self.inputs = self.observation_inputs()
        self._features = self._read_observations(self.inputs)
        self.head = self._actor(tf.stop_gradient(self._features))
        self.typical = (
            self.head if self.action.choices else tf.tanh(self.head[:, : self.action.reals])
        )

    def _read_observations(self, inputs: dict[str, Any], scope: str = "") -> Any:
        parts = self._image_layers(inputs["image"], scope)[-1:] if "image" in inputs else []
        parts += [self._standardised(inputs["vector"])] if "vector" in inputs else []
        return tf.concat(parts, 1)

    def _network(self, name: str, x: Any, outputs: int, gain: float) -> Any:
        for layer in (1, 2):
            x = tf.nn.relu(
                layers.dense(
                    self, f"{name}/d{layer}", x, self.settings.sac_units, layers.orthogonal(1.0)
                )
            )
        return layers.dense(self, f"{name}/out", x, outputs, layers.orthogonal(gain))

    def _actor(self, features: Any) -> Any:
        """The logits of a choice; or the numbers' means, then the logarithms of their deviations."""
        return self._network("actor", features, self.action.width + self.action.reals, 0.1)

    def act(self, observations: Frames) -> np.ndarray:
        (head,) = self.run_rows([self.head], self.inputs, observations)
        if self.action.choices:
            return (head + self.rng.gumbel(size=head.shape) * self.explores).argmax(axis=1)
        means, log_std = np.split(head, 2, axis=1)
        noise = self.rng.standard_normal(means.shape, np.float32) * self.explores
        return np.tanh(means + noise * np.exp(np.clip(log_std, *LOG_STD)))


class SAC(SoftPolicy, Agent):
    replays = True

    def _build(self) -> None:
        super()._build()
        settings = self.settings
        self._replay = Replay(self.spec, settings.replay_megabytes, self._endless)
        self._owed, self._is_warm = 0.0, False
        self._following, self._actions = self.observation_inputs(), self.action_input()
        self._rewards, self._goes_on = (tf.placeholder(tf.float32, [None]) for _ in range(2))
        # Drawn with numpy, so that a seed means the same on every device.
        self._noise = tf.placeholder(tf.float32, [2, None, self.action.reals])
        self._rate = tf.placeholder(tf.float32, [])
        log_temperature = self.variable("log_temperature", [], math.log(FIRST_TEMPERATURE))
        temperature = tf.stop_gradient(tf.exp(log_temperature))

        picks, numbers = layers.split_actions(self.action, self._actions)
        values = self._critics("", self._features, numbers)
        values = [tf.reduce_sum(q * picks[0], 1) if picks else q[:, 0] for q in values]
        later = self._read_observations(self._following, "target/")
        head = self._actor(
            self._read_observations(self._following) if self.spec.image_shape else later
        )
        value, entropy = self._outlook("target/", later, head, self._noise[0])
        target = self._rewards + settings.gamma * self._goes_on * (value + temperature * entropy)
        value_loss = tf.add_n(
            [tf.reduce_mean(tf.squared_difference(q, tf.stop_gradient(target))) for q in values]
        )

        value, entropy = self._outlook("", self._features, self.head, self._noise[1])
        entropy = tf.reduce_mean(entropy)
        policy_loss = -tf.reduce_mean(value) - temperature * entropy
        wanted = settings.sac_entropy * max(1, self.action.reals)
        self._train = self._build_descent(
            value_loss, policy_loss, (entropy - wanted, log_temperature)
        )
        self._metrics = {
            "loss": policy_loss,
            "value_loss": value_loss / 2,
            "entropy": entropy,
            "temperature": temperature,
        }
        self._add_to_moments = tf.group(*(update() for update in self._moment_updates))
        if self._imitates:
            if picks:
                loss = -tf.reduce_sum(tf.nn.log_softmax(self.head) * picks[0], 1)
            else:
                loss = tf.squared_difference(self.typical, numbers)
            self._build_imitation(tf.reduce_mean(loss), self.inputs, self._actions, self._rate)

    def _critics(self, scope: str, features: Any, numbers: Any) -> list[Any]:
        """Each critic's value of the numbers, `[batch, 1]`, or of every option, `[batch, options]`."""
        x = tf.concat([features, numbers], 1) if self.action.reals else features
        return [
            self._network(scope + name, x, sum(self.action.choices) or 1, 1.0) for name in CRITICS
        ]

    def _outlook(self, scope: str, features: Any, head: Any, noise: Any) -> tuple[Any, Any]:
        """The warier critic's value of what the policy would do, and the policy's entropy."""
        if self.action.choices:
            log_p, values = (
                tf.nn.log_softmax(head),
                tf.minimum(*self._critics(scope, features, None)),
            )
            return tuple(tf.reduce_sum(tf.exp(log_p) * x, 1) for x in (values, -log_p))
        means, log_std = tf.split(head, 2, 1)
        log_std = tf.clip_by_value(log_std, *LOG_STD)
        numbers = tf.tanh(means + noise * tf.exp(log_std))
        spread = 0.5 * (noise**2 + math.log(2 * math.pi)) + log_std + tf.log(1 + 1e-6 - numbers**2)
        return tf.minimum(*self._critics(scope, features, numbers))[:, 0], tf.reduce_sum(spread, 1)

    def _build_descent(self, value_loss: Any, policy_loss: Any, of_temperature: Any) -> Any:
        copies = {
            name[len("target/") :]: v
            for name, v in self._weights.items()
            if name.startswith("target/")
        }
        self._initial.update({f"target/{name}": self._initial[name] for name in copies})
        steps = [of_temperature]
        for loss, weights in (
            (value_loss, [self._weights[name] for name in copies]),
            (policy_loss, tf.trainable_variables("actor/")),
        ):
            steps += zip(tf.gradients(loss, weights), weights)
        with tf.control_dependencies(
            [gradient for gradient, _ in steps]
        ):  # all from the same weights
            step = tf.train.AdamOptimizer(self._rate).apply_gradients(steps)
        with tf.control_dependencies([step]):
            # One operation for each: a copy moves a little way towards its original.
            return tf.group(
                *(
                    tf.raw_ops.ResourceApplyGradientDescent(
                        var=copy.handle,
                        alpha=TARGET_RATE,
                        delta=copy.read_value() - self._weights[name].read_value(),
                    )
                    for name, copy in copies.items()
                )
            )

    def load(self, arrays: dict[str, np.ndarray]) -> None:
        super().load(arrays)
        self._is_warm = not np.allclose(arrays["log_temperature"], math.log(FIRST_TEMPERATURE))

    def act(self, observations: Frames) -> np.ndarray:
        if self._is_warm or self._imitates:
            return super().act(observations)
        return self.action.sample(self.rng, len(next(iter(observations.values()))))

    def observe(self, trajectory: Trajectory) -> None:
        self._see_background(trajectory)
        self._replay.add(trajectory)
        if "vector" in self.inputs:
            seen = select(trajectory.stacks(), np.s_[:, :-1])["vector"]
            self.session.run(
                self._add_to_moments, {self.inputs["vector"]: seen.reshape(-1, *seen.shape[2:])}
            )

    def learn(self, rate: float, reward: RewardModel | None = None) -> dict[str, float]:
        settings = self.settings
        if len(self._replay) < min(settings.sac_warmup_steps, self._replay.capacity):
            return {}
        self._is_warm = True
        batches, self._owed = divmod(
            self._owed + settings.sac_batches_per_step * settings.n_envs * settings.n_steps, 1
        )
        drawn = self._replay.draw(
            self.rng, int(batches), settings.sac_batch, settings.sac_recent_share
        )
        if reward:
            self._replay.relabel(drawn, reward)
        metrics = {}
        for number, rows in enumerate(drawn, 1):
            sample = self._replay.sample(rows)
            feed = {
                **self.feed(self.inputs, sample.observations),
                **self.feed(self._following, sample.following),
                self._actions: sample.actions,
                self._rewards: sample.rewards,
                self._goes_on: sample.goes_on,
                self._noise: self.rng.standard_normal(
                    (2, len(rows), self.action.reals), np.float32
                ),
                self._rate: rate,
            }
            metrics, _ = self.session.run(
                [self._metrics if number == len(drawn) else {}, self._train], feed
            )
        return finite(metrics)
