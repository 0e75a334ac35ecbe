"""Q(λ) (Peng and Williams 1996) on replayed rollouts, for images and choices.

Its targets are λ-returns, which one pass over a rollout gives for all its steps. Its normalised network
needs no slow copy (Gallici et al. 2025), and Muon trains it.
"""

from __future__ import annotations

import collections
import math
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Sequence

import numpy as np

from rlhp.agents.dqn import GreedyPolicy, value_of
from rlhp.agents.off_policy import Replaying
from rlhp.agents.on_policy import advantages_of
from rlhp.agents.policy import finite, mean_of
from rlhp.core.bundle import Arrays
from rlhp.core.interfaces import RewardModel
from rlhp.core.specs import Frames
from rlhp.core.trajectory import Trajectory
from rlhp.nn import layers
from rlhp.nn.model import rounded
from rlhp.nn.muon import Muon
from rlhp.system.deferred import tf
from rlhp.system.errors import UsageError

ROWS_ON_A_CARD = 1024  # that are valued in one call
ACTING = "acting/"


class QLambdaPolicy(GreedyPolicy):
    HEAD_GAIN = 0.3  # of the advantages
    SLIP_CHANCE = 0.001  # of a random action, or a game in which nothing moves would never end
    SOFTNESS = 0.2  # the temperature, over the spread of the options' values

    def _estimates(self, scope: str, inputs: dict[str, Any]) -> tuple[Any, list[Any]]:
        """The last hidden layer is a sum of paths. That of the maps and of a plain vector is normalised
        first, or its many inputs would drown the others."""
        units, joined, beside = self.settings.hidden_units, [], []

        def dense(name: str, x: Any, size: int = units, initial: Any = layers.RELU_INIT) -> Any:
            return layers.dense(self, scope + name, x, size, initial)

        if "image" in inputs:
            maps = self._convolved(inputs["image"], scope)[-1]
            joined.append(layers.flatten(maps))
            # What is learned from these holds anywhere on the screen.
            strongest = layers.rms_norm(tf.reduce_max(maps, [1, 2]))
            beside.append(dense("pooled", strongest, initial=layers.orthogonal(1.0)))
        if self.objects:
            x = layers.rms_norm(dense("d0", self._read_vector(inputs)))
            beside.append(dense("d2", tf.nn.relu(x)))
        elif "vector" in inputs:
            joined.append(tf.nn.relu(dense("d0", self._read_vector(inputs), 64)))
        main = [layers.rms_norm(dense("d1", tf.concat(joined, 1)))] if joined else []
        x = tf.nn.relu(layers.rms_norm(tf.add_n(main + beside)) if beside else main[0])
        x = dense("out", x, 1 + self.action.width, layers.orthogonal(0.02))
        return self._duelling(x, self.HEAD_GAIN)

    def _logits(self, advantages: list[Any]) -> Any:
        """Options that are nearly as good as the best get their turns, or play would go round in a loop.
        What is near depends on how much the choice matters, which differs widely between games."""
        if self.settings.ent_coef:
            return super()._logits(advantages)
        if "mask" in self.inputs:  # the values of illegal options are never learned
            masks = tf.split(
                tf.cast(self.inputs["mask"][:, -1], tf.float32), self.action.choices, 1
            )
            advantages = [_among(*choice) for choice in zip(advantages, masks)]
        # Magnified first, or the norm's epsilon would outweigh small advantages.
        scaled = [layers.rms_norm(x / self.GREEDY_TEMPERATURE) for x in advantages]
        return tf.concat(scaled, 1) / self.SOFTNESS

    def act(self, observations: Frames) -> np.ndarray:
        actions = self._drawn(observations)
        slips = self.rng.random(len(actions)) < self.SLIP_CHANCE
        actions[slips] = self.action.sample(self.rng, int(slips.sum()))
        return self.action.made_legal(actions, observations, self.rng)


def _among(advantages: Any, mask: Any) -> Any:
    """Centred on the legal options, and with the mean square that those have."""
    share = tf.reduce_mean(mask, 1, keepdims=True)
    mean = tf.reduce_mean(advantages * mask, 1, keepdims=True) / share
    centred = (advantages - mean) * mask
    spread = tf.sqrt(tf.reduce_mean(centred**2, 1, keepdims=True) / share)
    return centred + (1 - mask) * spread


