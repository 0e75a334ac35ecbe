"""The reward predictors (Christiano et al. 2017, appendix A), all in one graph."""

from __future__ import annotations

from typing import Any, Callable, NamedTuple, Sequence

import numpy as np

from rlhp.core import specs
from rlhp.core.bundle import Arrays
from rlhp.core.parts import Part
from rlhp.core.specs import EnvSpec
from rlhp.core.trajectory import Transitions
from rlhp.feedback.clips import Clip
from rlhp.nn import layers, patches, torsos
from rlhp.nn.model import Model, rounded
from rlhp.reward.model import Architecture, Predictors
from rlhp.system.deferred import tf
from rlhp.system.errors import RunError

# In one call, which bounds its memory. On a card, small calls spend their time in starting.
PIXELS_AT_ONCE, ROWS_AT_ONCE = {"cpu": 2_000_000, "gpu": 16_000_000}, 16_384


class Layout(Part):
    """Of each member's network. A checkpoint has to be loaded with the one that it was trained with."""

    TORSOS, PATCHES = torsos.REWARD_TORSOS, patches.PatchTorso
    UNITS, LEAK = 64, 0.01  # of the layers that read vectors
    PLACE_GAIN = 0.04  # a clip sums the worth of its places, but its progress cancels out
    GOING_ON_GAIN, ENDING_GAIN = 0.1, 3.0  # the one counts at every step, and the other once


class Prediction(NamedTuple):
    """The `rewards` are `direct`, for what a step shows, plus the worth of going on or of ending.
    `updates` build the operations that move a member's running statistics."""

    rewards: Any
    direct: Any
    updates: list[Callable[[], Any]]


