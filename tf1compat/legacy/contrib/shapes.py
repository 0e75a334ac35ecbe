"""Private helpers for static shapes and values, which TensorFlow has dropped."""

from typing import Any

from tensorflow.python.client import pywrap_tf_session

from tf1compat.core.backend import tf


def scalar() -> Any:
    return tf.TensorShape([])


def vector(length: Any) -> Any:
    return tf.TensorShape([length])


def matrix(rows: Any, cols: Any) -> Any:
    return tf.TensorShape([rows, cols])


def evaluate_constant(c_graph: Any, output: Any) -> Any:
    """Callers pass `graph._c_graph`, which now has to be unwrapped."""
    with c_graph.get() as unwrapped:
        return pywrap_tf_session.TF_TryEvaluateConstant_wrapper(unwrapped, output)
