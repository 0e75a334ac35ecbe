"""What TensorFlow 1.15 took or gave, where today's has the same name and is stricter."""

from __future__ import annotations

import functools
import sys
from typing import Any, Callable

import numpy as np


def patch(v1: Any) -> None:
    v1.Dimension.__init__ = _taking_any_whole_number(v1.Dimension.__init__)
    for name in ("maximum", "minimum"):
        bound = _letting_a_bound_replace_nan(v1, getattr(v1, name))
        for module in (v1, v1.math, sys.modules["tensorflow"]):
            setattr(module, name, bound)


def _taking_any_whole_number(real: Callable[[Any, Any], None]) -> Callable[[Any, Any], None]:
    """`True` was a dimension, and so was the `4.0` that `/` gives."""

    @functools.wraps(real)
    def __init__(self: Any, value: Any) -> None:
        whole = isinstance(value, (bool, float, np.bool_, np.floating)) and value % 1 == 0
        real(self, int(value) if whole else value)

    return __init__


def _letting_a_bound_replace_nan(tf: Any, real: Callable[..., Any]) -> Callable[..., Any]:
    """`tf.maximum(1e-10, 0 / 0)` gave its first argument, and programs guard divisions with it.

    Between two tensors nothing is added, which would slow down every leaky ReLU.
    """

    @functools.wraps(real)
    def bounded(x: Any, y: Any, name: str | None = None) -> Any:
        if isinstance(x, (int, float, np.number)) and tf.is_tensor(y) and y.dtype.is_floating:
            with tf.name_scope("without_nan"):
                y = tf.where_v2(tf.is_nan(y), tf.constant(x, y.dtype.base_dtype), y)
        return real(x, y, name)

    return bounded
