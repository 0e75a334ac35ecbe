"""The variant of Adam that translation models take from `tf.contrib.opt`."""

from __future__ import annotations

from typing import Any

from tf1compat.core.backend import tf


class LazyAdamOptimizer(tf.train.AdamOptimizer):  # type: ignore[name-defined]
    """Of an embedding, it updates the weights and moments of only the rows that a step uses."""

    def _apply_sparse(self, grad: Any, var: Any) -> Any:
        return self._resource_apply_sparse(grad.values, var, grad.indices)

    def _resource_apply_sparse(self, grad: Any, var: Any, indices: Any) -> Any:
        given = (self._lr_t, self._beta1_t, self._beta2_t, self._epsilon_t)
        rate, beta1, beta2, epsilon, power1, power2 = (
            tf.cast(value, var.dtype.base_dtype)
            for value in (*given, *self._get_beta_accumulators())
        )
        moments, updates = [], []
        for name, beta, sample in (("m", beta1, grad), ("v", beta2, tf.square(grad))):
            slot = self.get_slot(var, name)
            moments.append(beta * tf.gather(slot, indices) + (1 - beta) * sample)
            updates.append(tf.scatter_update(slot, indices, moments[-1], self._use_locking))
        rate *= tf.sqrt(1 - power2) / (1 - power1)
        step = rate * moments[0] / (tf.sqrt(moments[1]) + epsilon)
        return tf.group(tf.scatter_sub(var, indices, step, self._use_locking), *updates)
