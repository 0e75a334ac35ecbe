"""What the learners that replay old steps have in common."""

from __future__ import annotations

import dataclasses
from typing import Any, Sequence

import numpy as np

from rlhp.agents.exploration import Holds
from rlhp.agents.policy import Policy, finite
from rlhp.agents.replay import Replay
from rlhp.config import OBJECTS
from rlhp.core.bundle import Arrays, Bundle
from rlhp.core.interfaces import Learner, RewardModel
from rlhp.core.specs import Frames, select
from rlhp.core.trajectory import Trajectory
from rlhp.nn import layers
from rlhp.nn.objects import FEATURES
from rlhp.system.deferred import tf


class ReplayPolicy(Policy):
    """The networks of such a learner. Weights under `target/` are slow copies of the others."""

    REWARD_GAIN = 0.1  # values sum a hundred rewards, and a network reaches small outputs sooner

    def _is_small(self) -> bool:
        return not self._convolves

    def observation_inputs(self) -> dict[str, Any]:
        inputs = super().observation_inputs()
        if not self._convolves:
            inputs.pop("image", None)
        if self.objects:
            inputs[OBJECTS] = tf.placeholder(tf.float32, [None, self.spec.stack, FEATURES], OBJECTS)
        return inputs

    def _seen(self, frames: Frames) -> Frames:
        if not self.objects or OBJECTS in frames:
            return frames
        return {**frames, OBJECTS: self.objects(frames["image"])}

    def run_rows(self, fetches: list[Any], inputs: dict[str, Any], arrays: Frames) -> list[Any]:
        return super().run_rows(fetches, inputs, self._seen(arrays))

    def _vector_of(self, inputs: dict[str, Any]) -> Any:
        """A step moves an object far less than its place varies, so the moves are inputs of their own."""
        if not self.objects:
            return super()._vector_of(inputs)
        x = tf.concat([inputs[part] for part in (OBJECTS, "vector") if part in inputs], 2)
        return layers.flatten(tf.concat([x[:, -1:], x[:, 1:] - x[:, :-1]], 1))

    def _read(self, variables: dict[str, Any]) -> Arrays:
        arrays = Bundle({}, super()._read(variables))
        arrays.put(OBJECTS, self.objects.weights() if self.objects else {})
        return arrays.arrays

    def load(self, arrays: Arrays) -> None:
        super().load(arrays)
        if self.objects:
            self.objects.load(Bundle({}, arrays).group(OBJECTS))

    def close(self) -> None:
        if self.objects:
            self.objects.close()
        super().close()

    def _read_observations(self, inputs: dict[str, Any], scope: str = "") -> Any:
        parts = self._image_layers(inputs["image"], scope)[-1:] if "image" in inputs else []
        parts += [self._read_vector(inputs)] if "vector" in inputs or self.objects else []
        return tf.concat(parts, 1)

    def _network(self, name: str, x: Any, outputs: int, gain: float, normalised: bool) -> Any:
        """Normalised layers keep values from running away where there are no data."""
        for layer in (1, 2):
            units, initial = self.settings.hidden_units, layers.orthogonal(1.0)
            x = layers.dense(self, f"{name}/d{layer}", x, units, initial)
            x = tf.nn.relu(layers.rms_norm(x) if normalised else x)
        return layers.dense(self, f"{name}/out", x, outputs, layers.orthogonal(gain))


