"""Layers from plain operations, which are the same on every TensorFlow."""

from __future__ import annotations

import math
from typing import Any, Callable, List

import numpy as np

from rlhp.core.specs import ActionSpec
from rlhp.nn.model import Model
from rlhp.system.deferred import tf

Initialiser = Callable[[np.random.Generator, List[int]], np.ndarray]


def orthogonal(gain: float) -> Initialiser:
    def draw(rng: np.random.Generator, shape: list[int]) -> np.ndarray:
        rows, columns = int(np.prod(shape[:-1])), shape[-1]
        q, r = np.linalg.qr(rng.standard_normal((max(rows, columns), min(rows, columns))))
        q *= np.sign(np.diag(r))
        return gain * (q if rows >= columns else q.T).reshape(shape)

    return draw


RELU_INIT = orthogonal(math.sqrt(2))


def dense(model: Model, name: str, x: Any, units: int, initial: Initialiser = RELU_INIT) -> Any:
    kernel = model.variable(f"{name}/kernel", [int(x.shape[-1]), units], initial)
    bias = model.variable(f"{name}/bias", [units], 0.0)
    return model.checked(name, tf.nn.bias_add(tf.matmul(x, kernel), bias))


def convolution(
    model: Model, name: str, x: Any, filters: int, size: int, stride: int, scale: float = 1.0
) -> Any:
    """`scale` multiplies the input; applying it to the kernel is far less work."""
    kernel = model.variable(f"{name}/kernel", [size, size, int(x.shape[-1]), filters], RELU_INIT)
    x = tf.nn.conv2d(x, kernel if scale == 1 else kernel * scale, [1, stride, stride, 1], "VALID")
    return model.checked(name, tf.nn.bias_add(x, model.variable(f"{name}/bias", [filters], 0.0)))


def flatten(x: Any) -> Any:
    return tf.reshape(x, [-1, int(np.prod(x.shape.as_list()[1:]))])


def rms_norm(x: Any) -> Any:
    """Over the last axis, with no scale of its own. It is half the work of a layer norm, which also
    takes off the mean (Zhang and Sennrich 2019)."""
    return x * tf.rsqrt(tf.reduce_mean(tf.square(x), -1, keepdims=True) + 1e-5)


def split_actions(action: ActionSpec, actions: Any) -> tuple[list[Any], Any]:
    """`[batch, options]` one-hot picks for each choice, and the `[batch, reals]` numbers."""
    columns = actions if action.shape else actions[:, None]
    picks = [
        tf.one_hot(tf.cast(columns[:, index], tf.int32), options)
        for index, options in enumerate(action.choices)
    ]
    return picks, tf.cast(columns[:, len(picks) :], tf.float32)


def dropout(x: Any, rate: float, steps: Any) -> Any:
    """For `[runs * steps, ...]`. Each step has its own mask, which all runs share: drawing one for
    every run would take a quarter of a training step on a CPU."""
    size = steps * int(np.prod(x.shape.as_list()[1:]))
    mask = tf.cast(tf.random.uniform([1, size]) >= rate, tf.float32) / (1 - rate)
    return tf.reshape(tf.reshape(x, [-1, size]) * mask, [-1, *x.shape.as_list()[1:]])


def standardise(model: Model, name: str, x: Any) -> tuple[Any, Callable[[], Any]]:
    """Scale `[batch, features]` by running moments.

    Also returns a function that builds the operation that adds this batch to the moments.
    """
    size = int(x.shape[-1])
    mean = model.variable(f"{name}/mean", [size], 0.0, trainable=False)
    variance = model.variable(f"{name}/variance", [size], 1.0, trainable=False)
    batches = model.variable(f"{name}/batches", [], 0.0, trainable=False)

    def update() -> Any:
        share = 1 / (batches.read_value() + 1)
        batch_mean, batch_variance = tf.nn.moments(x, [0])
        shift = batch_mean - mean.read_value()
        spread = (1 - share) * (variance.read_value() + share * shift**2) + share * batch_variance
        with tf.control_dependencies([spread]):
            return tf.group(
                mean.assign_add(share * shift), variance.assign(spread), batches.assign_add(1.0)
            )

    return tf.clip_by_value((x - mean) * tf.rsqrt(variance + 1e-6), -10.0, 10.0), update


def batch_norm(model: Model, name: str, x: Any, is_training: bool) -> tuple[Any, Callable[[], Any]]:
    """As `standardise`, for feature maps, with the constants of `tf.layers`."""
    size = [int(x.shape[-1])]
    gamma = model.variable(f"{name}/gamma", size, 1.0)
    beta = model.variable(f"{name}/beta", size, 0.0)
    moving = [
        model.variable(f"{name}/moving_mean", size, 0.0, trainable=False),
        model.variable(f"{name}/moving_variance", size, 1.0, trainable=False),
    ]
    if not is_training:
        return tf.nn.batch_normalization(x, *moving, beta, gamma, 1e-3), tf.no_op
    x, *moments = tf.nn.fused_batch_norm(x, gamma, beta, epsilon=1e-3)
    return x, lambda: tf.group(
        *(old.assign_add(0.01 * (new - old)) for old, new in zip(moving, moments))
    )
