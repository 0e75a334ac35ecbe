"""Muon (Jordan et al. 2024): momentum whose update has all its singular values near one, so that a
layer learns rare features as quickly as common ones."""

from __future__ import annotations

import math
from typing import Any

from rlhp.nn.model import zeros
from tf1compat import tf

MOMENTUM = 0.9
# An idle unit's momentum, and its decaying weights, would sink to denormal numbers, which are very slow on a CPU.
FADED = 1e-12
# Rounding errors grow through the iterations on one Gram matrix. With the short numbers that recent
# GPUs multiply in (TF32), five in a row diverge, so the Gram matrix is worked out again after two.
ITERATIONS = 2, 3
COEFFICIENTS = 3.4445, -4.7750, 2.0315
ADAM_SIZE = 0.2  # the root mean square of a typical step of Adam, over its rate (Liu et al. 2025)


def orthogonalised(matrix: Any) -> Any:
    """By Newton-Schulz iteration. It runs on the small Gram matrix, so the matrix itself is seldom
    multiplied."""
    rows, columns = matrix.shape.as_list()
    if rows < columns:
        return tf.transpose(orthogonalised(tf.transpose(matrix)))
    (a, b, c), eye, size = COEFFICIENTS, tf.eye(columns), None
    for count in ITERATIONS:
        gram = tf.matmul(matrix, matrix, transpose_a=True)
        size = tf.norm(gram) + 1e-20 if size is None else 1.0
        gram, factor = gram / size, None
        for left in reversed(range(count)):
            step = a * eye + b * gram + c * tf.matmul(gram, gram)
            factor = step if factor is None else tf.matmul(factor, step)
            gram = tf.matmul(step, tf.matmul(gram, step)) if left else gram
        matrix = tf.matmul(matrix, factor * tf.rsqrt(size))
    return matrix


def descend(gradient: Any, kernel: Any, rate: Any, decay: float = 0.0) -> Any:
    """One step for a dense or convolution kernel, whose last axis is its outputs. The kernel also
    shrinks by the share `rate * decay`."""
    shape = kernel.shape.as_list()
    kept = zeros(f"{kernel.op.name}/Muon", shape, trainable=False)
    momentum = MOMENTUM * kept + gradient
    momentum *= tf.cast(tf.abs(momentum) > FADED, tf.float32)
    matrix = tf.reshape(gradient + MOMENTUM * momentum, [-1, shape[-1]])
    size = ADAM_SIZE * math.sqrt(max(matrix.shape.as_list()))
    step = tf.reshape(orthogonalised(matrix), shape)
    if decay:
        step += decay / size * kernel * tf.cast(tf.abs(kernel) > FADED, tf.float32)
    return tf.group(
        kept.assign(momentum, read_value=False),
        tf.raw_ops.ResourceApplyGradientDescent(var=kernel.handle, alpha=rate * size, delta=step),
    )


def descend_all(
    gradients: list[Any],
    weights: list[Any],
    rate: Any,
    other: Any,
    heads: tuple[str, ...],
    decay: float = 0.0,
) -> Any:
    """Biases, and the layers whose names start as `heads`, are left to the `other` optimiser."""
    steps, others = [], []
    for gradient, weight in zip(gradients, weights):
        if len(weight.shape) > 1 and not weight.op.name.startswith(heads):
            steps.append(descend(gradient, weight, rate, decay))
        else:
            others.append((gradient, weight))
    return tf.group(other.apply_gradients(others), *steps)