class Replaying(ReplayPolicy, Learner):
    """A learner that replays old steps. It plays at random until it has learned something."""

    replays = reads_objects = True
    LOOKING_STEPS = 2000  # in which it finds the objects
    reads: tuple[str, ...] = ("hidden_units", "batch_size", "updates_per_step", "replay_megabytes")
    # The first environment wanders: its most is this, and each next one's is a share of that. So the
    # questions have more to show than the policy's own habits.
    WANDERING, TAMING = 0.0, 0.3
    HOLD_CHANCES: tuple[float, float]  # of beginning one at a step: the least, and the most

    def _start(self) -> None:
        self._holds = Holds(self.action, self.settings.n_envs)
        objects, megabytes = FEATURES * bool(self.objects), self.settings.replay_megabytes
        self._replay = Replay(self.spec, megabytes, objects, self._convolves)
        self._waiting: list[Trajectory] = []
        self._is_untrained = not self._imitates
        self._add_to_moments = tf.group(*(update() for update in self._moment_updates))
        super()._start()

    def load(self, arrays: dict[str, np.ndarray]) -> None:
        own = self.objects
        is_same = not own or own.are(Bundle({}, arrays).group(OBJECTS))
        super().load(arrays)
        self._is_untrained = False
        if own and not is_same:
            self._replay.read_anew(own)

    def whereabouts(self, frames: Frames) -> np.ndarray | None:
        if self._convolves or not (self.objects and self.objects.count):
            return super().whereabouts(frames)
        places = self._seen(frames)[OBJECTS][..., : self.objects.places]
        return np.concatenate([places, frames.get("vector", places[..., :0])], -1)

    def explore(self, observations: Frames, exploration: float = 0.0) -> np.ndarray:
        (least, most), actions = self.HOLD_CHANCES, self.act(observations)
        wandering = self.WANDERING * self.TAMING ** self._holds.whose_turn(len(actions))
        chances = np.maximum(least, exploration * np.maximum(most, wandering))
        actions = self._holds(actions, 1 if self._is_untrained else chances, self.rng)
        return self.action.made_legal(actions, observations, self.rng)

    def observe(self, trajectory: Trajectory) -> None:
        """Steps wait until there are enough to find the objects in."""
        self._waiting.append(trajectory)
        is_blind = self.objects and not self.objects.count
        if is_blind and sum(x.ends.size for x in self._waiting) < self.LOOKING_STEPS:
            return
        for steps in self._prepared(self._waiting):
            self._keep(steps)
        self._waiting = []

    def _prepared(self, pieces: Sequence[Trajectory]) -> Sequence[Trajectory]:
        pieces = super()._prepared(pieces)
        if not self.objects:
            return pieces
        if not self.objects.count:
            images = [run for x in pieces for run in x.frames["image"][:, x.stack :]]
            self.objects.learn(np.concatenate(images), self.rng)
            self._replay.read_anew(self.objects)
        return [
            dataclasses.replace(x, frames=self._seen(x.frames), final=self._seen(x.final))
            for x in pieces
        ]

    def _keep(self, trajectory: Trajectory) -> np.ndarray:
        """Return the steps' numbers in the replay, `[runs, steps]`."""
        if self._moment_updates:
            stacks = trajectory.stacks()
            seen = {
                part: stacks[part][:, :-1] for part in ("vector", OBJECTS) if part in self.inputs
            }
            feed = {self.inputs[part]: x.reshape(-1, *x.shape[2:]) for part, x in seen.items()}
            self.run_often([self._add_to_moments], feed)
        return self._replay.add(trajectory)


