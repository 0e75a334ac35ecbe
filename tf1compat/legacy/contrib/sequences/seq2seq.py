"""`tf.contrib.seq2seq`: the loss and the decoding loop."""

from __future__ import annotations

from typing import Any, NamedTuple

from tf1compat.core.backend import tf
from tf1compat.legacy.contrib.sequences.rnn import transpose_batch_time

_each = tf.nest.map_structure


def sequence_loss(
    logits: Any,
    targets: Any,
    weights: Any,
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    sum_over_timesteps: bool = False,
    sum_over_batch: bool = False,
    softmax_loss_function: Any = None,
    name: str | None = None,
) -> Any:
    """Weighted cross-entropy of logits `[batch, steps, symbols]` for targets `[batch, steps]`.

    An average divides by the weights' sum. A "sum" divides by how many weights are not zero.
    """
    averaged = [
        axis for axis, on in enumerate([average_across_batch, average_across_timesteps]) if on
    ]
    summed = [axis for axis, on in enumerate([sum_over_batch, sum_over_timesteps]) if on]
    if averaged and summed:
        raise ValueError("To use sum_over_*, set both average_across_* to False.")
    loss_of = softmax_loss_function or tf.nn.sparse_softmax_cross_entropy_with_logits
    with tf.name_scope(name, "sequence_loss"):
        logits, weights = tf.convert_to_tensor(logits), tf.convert_to_tensor(weights)
        rows = tf.reshape(logits, [-1, tf.shape(logits)[2]])
        losses = loss_of(labels=tf.reshape(targets, [-1]), logits=rows)
        losses = tf.reshape(losses, tf.shape(weights)) * weights
        axes = averaged or summed
        if not axes:
            return losses
        shares = weights if averaged else tf.cast(tf.not_equal(weights, 0), losses.dtype)
        return tf.div_no_nan(tf.reduce_sum(losses, axes), tf.reduce_sum(shares, axes))


def tile_batch(t: Any, multiplier: int, name: str | None = None) -> Any:
    with tf.name_scope(name, "tile_batch"):
        return _each(lambda part: _repeat_rows(tf.convert_to_tensor(part), multiplier), t)


def _repeat_rows(part: Any, times: int) -> Any:
    repeated = tf.gather(part, tf.range(tf.shape(part)[0] * times) // times)
    return tf.ensure_shape(repeated, tf.TensorShape([part.shape[0] * times]) + part.shape[1:])


class Decoder:
    """What `dynamic_decode` drives. A subclass has the members of `BasicDecoder`."""

    tracks_own_finished = False

    def finalize(self, outputs: Any, final_state: Any, sequence_lengths: Any) -> tuple[Any, Any]:
        return outputs, final_state


class BasicDecoderOutput(NamedTuple):
    rnn_output: Any
    sample_id: Any


class BasicDecoder(Decoder):
    def __init__(
        self, cell: Any, helper: Any, initial_state: Any, output_layer: Any = None
    ) -> None:
        self._cell, self._helper, self._initial_state = cell, helper, initial_state
        self._output_layer = output_layer

    @property
    def batch_size(self) -> Any:
        return self._helper.batch_size

    @property
    def output_size(self) -> BasicDecoderOutput:
        shape = tf.TensorShape([None]).concatenate(self._cell.output_size)
        if self._output_layer is not None:
            shape = self._output_layer.compute_output_shape(shape)
        return BasicDecoderOutput(shape[1:], self._helper.sample_ids_shape)

    @property
    def output_dtype(self) -> BasicDecoderOutput:
        dtype = tf.nest.flatten(self._initial_state)[0].dtype
        return BasicDecoderOutput(dtype, self._helper.sample_ids_dtype)

    def initialize(self, name: Any = None) -> tuple[Any, Any, Any]:
        finished, inputs = self._helper.initialize()
        return finished, inputs, self._initial_state

    def step(self, time: Any, inputs: Any, state: Any, name: Any = None) -> tuple[Any, ...]:
        outputs, state = self._cell(inputs, state)
        if self._output_layer is not None:
            outputs = self._output_layer(outputs)
        ids = self._helper.sample(time=time, outputs=outputs, state=state)
        finished, inputs, state = self._helper.next_inputs(
            time=time, outputs=outputs, state=state, sample_ids=ids
        )
        return BasicDecoderOutput(outputs, ids), state, inputs, finished


def dynamic_decode(
    decoder: Any,
    output_time_major: bool = False,
    impute_finished: bool = False,
    maximum_iterations: Any = None,
    parallel_iterations: int = 32,
    swap_memory: bool = False,
    scope: Any = None,
) -> tuple[Any, Any, Any]:
    """Step `decoder` until every sequence has finished. Returns outputs, final state and lengths."""

    def advance(time: Any, finished: Any, inputs: Any, state: Any, lengths: Any, kept: Any) -> Any:
        def hold(old: Any, new: Any) -> Any:
            return tf.where(finished, old, new) if is_batched(new) else new

        outputs, new_state, new_inputs, ended = decoder.step(time, inputs, state)
        if impute_finished:
            outputs = _each(lambda x: hold(tf.zeros_like(x), x), outputs)
            new_state = _each(hold, state, new_state)
        if not decoder.tracks_own_finished:
            ended |= finished
        new_lengths = tf.where(finished, lengths, tf.fill(tf.shape(lengths), time + 1))
        after = ended, new_inputs, new_state, new_lengths
        for old, new in zip(*map(tf.nest.flatten, [(finished, inputs, state, lengths), after])):
            if is_batched(new):
                new.set_shape(old.shape)  # A loop refuses a value that is less known than before.
        return (time + 1, *after, _each(lambda array, x: array.write(time, x), kept, outputs))

    def new_array(dtype: Any, size: Any) -> Any:
        shape = tf.TensorShape([tf.get_static_value(decoder.batch_size)]).concatenate(size)
        return tf.TensorArray(dtype, size=0, dynamic_size=True, element_shape=shape)

    with tf.variable_scope(scope, "decoder"):
        finished, inputs, state = decoder.initialize()
        kept = _each(new_array, decoder.output_dtype, decoder.output_size)
        *_, state, lengths, kept = tf.while_loop(
            lambda time, finished, *_: ~tf.reduce_all(finished),
            advance,
            (0, finished, inputs, state, tf.zeros_like(finished, tf.int32), kept),
            parallel_iterations=parallel_iterations,
            swap_memory=swap_memory,
            maximum_iterations=maximum_iterations,
        )
        outputs, state = decoder.finalize(_each(lambda array: array.stack(), kept), state, lengths)
        if not output_time_major:
            outputs = _each(transpose_batch_time, outputs)
        return outputs, state, lengths


def is_batched(part: Any) -> bool:
    """A state may also hold a step counter, or a history in a `TensorArray`."""
    return not isinstance(part, tf.TensorArray) and part.shape.ndims != 0