class QLambda(QLambdaPolicy, Replaying):
    """It learns from one rollout, in a thread, while a copy of its weights plays the next. That copy
    changes only between rollouts, so the outcome is not left to a race."""

    like, reads = "qlambda", ("gae_lambda",)
    WEIGHT_DECAY, MAX_GRADIENT_NORM = 0.3, 0.5
    MUON = Muon

    HOLD_CHANCES = 0.002, 0.01
    WIDENING, WIDEST = 0.8, 0.25  # of the gaps between options, as in `DQN._penalty`

    def _build(self) -> None:
        super()._build()
        weights = {x.op.name: x for x in tf.trainable_variables()}
        self._actions, self._rate = self.action_input(), tf.placeholder(tf.float32, [])
        self._returns = tf.placeholder(tf.float32, [None])
        picks, _ = layers.split_actions(self.action, self._actions)
        taken = value_of(picks, self._value, self._advantages)
        values = taken[: tf.shape(self._returns)[0]]  # the rows beyond those are padding
        loss = tf.reduce_mean(tf.squared_difference(values, self._returns))
        gradients = tf.gradients(loss, [*weights.values()])
        gradients, _ = tf.clip_by_global_norm(gradients, self.MAX_GRADIENT_NORM)
        adam = tf.train.AdamOptimizer(self._rate, epsilon=1e-5)
        self._train = self.MUON.descend_all(
            gradients, [*weights.values()], self._rate, adam, ("out/",), self.WEIGHT_DECAY
        )
        self._metrics = {"value_loss": loss, "value": tf.reduce_mean(values)}
        legal = self._legal_advantages(self._advantages, self.inputs)
        self._best = self._value + tf.add_n([tf.reduce_max(x, 1) for x in legal])
        self._penalty = self.WIDENING * tf.minimum(self._best - taken, self.WIDEST)
        if self._imitates:
            self._build_imitation(self._cloning_loss(picks), self.inputs, self._actions, self._rate)
        self.typical = self._legal(
            self._logits(self._estimates(ACTING, self.inputs)[1]), self.inputs
        )
        self._initial.update({ACTING + name: self._initial[name] for name in weights})
        copies = {self._weights[ACTING + name]: x for name, x in weights.items()}
        self._publish = tf.group(*(copy.assign(x, read_value=False) for copy, x in copies.items()))
        self._stretches: collections.deque[np.ndarray] = collections.deque()  # of steps' numbers
        self._beside = ThreadPoolExecutor(1, "learner")
        self._under_way: Future[dict[str, float]] | None = None

    def _runs_inline(self) -> bool:
        return self.settings.policy_torso != "nature" or super()._runs_inline()

    def observe(self, trajectory: Trajectory) -> None:
        self._catch_up()
        super().observe(trajectory)

    def _keep(self, trajectory: Trajectory) -> np.ndarray:
        steps, length = super()._keep(trajectory), self.settings.n_steps
        for start in range(0, trajectory.steps, length):
            self._stretches.extend(steps[:, start : start + length])
        while self._stretches and self._stretches[0][0] < self._replay.oldest:
            self._stretches.popleft()
        return steps

    def _draw(self, count: int) -> list[np.ndarray]:
        """The newest rollout's stretches and older ones, half of those from the newest quarter."""
        kept = len(self._stretches)
        newest = min(count, self.settings.n_envs, kept)
        ages = [*range(newest), *kept * self.rng.random(count - newest) ** 2]
        return [self._stretches[-1 - int(age)] for age in ages]

    def learn(self, rate: float, reward: Sequence[RewardModel] = ()) -> dict[str, float]:
        """The figures are those of the call before."""
        metrics, self._under_way = self._catch_up(), None
        self.run_often([self._publish], {})
        self._is_untrained = self._is_untrained and not metrics
        settings = self.settings
        count = math.ceil(settings.updates_per_step * settings.batch_size * settings.n_envs)
        if self._waiting and not self._stretches:
            return metrics
        if not self._stretches:
            raise UsageError("One rollout does not fit in --replay_megabytes. Raise that.")
        runs = self._draw(count)
        # Each run gets one more row, for what its last step led to.
        steps = np.concatenate([np.append(run, run[-1]) for run in runs])
        is_last = np.zeros(len(steps), bool)
        is_last[np.cumsum([len(run) + 1 for run in runs]) - 1] = True
        rng = np.random.default_rng(self.rng.integers(2**62))
        job = steps, is_last, self._replay.rewards(steps, reward), rate, rng
        self._under_way = self._beside.submit(self._descend, *job)
        return metrics

    def _descend(
        self,
        steps: np.ndarray,
        is_last: np.ndarray,
        rewards: np.ndarray,
        rate: float,
        rng: np.random.Generator,
    ) -> dict[str, float]:
        def taken(rows: Any) -> Arrays:
            """A piece at a time, since all at once would take much memory."""
            seen = self._replay.observations(steps[rows], is_last[rows])
            return {**seen, "actions": self._replay.actions(steps[rows])}

        size, inputs = self.settings.batch_size, {**self.inputs, "actions": self._actions}
        most = ROWS_ON_A_CARD if self.device.kind == "gpu" else size
        pieces = (taken(np.s_[at : at + most]) for at in range(0, len(steps), most))
        judged = [self.run_rows([self._best, self._penalty], inputs, x) for x in pieces]
        values, penalties = np.hstack(judged)

        terminated, truncated = self._replay.endings(steps)
        stopped = terminated & ~is_last
        # What follows a step that was cut off is not in its run, so its own value stands for its return.
        unknown = is_last | (truncated & ~stopped)
        gains = np.where(unknown, values, rewards.astype(float))
        following = np.roll(values, -1) * ~(stopped | unknown)
        # One run to a row, which takes far fewer turns of Python's loop than all in a line.
        lengths = np.diff(np.flatnonzero(is_last), prepend=-1)
        is_step = np.arange(lengths.max()) < lengths[:, None]
        places = np.cumsum(is_step).reshape(is_step.shape) - 1
        by_run = gains[places], values[places], following[places], (stopped | unknown)[places]
        discounts = self.gamma, self.settings.gae_lambda
        returns = values + advantages_of(*by_run, *discounts)[is_step] - penalties
        rows, results = np.flatnonzero(~unknown), []
        for some in np.array_split(rng.permutation(rows), max(1, round(len(rows) / size))):
            feed = self.feed(inputs, taken(np.resize(some, rounded(len(some)))))
            feed.update({self._returns: returns[some], self._rate: rate})
            found = self.run_often([*self._metrics.values(), self._train], feed)
            results.append(finite(dict(zip(self._metrics, found))))
        return mean_of(results)

    def _catch_up(self) -> dict[str, float]:
        return self._under_way.result() if self._under_way else {}

    def imitate(self, demonstrations: Sequence[Trajectory], batches: int, rate: float) -> None:
        self._catch_up()
        super().imitate(demonstrations, batches, rate)
        self.run_often([self._publish], {})

    def state(self) -> Arrays:
        self._catch_up()
        return super().state()

    def load(self, arrays: Arrays) -> None:
        self._catch_up()
        super().load(arrays)

    def close(self) -> None:
        self._beside.shutdown()
        super().close()
