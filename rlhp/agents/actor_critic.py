"""The actor-critic network of A2C and PPO, with shapes taken from the environment."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from rlhp.agents.policy import Policy
from rlhp.core.specs import Frames
from rlhp.nn import layers
from rlhp.system.deferred import tf

LOG_2_PI = math.log(2 * math.pi)


class Decision(NamedTuple):
    """Each array starts with `[envs]`. `layers` are activations that the learner wants back."""

    actions: np.ndarray
    log_probabilities: np.ndarray
    values: np.ndarray
    layers: list[np.ndarray]


class ActorCritic(Policy):
    """Each choice of an action has its own softmax, and its numbers are Gaussian."""

    UNITS = 64  # of each layer that reads a vector
    HOLD_STEPS = 30

    def _build(self) -> None:
        self.inputs = self.observation_inputs()
        self._kept_noise: dict[tuple[int, int], np.ndarray] = {}
        self._first_env = 0  # of the group whose turn it is
        self._torso_layers: list[Any] = []
        self._remembered: list[Any] = []  # the layers whose values a decision carries
        if "image" in self.inputs:
            self._torso_layers = self._image_layers(self.inputs["image"])
        for_action, for_value = self._torso_layers[-1:], self._torso_layers[-1:]
        if "vector" in self.inputs:
            vector = self._read_vector(self.inputs)
            # Each was the better one on the benchmarks of its kind of action.
            bend = tf.nn.relu if self.spec.continuous else tf.tanh
            for name, features in (("actor", for_action), ("critic", for_value)):
                x = bend(layers.dense(self, f"{name}1", vector, self.UNITS))
                features.append(bend(layers.dense(self, f"{name}2", x, self.UNITS)))
        # The logits of each choice, then the means of the numbers.
        head = layers.dense(
            self, "pi", tf.concat(for_action, 1), self.action.width, layers.orthogonal(0.01)
        )
        self.head = self._legal(head, self.inputs)
        value = layers.dense(self, "v", tf.concat(for_value, 1), 1, layers.orthogonal(1))
        self.typical, self._value = self.head, value[:, 0]
        self._outputs = [self.head, self._value]
        if self.action.reals:
            self._log_std = self.variable("log_std", [self.action.reals], -0.5)
            self._outputs.append(tf.tile(self._log_std[None], [tf.shape(self.head)[0], 1]))

    def _log_probability_and_entropy(self, actions: Any) -> tuple[Any, Any]:
        picks, numbers = layers.split_actions(self.action, actions)
        *logits, means = tf.split(self.head, [*self.action.choices, self.action.reals], 1)
        log_p, entropy = [], []
        for picked, options in zip(picks, map(tf.nn.log_softmax, logits)):
            log_p.append(tf.reduce_sum(options * picked, 1))
            entropy.append(-tf.reduce_sum(tf.exp(options) * options, 1))
        if self.action.reals:
            noise = (numbers - means) * tf.exp(-self._log_std)
            log_p.append(tf.reduce_sum(-0.5 * (noise**2 + LOG_2_PI) - self._log_std, 1))
            entropy.append(tf.reduce_sum(self._log_std + 0.5 * (LOG_2_PI + 1)))
        return tf.add_n(log_p), sum(entropy)

    def outputs(self, observations: Frames) -> list[np.ndarray]:
        """Each observation's head, and its value."""
        return self.run_rows(self._outputs[:2], self.inputs, observations)

    def act(self, observations: Frames) -> np.ndarray:
        return self.decide(observations).actions

    def _noise_for(self, part: int, shape: tuple[int, ...], holds: bool) -> np.ndarray:
        """The largest of logits plus this noise is a draw from their softmax, whether it is new or
        kept. A policy that jitters may never get anywhere; one that keeps its noise persists."""
        noise, kept = self.rng.gumbel(size=shape), self._kept_noise.get((self._first_env, part))
        if holds and kept is not None and kept.shape == shape:
            noise = np.where(self.rng.random((shape[0], 1)) < 1 / self.HOLD_STEPS, noise, kept)
        self._kept_noise[self._first_env, part] = noise
        return noise

    def decide(self, observations: Frames, holds: bool = False) -> Decision:
        fetched = self.run_rows([*self._outputs, *self._remembered], self.inputs, observations)
        head, values, *log_std = fetched[: len(self._outputs)]
        rows, picks, log_p = np.arange(len(head)), [], np.zeros(len(head), np.float32)
        for part, options in enumerate(self.action.choices):
            logits, head = head[:, :options], head[:, options:]
            picks.append((logits + self._noise_for(part, logits.shape, holds)).argmax(axis=1))
            log_p += logits[rows, picks[-1]] - np.logaddexp.reduce(logits, axis=1)
        following = self._first_env + len(rows)
        self._first_env = following if following < self.settings.n_envs else 0
        if log_std:
            noise = self.rng.standard_normal(head.shape, np.float32) * self._explores
            log_p += (-0.5 * (noise**2 + LOG_2_PI) - log_std[0]).sum(axis=1)
            head = head + noise * np.exp(log_std[0])
        return Decision(self.action.join(picks, head), log_p, values, fetched[len(self._outputs) :])
