"""The constructors that `tensorflow.python.framework.tensor_shape` has dropped."""

from typing import Any

from tf1compat.core.backend import tf


def scalar() -> Any:
    return tf.TensorShape([])


def vector(length: Any) -> Any:
    return tf.TensorShape([length])


def matrix(rows: Any, cols: Any) -> Any:
    return tf.TensorShape([rows, cols])
