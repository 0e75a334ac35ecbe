"""`tf.contrib.legacy_seq2seq`. A sequence is a list of `[batch, ...]` tensors."""

from __future__ import annotations

import copy
import functools
from typing import Any

from tf1compat.core.backend import tf
from tf1compat.legacy.contrib.sequences import rnn


def rnn_decoder(
    decoder_inputs: list[Any],
    initial_state: Any,
    cell: Any,
    loop_function: Any = None,
    scope: Any = None,
) -> tuple[list[Any], Any]:
    """With `loop_function(output, step)`, each output gives the next input."""
    outputs: list[Any] = []
    state = initial_state
    with tf.variable_scope(scope or "rnn_decoder") as variables:
        for step, value in enumerate(decoder_inputs):
            if outputs and loop_function is not None:
                with tf.variable_scope("loop_function", reuse=True):
                    value = loop_function(outputs[-1], step)
            output, state = cell(value, state)
            outputs.append(output)
            variables.reuse_variables()
    return outputs, state


def basic_rnn_seq2seq(
    encoder_inputs: list[Any],
    decoder_inputs: list[Any],
    cell: Any,
    dtype: Any = tf.float32,
    scope: Any = None,
) -> tuple[list[Any], Any]:
    with tf.variable_scope(scope or "basic_rnn_seq2seq"):
        _, state = tf.nn.static_rnn(copy.deepcopy(cell), encoder_inputs, dtype=dtype)
        return rnn_decoder(decoder_inputs, state, cell)


def attention_decoder(
    decoder_inputs: list[Any],
    initial_state: Any,
    attention_states: Any,
    cell: Any,
    output_size: int | None = None,
    num_heads: int = 1,
    loop_function: Any = None,
    dtype: Any = None,
    scope: Any = None,
    initial_state_attention: bool = False,
) -> tuple[list[Any], Any]:
    """Like `rnn_decoder`, reading `attention_states` `[batch, steps, size]` (arXiv 1412.7449)."""
    size = attention_states.shape.as_list()[2]

    def read(state: Any) -> list[Any]:
        found = []
        for head, (key, weights) in enumerate(heads):
            with tf.variable_scope(f"Attention_{head}", reuse=tf.AUTO_REUSE):
                query = rnn.linear(tf.nest.flatten(state), size)[:, None]
            shares = tf.nn.softmax(tf.reduce_sum(weights * tf.tanh(key + query), 2))
            found.append(tf.reduce_sum(shares[..., None] * attention_states, 1))
        return found

    def step(value: Any, carried: Any) -> tuple[Any, Any]:
        state, found = carried
        output, state = cell(rnn.linear([value, *found], value.shape.as_list()[1]), state)
        found = read(state)
        with tf.variable_scope("AttnOutputProjection"):
            return rnn.linear([output, *found], output_size or cell.output_size), (state, found)

    with tf.variable_scope(scope or "attention_decoder", dtype=dtype) as variables:
        heads = []
        for head in range(num_heads):
            kernel = tf.get_variable(f"AttnW_{head}", [1, 1, size, size])
            key = tf.tensordot(attention_states, kernel[0, 0], 1)
            heads.append((key, tf.get_variable(f"AttnV_{head}", [size])))
        nothing = [tf.zeros_like(attention_states[:, 0])] * num_heads
        first = initial_state, read(initial_state) if initial_state_attention else nothing
        outputs, (state, _) = rnn_decoder(decoder_inputs, first, step, loop_function, variables)
    return outputs, state


def embedding_rnn_decoder(
    decoder_inputs: list[Any],
    initial_state: Any,
    cell: Any,
    num_symbols: int,
    embedding_size: int,
    output_projection: Any = None,
    feed_previous: bool = False,
    update_embedding_for_previous: bool = True,
    scope: Any = None,
) -> tuple[list[Any], Any]:
    """Decode from symbols; with `feed_previous`, from the likeliest symbol of the step before."""
    with tf.variable_scope(scope or "embedding_rnn_decoder"):
        table = tf.get_variable("embedding", [num_symbols, embedding_size])
        inputs = [tf.nn.embedding_lookup(table, symbols) for symbols in decoder_inputs]
        feed = _embed_likeliest(table, output_projection, update_embedding_for_previous)
        return rnn_decoder(inputs, initial_state, cell, feed if feed_previous else None)


def embedding_attention_decoder(
    decoder_inputs: list[Any],
    initial_state: Any,
    attention_states: Any,
    cell: Any,
    num_symbols: int,
    embedding_size: int,
    num_heads: int = 1,
    output_size: int | None = None,
    output_projection: Any = None,
    feed_previous: bool = False,
    update_embedding_for_previous: bool = True,
    dtype: Any = None,
    scope: Any = None,
    initial_state_attention: bool = False,
) -> tuple[list[Any], Any]:
    with tf.variable_scope(scope or "embedding_attention_decoder", dtype=dtype):
        table = tf.get_variable("embedding", [num_symbols, embedding_size])
        feed = _embed_likeliest(table, output_projection, update_embedding_for_previous)
        return attention_decoder(
            [tf.nn.embedding_lookup(table, symbols) for symbols in decoder_inputs],
            initial_state,
            attention_states,
            cell,
            output_size,
            num_heads,
            feed if feed_previous else None,
            initial_state_attention=initial_state_attention,
        )


