"""Functions that moved out of `tf.contrib`, and changed the name of their first argument."""

from __future__ import annotations

import functools
import inspect
from typing import Any, Callable

from tensorflow.python.ops import lookup_ops

from tf1compat.core.backend import tf


def _first_called(old: str, function: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(function)
    first, *others = signature.parameters.values()

    @functools.wraps(function)
    def renamed(*args: Any, **kwargs: Any) -> Any:
        if old in kwargs:
            kwargs[first.name] = kwargs.pop(old)
        return function(*args, **kwargs)

    vars(renamed)["__signature__"] = signature.replace(
        parameters=[first.replace(name=old), *others]
    )
    return renamed


index_table_from_tensor = _first_called("mapping", lookup_ops.index_table_from_tensor)
index_to_string_table_from_tensor = _first_called(
    "mapping", lookup_ops.index_to_string_table_from_tensor
)
init_from_checkpoint = _first_called("checkpoint_dir", tf.train.init_from_checkpoint)
list_variables = _first_called("checkpoint_dir", tf.train.list_variables)
load_checkpoint = _first_called("filepattern", tf.train.load_checkpoint)
load_variable = _first_called("checkpoint_dir", tf.train.load_variable)
