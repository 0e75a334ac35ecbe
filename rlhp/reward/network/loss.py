"""The preference loss (Christiano et al. 2017, section 2.2.3) and one step of descent on it."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

import numpy as np

from rlhp.config import RewardSettings
from rlhp.core.bundle import Arrays
from rlhp.core.specs import EnvSpec
from rlhp.reward.model import Architecture
from rlhp.reward.network.device_cache import DeviceCache
from rlhp.reward.network.ensemble import Ensemble, Prediction
from rlhp.system.errors import RunError
from tf1compat import tf

TIE_MARGIN = 1.0  # the difference in return that is noticed half of the time
FALSE_TIES, GUESSES = 0.05, 0.05  # how often a winner is overlooked, and a side named in a tie


class Batch(NamedTuple):
    """`rows` holds the steps of some pairs' left clips, then those of their right clips.

    `weights`, `[clips, steps]`, says how much each step counts; padding counts for nothing.
    `left_better` is 1, 0.5 or 0. With a cache, `rows["image"]` names slots.
    """

    rows: Arrays
    weights: np.ndarray
    left_better: np.ndarray


class TrainableEnsemble(Ensemble):
    """Every method takes one batch per member, and handles them all in one call.

    An answer is taken to be a coin toss with the chance `rater_error`. If it `knows_ties`, "equal" is
    an answer of its own, as in Rao and Kupper (1967), rather than half of each other one. Images can be kept on the
    device only if no clip has more than `clip_steps` steps.
    """

    def __init__(
        self,
        spec: EnvSpec,
        architecture: Architecture,
        settings: RewardSettings,
        rater_error: float,
        *how: Any,
        clip_steps: int | None = None,
        knows_ties: bool = False,
    ) -> None:
        self.settings, self._rater_error, self._clip_steps = settings, rater_error, clip_steps
        self._knows_ties = knows_ties
        super().__init__(spec, architecture, *how)

    def _build(self) -> None:
        super()._build()
        settings, self.cache = self.settings, None
        on_device = {"auto": self.device.kind == "gpu", "device": True}.get(settings.clips_on)
        if on_device and self._clip_steps and "image" in self.inputs:
            shape = [self._clip_steps, *self.inputs["image"].shape.as_list()[1:]]
            in_one_step = 2 * settings.batch_pairs * self.n_members
            self.cache = DeviceCache(self, shape, 2 * settings.max_prefs, in_one_step)
        self._l2 = tf.placeholder(tf.float32, [self.n_members])
        self._pace = tf.placeholder(tf.float32, [])
        self._towers: list[tuple[dict[str, Any], Any, Any]] = []
        self._objectives, self._calm, self._surprises, updates = [], [], [], []
        for member in range(self.n_members):
            inputs = fed = self._make_inputs()
            if self.cache:
                fed = {**inputs, "image": tf.placeholder(tf.int32, [None])}
                inputs["image"] = self.cache.images(fed["image"])
            answers = tf.placeholder(tf.float32, [None] * 2), tf.placeholder(tf.float32, [None])
            self._towers.append((fed, *answers))
            features = self._features(inputs)
            steps = tf.shape(answers[0])[1]
            prediction = self._predictor(member, features, steps, settings.dropout)
            updates += prediction.updates
            loss, margins = self._loss(prediction.rewards, *answers)
            self._objectives.append(loss + self._penalties(member, prediction))
            surprises = tf.sigmoid(margins) - answers[1]
            if self._knows_ties:  # a plain slip pulls at nothing, so it is not worth repeating
                surprises = tf.gradients(loss, margins)[0] * tf.reduce_sum(tf.ones_like(margins))
            self._surprises.append(tf.abs(surprises))
            self._calm.append(self._loss(self._predictor(member, features).rewards, *answers))
        optimiser = tf.train.AdamOptimizer(self._pace * settings.reward_predictor_learning_rate)
        step = optimiser.minimize(tf.add_n(self._objectives))
        with tf.control_dependencies([step]):
            self._train = tf.group(step, *(update() for update in updates))

    def _loss(self, rewards: Any, weights: Any, left_better: Any) -> tuple[Any, Any]:
        returns = tf.reduce_sum(weights * tf.reshape(rewards, tf.shape(weights)), 1)
        margins, error = tf.subtract(*tf.split(returns, 2)), self._rater_error
        if self._knows_ties:
            truths = tf.sigmoid(tf.stack([-margins, margins], 1) - TIE_MARGIN)
            truths = tf.concat([truths, 1 - tf.reduce_sum(truths, 1, keepdims=True)], 1)
            slips = error / 2
            said = [
                [1 - slips - FALSE_TIES, FALSE_TIES, slips],
                [slips, FALSE_TIES, 1 - slips - FALSE_TIES],
                [GUESSES, 1 - 2 * GUESSES, GUESSES],
            ]
            answers = tf.one_hot(tf.cast(2 * left_better, tf.int32), 3)
            chances = tf.reduce_sum(truths @ tf.constant(said) * answers, 1)
            return -tf.reduce_mean(tf.log(chances)), margins
        p_left = (1 - error) * tf.sigmoid(margins) + error / 2
        likelihood = left_better * tf.log(p_left) + (1 - left_better) * tf.log(1 - p_left)
        return -tf.reduce_mean(likelihood), margins

    def _penalties(self, member: int, prediction: Prediction) -> Any:
        kernels = tf.trainable_variables(f"pred_{member}/.*kernel")
        l2 = self._l2[member] * tf.add_n([tf.nn.l2_loss(kernel) for kernel in kernels])
        sparse = prediction.rewards if self._knows_ties else prediction.direct
        return l2 + self.settings.sparsity_penalty * tf.reduce_mean(tf.abs(sparse))

    def has_learned_an_ending(self) -> bool:
        """Only a clip that terminates moves these weights from zero."""
        biases = [self._weights[f"pred_{member}/ending/bias"] for member in range(self.n_members)]
        return bool(np.any(self.session.run(biases)))

    def _feed_batches(self, batches: Sequence[Batch]) -> dict[Any, np.ndarray]:
        feed = {}
        for (inputs, weights, left_better), batch in zip(self._towers, batches):
            feed.update(self.feed(inputs, batch.rows))
            feed.update({weights: batch.weights, left_better: batch.left_better})
        return feed

    def train(
        self, batches: Sequence[Batch], l2: np.ndarray, pace: float = 1.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Take one step, at that share of the rate. Return each member's loss before it, with the
        penalties, and how hard each answer pulled at it."""
        feed = {**self._feed_batches(batches), self._l2: l2, self._pace: pace}
        losses, surprises, _ = self.session.run(
            [self._objectives, self._surprises, self._train], feed
        )
        if not np.isfinite(losses).all():
            raise RunError(
                "A reward predictor's loss became NaN or infinite. "
                "Lower --reward_predictor_learning_rate."
            )
        return np.array(losses), np.array(surprises)

    def judge(self, batches: Sequence[Batch]) -> tuple[np.ndarray, np.ndarray]:
        """Without dropout: each member's preference loss, and by how much it prefers each left clip."""
        losses, margins = zip(*self.session.run(self._calm, self._feed_batches(batches)))
        return np.array(losses), np.array(margins)