class OffPolicy(Replaying):
    """It draws single steps. Subclasses build `_updates`, operations that take turns, and `_metrics`."""

    WANDERING = 0.3
    WARMUP_STEPS = 1000
    TARGET_RATE = 0.01
    RECENT_STEPS, RECENT_SHARE = 5000, 0.5

    # The most that images are shifted by, as a share of their side (Kostrikov et al. 2021).
    SHIFT = 0.04

    RETURN_STEPS: int
    _updates: list[Any]
    _metrics: dict[str, Any]
    _shifts: tuple[tuple[Any, int], ...] = ()  # each one's placeholder, and its most pixels

    def _shifted(self, images: Any) -> Any:
        """By one amount for a whole batch, which costs next to nothing; and when it acts, by none."""
        shift, shape = tf.placeholder_with_default([0, 0], [2]), [-1, *images.shape.as_list()[1:]]
        most = round(self.SHIFT * shape[1])
        self._shifts += ((shift, most),)
        padded = tf.pad(images, [[0, 0], [most] * 2, [most] * 2, [0, 0]])
        return tf.reshape(tf.slice(padded, tf.pad(most + shift, [[1, 1]]), shape), shape)

    def _build_inputs(self) -> None:
        self._owed, self._batches = 0.0, 0
        self._following, self._actions = self.observation_inputs(), self.action_input()
        self._returns, self._discounts = (tf.placeholder(tf.float32, [None]) for _ in range(2))
        self._rate = tf.placeholder(tf.float32, [])
        self._optimizer = tf.train.AdamOptimizer(self._rate)

    def _value_loss(self, values: Any, later_value: Any) -> Any:
        target = tf.stop_gradient(self._returns + self._discounts * later_value)
        return tf.reduce_mean(tf.squared_difference(values, target))

    def _copied(self) -> list[tuple[Any, Any]]:
        """Each weight that has a slow copy, with that copy, which starts equal to it."""
        names = [name for name in self._weights if f"target/{name}" in self._weights]
        self._initial.update({f"target/{name}": self._initial[name] for name in names})
        return [(self._weights[name], self._weights[f"target/{name}"]) for name in names]

    def _descend(self, *aims: tuple[Any, list[Any]]) -> Any:
        """One step down each loss, in its own weights."""
        steps = [step for loss, some in aims for step in zip(tf.gradients(loss, some), some)]
        with tf.control_dependencies([gradient for gradient, _ in steps]):  # from the same weights
            return self._optimizer.apply_gradients(steps)

    def _move_copies(self, after: Any, batches: int) -> Any:
        """Towards their originals, by as much as in that many batches."""
        move, share = tf.raw_ops.ResourceApplyGradientDescent, self.TARGET_RATE * batches
        with tf.control_dependencies([after]):
            gaps = [(copy, copy.read_value() - x.read_value()) for x, copy in self._copied()]
            return tf.group(*(move(var=copy.handle, alpha=share, delta=gap) for copy, gap in gaps))

    def _noise_feed(self, size: int) -> dict[Any, np.ndarray]:
        return {}

    def _return_steps(self) -> int:
        return self.RETURN_STEPS

    def _next_update(self) -> Any:
        self._batches += 1
        return self._updates[self._batches % len(self._updates)]

    def _draw(self, batches: int) -> np.ndarray:
        """`[batches, size]` steps. Many are among the newest, which show what the policy does now."""
        size, kept = self.settings.batch_size, len(self._replay)
        reach = np.full(size, kept)
        reach[: round(self.RECENT_SHARE * size)] = min(kept, self.RECENT_STEPS)
        steps = self._replay.added - 1 - self.rng.integers(reach, size=(batches, size))
        acted = self._replay.acted(steps)
        if acted.any() and not acted.all():
            steps[~acted] = self.rng.choice(steps[acted], np.count_nonzero(~acted))
        return steps

    def learn(self, rate: float, reward: Sequence[RewardModel] = ()) -> dict[str, float]:
        settings = self.settings
        if self._replay.added < self.WARMUP_STEPS:
            return {}
        self._owed += settings.updates_per_step * settings.n_envs * settings.n_steps
        batches, self._owed = int(self._owed), self._owed % 1
        if not batches:
            return {}
        sample = self._replay.sample(self._draw(batches), self._return_steps(), self.gamma, reward)
        for index in range(batches):
            feed = {
                **self.feed(self.inputs, select(sample.observations, index)),
                **self.feed(self._following, select(sample.following, index)),
                **self._noise_feed(settings.batch_size),
                **{x: self.rng.integers(-most, most + 1, 2) for x, most in self._shifts},
                self._actions: sample.actions[index],
                self._returns: self.REWARD_GAIN * sample.returns[index],
                self._discounts: sample.discounts[index],
                self._rate: rate,
            }
            self.run_often([self._next_update()], feed)
        self._is_untrained = False
        return finite(dict(zip(self._metrics, self.run_often([*self._metrics.values()], feed))))
