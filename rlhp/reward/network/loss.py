"""The preference loss (Christiano et al. 2017, section 2.2.3) and one step of descent on it."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

import numpy as np

from rlhp.config import RewardSettings
from rlhp.core.bundle import Arrays
from rlhp.core.specs import EnvSpec
from rlhp.feedback.answers import Habits
from rlhp.reward.model import Architecture
from rlhp.reward.network.device_cache import DeviceCache
from rlhp.reward.network.ensemble import Ensemble, Layout
from rlhp.system.deferred import tf
from rlhp.system.errors import RunError


class Batch(NamedTuple):
    """`rows` holds the steps of some pairs' left clips, then those of their right clips.

    `weights`, `[clips, steps]`, says how much each step counts; padding counts for nothing.
    `targets` and `habits` are the answer model's. With a cache, `rows["image"]` names slots.
    """

    rows: Arrays
    weights: np.ndarray
    targets: np.ndarray
    habits: Habits


class TrainableEnsemble(Ensemble):
    """Every method takes one batch per member, and handles them all in one call.

    Images can be kept on the device only if no clip has more than `clip_steps` steps.
    """

    def __init__(
        self,
        spec: EnvSpec,
        architecture: Architecture,
        settings: RewardSettings,
        device: Any = "cpu",
        seed: int = 0,
        debug: bool = False,
        clip_steps: int | None = None,
        layout: type[Layout] = Layout,
    ) -> None:
        self.settings, self._clip_steps = settings, clip_steps
        super().__init__(spec, architecture, device, seed, debug, layout)

    def _build(self) -> None:
        super()._build()
        settings, self.cache = self.settings, None
        on_device = {"auto": self.device.kind == "gpu", "device": True}.get(settings.clips_on)
        if on_device and self._clip_steps and "image" in self.inputs:
            shape = [self._clip_steps, *self.inputs["image"].shape.as_list()[1:]]
            in_one_step = 2 * settings.batch_pairs * self.n_members
            self.cache = DeviceCache(self, shape, 2 * settings.max_prefs, in_one_step)
        self._l2 = tf.placeholder(tf.float32, [self.n_members])
        self._towers: list[tuple[dict[str, Any], list[Any]]] = []
        self._objectives, self._calm, updates = [], [], []
        for member in range(self.n_members):
            inputs = fed = self._make_inputs()
            if self.cache:
                fed = {**inputs, "image": tf.placeholder(tf.int32, [None])}
                inputs["image"] = self.cache.images(fed["image"])
            answers = [tf.placeholder(tf.float32, [None] * 2) for _ in Batch._fields[1:]]
            self._towers.append((fed, answers))
            features = self._features(inputs)
            steps = tf.shape(answers[0])[1]
            prediction = self._predictor(member, features, steps, settings.dropout)
            updates += prediction.updates
            loss, _ = self._loss(prediction.rewards, *answers)
            kernels = tf.trainable_variables(f"pred_{member}/.*kernel")
            size = tf.add_n([tf.nn.l2_loss(kernel) for kernel in kernels])
            self._objectives.append(loss + self._l2[member] * size)
            self._calm.append(self._loss(self._predictor(member, features).rewards, *answers))
        optimiser = tf.train.AdamOptimizer(settings.reward_predictor_learning_rate)
        step = optimiser.minimize(tf.add_n(self._objectives))
        with tf.control_dependencies([step]):
            self._train = tf.group(step, *(update() for update in updates))

    def _loss(self, rewards: Any, weights: Any, targets: Any, habits: Any) -> tuple[Any, Any]:
        returns = tf.reduce_sum(weights * tf.reshape(rewards, tf.shape(weights)), 1)
        margins = tf.subtract(*tf.split(returns, 2))
        chances = Habits(*tf.unstack(habits, len(Habits._fields))).chances(margins, tf.sigmoid)
        logs = tf.log(tf.maximum(tf.stack(chances), 1e-12))  # an answer may have no chance at all
        return -tf.reduce_mean(tf.reduce_sum(targets * logs, 0)), margins

    def has_learned_an_ending(self) -> bool:
        """Only a clip that terminates moves these weights from zero."""
        biases = [self._weights[f"pred_{member}/ending/bias"] for member in range(self.n_members)]
        return bool(np.any(self.session.run(biases)))

    def _feed_batches(self, batches: Sequence[Batch]) -> dict[Any, np.ndarray]:
        feed = {}
        for (inputs, answers), batch in zip(self._towers, batches):
            feed.update(self.feed(inputs, batch.rows))
            feed.update(zip(answers, map(np.array, batch[1:])))
        return feed

    def train(self, batches: Sequence[Batch], l2: np.ndarray) -> np.ndarray:
        """Take one step. Return each member's loss before it, with the L2 penalty."""
        feed = {**self._feed_batches(batches), self._l2: l2}
        losses, _ = self.session.run([self._objectives, self._train], feed)
        if not np.isfinite(losses).all():
            raise RunError(
                "A reward predictor's loss became NaN or infinite. "
                "Lower --reward_predictor_learning_rate."
            )
        return np.array(losses)

    def judge(self, batches: Sequence[Batch]) -> tuple[np.ndarray, np.ndarray]:
        """Without dropout: each member's preference loss, and by how much it prefers each left clip."""
        losses, margins = zip(*self.session.run(self._calm, self._feed_batches(batches)))
        return np.array(losses), np.array(margins)