def embedding_rnn_seq2seq(
    encoder_inputs: list[Any],
    decoder_inputs: list[Any],
    cell: Any,
    num_encoder_symbols: int,
    num_decoder_symbols: int,
    embedding_size: int,
    output_projection: Any = None,
    feed_previous: Any = False,
    dtype: Any = None,
    scope: Any = None,
) -> tuple[list[Any], Any]:
    """`feed_previous` is a bool, or a tensor that chooses as the graph runs."""
    with tf.variable_scope(scope or "embedding_rnn_seq2seq", dtype=dtype):
        _, state = _encode(encoder_inputs, cell, num_encoder_symbols, embedding_size)
        if output_projection is None:
            cell = rnn.OutputProjectionWrapper(cell, num_decoder_symbols)
        given = decoder_inputs, state, cell, num_decoder_symbols, embedding_size, output_projection
        return _decode(functools.partial(embedding_rnn_decoder, *given), feed_previous)


def embedding_attention_seq2seq(
    encoder_inputs: list[Any],
    decoder_inputs: list[Any],
    cell: Any,
    num_encoder_symbols: int,
    num_decoder_symbols: int,
    embedding_size: int,
    num_heads: int = 1,
    output_projection: Any = None,
    feed_previous: Any = False,
    dtype: Any = None,
    scope: Any = None,
    initial_state_attention: bool = False,
) -> tuple[list[Any], Any]:
    with tf.variable_scope(scope or "embedding_attention_seq2seq", dtype=dtype):
        outputs, state = _encode(encoder_inputs, cell, num_encoder_symbols, embedding_size)
        if output_projection is None:
            cell = rnn.OutputProjectionWrapper(cell, num_decoder_symbols)
        decoder = functools.partial(
            embedding_attention_decoder,
            *(decoder_inputs, state, tf.stack(outputs, 1), cell),
            *(num_decoder_symbols, embedding_size, num_heads),
            output_projection=output_projection,
            initial_state_attention=initial_state_attention,
        )
        return _decode(decoder, feed_previous)


def _encode(inputs: list[Any], cell: Any, symbols: int, size: int) -> tuple[list[Any], Any]:
    encoder = rnn.EmbeddingWrapper(copy.deepcopy(cell), symbols, size)
    return tf.nn.static_rnn(encoder, inputs, dtype=tf.get_variable_scope().dtype)


def _decode(decoder: Any, feed_previous: Any) -> tuple[list[Any], Any]:
    if isinstance(feed_previous, bool):
        return decoder(feed_previous=feed_previous)

    def branch(feed: bool) -> tuple[list[Any], Any]:
        with tf.variable_scope(tf.get_variable_scope(), reuse=None if feed else True):
            return decoder(feed_previous=feed, update_embedding_for_previous=False)

    return tf.cond(feed_previous, lambda: branch(True), lambda: branch(False), strict=True)


def _embed_likeliest(table: Any, projection: Any, update_table: bool) -> Any:
    def embed(output: Any, step: int) -> Any:
        logits = output if projection is None else tf.nn.xw_plus_b(output, *projection)
        value = tf.nn.embedding_lookup(table, tf.argmax(logits, 1))
        return value if update_table else tf.stop_gradient(value)

    return embed


def sequence_loss_by_example(
    logits: list[Any],
    targets: list[Any],
    weights: list[Any],
    average_across_timesteps: bool = True,
    softmax_loss_function: Any = None,
    name: str | None = None,
) -> Any:
    """Return each sequence's weighted cross-entropy, `[batch]`."""
    if not len(logits) == len(targets) == len(weights):
        raise ValueError("logits, targets and weights must be lists of the same length.")
    loss_of = softmax_loss_function or _cross_entropy
    with tf.name_scope(name, "sequence_loss_by_example"):
        steps = zip(logits, targets, weights)
        total = tf.add_n([loss_of(labels=y, logits=x) * weight for x, y, weight in steps])
        return total / (tf.add_n(weights) + 1e-12) if average_across_timesteps else total


def sequence_loss(
    logits: list[Any],
    targets: list[Any],
    weights: list[Any],
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    softmax_loss_function: Any = None,
    name: str | None = None,
) -> Any:
    with tf.name_scope(name, "sequence_loss"):
        losses = sequence_loss_by_example(
            logits, targets, weights, average_across_timesteps, softmax_loss_function
        )
        return tf.reduce_mean(losses) if average_across_batch else tf.reduce_sum(losses)


def model_with_buckets(
    encoder_inputs: list[Any],
    decoder_inputs: list[Any],
    targets: list[Any],
    weights: list[Any],
    buckets: list[tuple[int, int]],
    seq2seq: Any,
    softmax_loss_function: Any = None,
    per_example_loss: bool = False,
    name: str | None = None,
) -> tuple[list[Any], list[Any]]:
    """Build `seq2seq` for each bucket's two lengths, with shared variables: (outputs, losses)."""
    longest_in, longest_out = buckets[-1]
    if len(encoder_inputs) < longest_in or min(len(targets), len(weights)) < longest_out:
        raise ValueError(f"The sequences are shorter than the last bucket, {buckets[-1]}.")
    loss_of: Any = sequence_loss_by_example if per_example_loss else sequence_loss
    outputs: list[Any] = []
    losses = []
    with tf.name_scope(name, "model_with_buckets"):
        for read, written in buckets:
            with tf.variable_scope(tf.get_variable_scope(), reuse=bool(outputs) or None):
                outputs.append(seq2seq(encoder_inputs[:read], decoder_inputs[:written])[0])
                wanted = targets[:written], weights[:written]
                losses.append(
                    loss_of(outputs[-1], *wanted, softmax_loss_function=softmax_loss_function)
                )
    return outputs, losses


def _cross_entropy(labels: Any, logits: Any) -> Any:
    labels = tf.reshape(labels, [-1])
    return tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits)
