"""`tf.contrib.memory_stats`: the memory of the GPU in scope, in bytes, and 0 without one."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from tf1compat.core.backend import tf


def BytesInUse() -> Any:
    return _reading(lambda gpu: tf.config.experimental.get_memory_info(gpu)["current"])


def MaxBytesInUse() -> Any:
    return _reading(lambda gpu: tf.config.experimental.get_memory_info(gpu)["peak"])


def BytesLimit() -> Any:
    from tensorflow.python.client.device_lib import list_local_devices

    return _reading(
        lambda gpu: sum(d.memory_limit for d in list_local_devices() if d.name.endswith(gpu))
    )


def _reading(read: Callable[[str], int]) -> Any:
    scope = tf.DeviceSpec.from_string(tf.constant(0).device)
    index = scope.device_index or 0
    with tf.device("/cpu:0"):
        if index >= len(tf.config.get_visible_devices("GPU")):
            return tf.constant(0, tf.int64)
        return tf.reshape(tf.py_func(lambda: np.int64(read(f"GPU:{index}")), [], tf.int64), [])
