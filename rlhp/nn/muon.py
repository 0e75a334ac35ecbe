"""Muon (Jordan et al. 2024): momentum whose update has all its singular values near one, so that a
layer learns rare features as quickly as common ones."""

from __future__ import annotations

import math
from typing import Any

from rlhp.core.parts import Part
from rlhp.nn.model import zeros
from rlhp.system.deferred import tf


class Muon(Part):
    MOMENTUM = 0.9
    # An idle unit's momentum, and its decaying weights, would sink to denormal numbers, which are very slow on a CPU.
    FADED = 1e-12
    # Rounding errors grow through the iterations on one Gram matrix. With the short numbers that recent
    # GPUs multiply in (TF32), five in a row diverge, so the Gram matrix is worked out again after two.
    ITERATIONS = 2, 3
    COEFFICIENTS = 3.4445, -4.7750, 2.0315
    ADAM_SIZE = (
        0.2  # the root mean square of a typical step of Adam, over its rate (Liu et al. 2025)
    )
    # Columns. Beyond that a card's time goes to arithmetic, and padding would add to it.
    MOST_PADDED = 512

    @classmethod
    def orthogonalised(cls, matrix: Any) -> Any:
        """Of `[..., rows, columns]`, by Newton-Schulz iteration. It runs on the small Gram matrix, so the
        matrix itself is seldom multiplied."""
        rows, columns = matrix.shape.as_list()[-2:]
        if rows < columns:
            return tf.linalg.matrix_transpose(
                cls.orthogonalised(tf.linalg.matrix_transpose(matrix))
            )
        (a, b, c), eye, size = cls.COEFFICIENTS, tf.eye(columns), None
        for count in cls.ITERATIONS:
            gram = tf.matmul(matrix, matrix, transpose_a=True)
            size = tf.norm(gram, axis=(-2, -1), keepdims=True) + 1e-20 if size is None else 1.0
            gram, factor = gram / size, None
            for left in reversed(range(count)):
                step = a * eye + b * gram + c * tf.matmul(gram, gram)
                factor = step if factor is None else tf.matmul(factor, step)
                gram = tf.matmul(step, tf.matmul(gram, step)) if left else gram
            matrix = tf.matmul(matrix, factor * tf.rsqrt(size))
        return matrix

    @classmethod
    def orthogonalised_together(cls, matrices: list[Any]) -> list[Any]:
        """Each as by `orthogonalised`, in one batch. A card takes longer to start a small product than to
        work it out, and the zeros that pad the matrices to one shape stay zeros."""
        shapes = [matrix.shape.as_list() for matrix in matrices]
        rows, columns = max(map(max, shapes)), max(map(min, shapes))
        if columns > cls.MOST_PADDED:
            return [*map(cls.orthogonalised, matrices)]
        padded = []
        for matrix, shape in zip(matrices, shapes):
            upright = tf.transpose(matrix) if shape[0] < shape[1] else matrix
            padded.append(tf.pad(upright, [[0, rows - max(shape)], [0, columns - min(shape)]]))
        results = []
        for result, shape in zip(tf.unstack(cls.orthogonalised(tf.stack(padded))), shapes):
            upright = result[: max(shape), : min(shape)]
            results.append(tf.transpose(upright) if shape[0] < shape[1] else upright)
        return results

    @classmethod
    def descend(
        cls,
        gradients: list[Any],
        kernels: list[Any],
        rate: Any,
        decay: float = 0.0,
        on_card: bool = False,
    ) -> Any:
        """One step for dense or convolution kernels, whose last axis is their outputs. Each also shrinks by
        the share `rate * decay`."""

        def unless_faded(x: Any, judged: Any) -> Any:
            return x if on_card else x * tf.cast(tf.abs(judged) > cls.FADED, tf.float32)

        writes, matrices = [], []
        for gradient, kernel in zip(gradients, kernels):
            shape = kernel.shape.as_list()
            kept = zeros(f"{kernel.op.name}/Muon", shape, trainable=False)
            momentum = cls.MOMENTUM * kept + gradient
            momentum = unless_faded(momentum, momentum)
            writes.append(kept.assign(momentum, read_value=False))
            matrices.append(tf.reshape(gradient + cls.MOMENTUM * momentum, [-1, shape[-1]]))
        directions = (
            cls.orthogonalised_together(matrices) if on_card else map(cls.orthogonalised, matrices)
        )
        for direction, kernel in zip(directions, kernels):
            size = cls.ADAM_SIZE * math.sqrt(max(direction.shape.as_list()))
            step = tf.reshape(direction, kernel.shape)
            if decay:
                step += unless_faded(decay / size * kernel, kernel)
            move = tf.raw_ops.ResourceApplyGradientDescent
            writes.append(move(var=kernel.handle, alpha=rate * size, delta=step))
        return tf.group(*writes)

    @classmethod
    def descend_all(
        cls,
        gradients: list[Any],
        weights: list[Any],
        rate: Any,
        other: Any,
        heads: tuple[str, ...],
        decay: float = 0.0,
    ) -> Any:
        """Biases, and the layers whose names start as `heads`, are left to the `other` optimiser."""
        own, kernels, others = [], [], []
        for gradient, weight in zip(gradients, weights):
            if len(weight.shape) > 1 and not weight.op.name.startswith(heads):
                own.append(gradient)
                kernels.append(weight)
            else:
                others.append((gradient, weight))
        on_card = tf.DeviceSpec.from_string(weights[0].device).device_type == "GPU"
        return tf.group(
            cls.descend(own, kernels, rate, decay, on_card), other.apply_gradients(others)
        )
