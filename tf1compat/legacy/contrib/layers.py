"""What tf-slim left out of `tf.contrib.layers`."""

from __future__ import annotations

from typing import Any

import tf_slim

from tf1compat.core.backend import tf


def embed_sequence(
    ids: Any,
    vocab_size: int | None = None,
    embed_dim: int | None = None,
    unique: bool = False,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    scope: Any = None,
    reuse: Any = None,
) -> Any:
    """Map ids `[batch, steps]` to `[batch, steps, embed_dim]`. `unique` never changed the result."""
    sized = vocab_size and embed_dim
    if not (sized or reuse):
        raise ValueError("embed_sequence needs vocab_size and embed_dim, unless it reuses them.")
    with tf.variable_scope(scope, "EmbedSequence", [ids], reuse=reuse):
        table = tf_slim.model_variable(
            "embeddings",
            shape=[vocab_size, embed_dim] if sized else None,
            initializer=initializer,
            regularizer=regularizer,
            trainable=trainable,
        )
        return tf.nn.embedding_lookup(table, ids)
