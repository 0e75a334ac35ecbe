"""The parts of TensorFlow's session module that it does not export."""

from __future__ import annotations

import contextlib
import sys
from typing import Any, Iterator

from tf1compat.core.backend import tf

BaseSession: Any = next(kind for kind in tf.Session.__mro__ if kind.__name__ == "BaseSession")
_runtime = sys.modules[BaseSession.__module__].tf_session


@contextlib.contextmanager
def new_buffer(content: bytes = b"") -> Iterator[Any]:
    buffer = _runtime.TF_NewBufferFromString(content) if content else _runtime.TF_NewBuffer()
    try:
        yield buffer
    finally:
        _runtime.TF_DeleteBuffer(buffer)


def read_buffer(message_class: Any, buffer: Any) -> Any:
    """Parse one of the runtime's buffers; None gives an empty message."""
    return message_class.FromString(b"" if buffer is None else _runtime.TF_GetBuffer(buffer))


def fed_tensors(feeds: Any) -> list[Any]:
    """The tensors of the feeds that `_do_run` gets. TensorFlow 2 wraps them in references."""
    return [key.deref() if hasattr(key, "deref") else key for key in feeds]


def feed_key(tensor: Any) -> Any:
    return tensor.ref() if hasattr(tensor, "ref") else tensor


def add_operation(graph: Any, node: Any, inputs: list[Any], after: list[Any]) -> Any:
    """Add `node` as it is: even to a finalized graph, and clear of the scopes that are open."""
    make = getattr(tf.Operation, "from_node_def", tf.Operation)
    finalized, graph._finalized = graph._finalized, False
    try:
        with graph._mutation_lock():
            return make(node, graph, inputs, control_inputs=after)
    finally:
        graph._finalized = graph._finalized or finalized