class Ensemble(Model, Predictors):
    """Predicts. `loss.TrainableEnsemble` adds training to the same graph.

    A predictor sees a step's action, the images after it, and the vectors before and after it.
    Without `sees_result` it sees only what came before, and the action only beside a vector.
    """

    def __init__(
        self,
        spec: EnvSpec,
        architecture: Architecture,
        device: Any = "cpu",
        seed: int = 0,
        debug: bool = False,
        layout: type[Layout] = Layout,
    ) -> None:
        self.architecture, self.n_members = architecture, architecture.n_preds
        self._layout, self._torso = layout, layout.TORSOS[architecture.reward_torso]
        self._frames = min(spec.stack, self._torso.frames or spec.stack)
        super().__init__(spec, device, seed, debug)

    def _build(self) -> None:
        self.inputs = self._make_inputs()
        features, noise, each = self._features(self.inputs), self.architecture.dead_zone, []
        for member in range(self.n_members):
            rewards, direct, _ = self._predictor(member, features)
            # Where rewards are rare, a faint error at every step is all that a policy would follow.
            each.append(rewards - tf.clip_by_value(direct, -noise, noise) if noise else rewards)
        self.raw_rewards = tf.stack(each, 1)

    def arrange(self, steps: Transitions) -> Arrays:
        """What the predictors read of `[runs, steps]` transitions, with those leading axes."""
        observations, actions, results, terminated = steps
        sees_result = self.architecture.sees_result
        arrays = {"terminated": terminated} if self.architecture.knows_endings else {}
        if "image" in observations:
            images = (results if sees_result else observations)["image"]
            arrays["image"] = images[:, :, -self._frames :]
        if "vector" in observations:
            arrays["vector"] = observations["vector"]
            if sees_result:
                arrays["next_vector"] = results["vector"][:, :, -1]
        if self.action.width and (sees_result or "vector" in observations):
            arrays["actions"] = actions
        return arrays

    def _make_inputs(self) -> dict[str, Any]:
        nothing = self.spec.empty_frames(1, 1, self.spec.stack)
        actions = np.zeros((1, 1, *self.action.shape), self.action.dtype)
        steps = Transitions(nothing, actions, nothing, np.zeros((1, 1), bool))
        return {
            name: tf.placeholder(array.dtype, [None, *array.shape[2:]], name)
            for name, array in self.arrange(steps).items()
        }

    def _features(self, inputs: dict[str, Any]) -> tuple[Any, ...]:
        """The image and the vector that the members start from, the vectors before all the steps
        followed by those after them, and which steps terminate. Any may be None."""
        image, ends, parts = None, None, []
        if "image" in inputs:
            image = torsos.prepare(
                self, self._torso, inputs["image"], self.architecture.center_frames
            )
            if not self._torso.convolutions:
                image = self._layout.PATCHES.changed(inputs["image"], image)
        if "vector" in inputs:
            parts.append(layers.flatten(inputs["vector"]))
        if "actions" in inputs:
            picks, numbers = layers.split_actions(self.action, inputs["actions"])
            parts += picks
            if self.action.reals:
                # Environments clip bounded numbers, so the excess cannot matter to the reward.
                parts.append(
                    numbers if self.action.unbounded else tf.clip_by_value(numbers, -1.0, 1.0)
                )
        if "next_vector" in inputs:
            # A step changes little, so the change itself is what can be learned from.
            parts.append(inputs["next_vector"] - inputs["vector"][:, -1])
            ends = tf.concat([inputs["vector"][:, -1], inputs["next_vector"]], 0)
        return image, tf.concat(parts, 1) if parts else None, ends, inputs.get("terminated")

    def _predictor(
        self,
        member: int,
        features: tuple[Any, ...],
        training_steps: Any = None,
        dropout: float = 0.0,
    ) -> Prediction:
        """It is in training if it is told how many steps the clips of its batch have."""
        scope, settings, layout = f"pred_{member}/", self.architecture, self._layout
        image, vector, ends, terminated = features
        is_training, last = training_steps is not None, f"c{len(self._torso.convolutions)}"
        updates: list[Callable[[], Any]] = []

        def drop(x: Any) -> Any:
            return layers.dropout(x, dropout, training_steps) if dropout else x

        def finish(name: str, x: Any) -> Any:
            if settings.batchnorm:
                x, update = layers.batch_norm(self, f"{name}_batchnorm", x, is_training)
                updates.append(update)
            x = tf.nn.leaky_relu(x, self._torso.leak)
            return x if name.endswith(last) else drop(x)

        parts, units, leak, events = [], layout.UNITS, layout.LEAK, None
        if isinstance(image, patches.Patches):
            events = layout.PATCHES.worth(self, scope, image)
        elif image is not None:
            parts.append(
                layers.flatten(torsos.convolve(self, self._torso, scope, image, finish)[-1])
            )
            units, leak = self._torso.units, self._torso.leak
        if self.spec.vector_size:
            x, update = layers.standardise(self, f"{scope}input", vector)
            updates.append(update)
            parts.append(
                drop(
                    tf.nn.leaky_relu(layers.dense(self, f"{scope}d0", x, layout.UNITS), layout.LEAK)
                )
            )
        elif vector is not None and events is None:
            parts.append(vector)
        if parts:
            x = layers.dense(self, f"{scope}d1", tf.concat(parts, 1), units)
            x = tf.nn.leaky_relu(x, leak)
            direct = layers.dense(self, f"{scope}d2", x, 1, layers.orthogonal(0.1))[:, 0]
            direct = direct if events is None else direct + events
        else:
            x, direct = tf.zeros_like(events)[:, None], events
        rewards = direct = tf.tanh(direct) if settings.reward_tanh else direct
        if terminated is not None:
            ending = layers.dense(self, f"{scope}ending", x, 1, layers.orthogonal(0.01))[:, 0]
            rewards += layout.GOING_ON_GAIN * self.variable(f"{scope}going_on", [], 0.0)
            rewards += layout.ENDING_GAIN * tf.cast(terminated, tf.float32) * ending
        if ends is not None and settings.progress_gain:
            rewards += settings.progress_gain * self._progress(f"{scope}place", ends)
        return Prediction(rewards, direct, updates)

    def _progress(self, scope: str, ends: Any) -> Any:
        """The part of a stored network that pays for being in a good place, and for getting to one."""
        layout = self._layout
        x, _ = layers.standardise(self, f"{scope}/input", ends)
        x = tf.nn.leaky_relu(layers.dense(self, f"{scope}/d1", x, layout.UNITS), layout.LEAK)
        before, after = tf.split(layers.dense(self, f"{scope}/d2", x, 2), 2)
        return layout.PLACE_GAIN * after[:, 0] + after[:, 1] - before[:, 1]

    def rewards(self, steps: Transitions) -> np.ndarray:
        count, arrays = steps.terminated.size, self.arrange(steps)
        rows = {name: array.reshape(count, *array.shape[2:]) for name, array in arrays.items()}
        return self._predict(rows).T.reshape(self.n_members, *steps.shape)

    def _predict(self, rows: Arrays) -> np.ndarray:
        count, found = len(next(iter(rows.values()))), []
        pixels = PIXELS_AT_ONCE[self.device.kind]
        most = rounded(pixels // rows["image"][0].size) if "image" in rows else ROWS_AT_ONCE
        for at in range(0, count, most):
            size = min(most, count - at)
            is_padded = "image" in rows and size != rounded(size)
            some = at + np.arange(rounded(size)) % size if is_padded else np.s_[at : at + size]
            (each,) = self.run_rows([self.raw_rewards], self.inputs, specs.select(rows, some))
            found.append(each[:size])
        rewards = np.concatenate(found)
        if not np.isfinite(rewards).all():
            raise RunError(
                "A predicted reward is NaN or infinite. Lower --reward_predictor_learning_rate."
            )
        return rewards

    def rows_of(self, clip: Clip) -> Arrays:
        """What the predictors read of a clip, `[steps, ...]`."""
        return specs.select(self.arrange(clip.trajectory.transitions()), 0)

    def clip_rewards(self, clips: Sequence[Clip]) -> np.ndarray:
        groups = (clips[at : at + 32] for at in range(0, len(clips), 32))
        return np.concatenate(
            [self._predict(specs.join([*map(self.rows_of, some)])) for some in groups]
        ).T
