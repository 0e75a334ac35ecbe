"""`tf.contrib.seq2seq.BeamSearchDecoder`. Its state and outputs are `[batch, beams, ...]`."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from tf1compat.core.backend import tf
from tf1compat.legacy.contrib.sequences.feeding import embedder
from tf1compat.legacy.contrib.sequences.seq2seq import Decoder, is_batched


class BeamSearchDecoderState(NamedTuple):
    cell_state: Any
    log_probs: Any
    finished: Any
    lengths: Any
    accumulated_attention_probs: Any = ()


class BeamSearchDecoderOutput(NamedTuple):
    scores: Any
    predicted_ids: Any
    parent_ids: Any


class FinalBeamSearchDecoderOutput(NamedTuple):
    predicted_ids: Any
    beam_search_decoder_output: Any


class BeamSearchDecoder(Decoder):
    """`initial_state` comes from `tile_batch`. The length penalty is that of arXiv 1609.08144."""

    tracks_own_finished = True  # Beams change places.
    output_dtype = BeamSearchDecoderOutput(tf.float32, tf.int32, tf.int32)

    def __init__(
        self,
        cell: Any,
        embedding: Any,
        start_tokens: Any,
        end_token: Any,
        initial_state: Any,
        beam_width: int,
        output_layer: Any = None,
        length_penalty_weight: Any = 0.0,
        coverage_penalty_weight: float = 0.0,
        reorder_tensor_arrays: bool = True,
    ) -> None:
        if coverage_penalty_weight:
            raise NotImplementedError("tf1compat has no coverage penalty. Set its weight to 0.")
        parts = tf.nest.flatten(initial_state)
        if reorder_tensor_arrays and any(isinstance(part, tf.TensorArray) for part in parts):
            raise NotImplementedError(
                "tf1compat does not sort a history by beam. Set alignment_history or "
                "reorder_tensor_arrays to False."
            )
        self._cell, self._embed, self._output_layer = cell, embedder(embedding), output_layer
        self._start, self._end = tf.convert_to_tensor(start_tokens, tf.int32), end_token
        self._initial_state, self._beams = initial_state, beam_width
        self._length_weight = length_penalty_weight
        self.batch_size = tf.size(self._start)
        self.output_size = BeamSearchDecoderOutput(*[tf.TensorShape([beam_width])] * 3)

    def initialize(self, name: Any = None) -> tuple[Any, Any, Any]:
        tokens = tf.tile(self._start[:, None], [1, self._beams])
        # The beams start out equal, so only the first takes part in the first step.
        unused = tf.zeros_like(tokens) + tf.range(self._beams) > 0
        state = BeamSearchDecoderState(
            _each_batched(self._split, self._initial_state),
            tf.where_v2(unused, -math.inf, 0.0),
            unused,
            tf.zeros_like(tokens, tf.int64),
        )
        return unused, self._embed(tokens), state

    def step(self, time: Any, inputs: Any, state: Any, name: Any = None) -> tuple[Any, ...]:
        logits, cell_state = self._cell(*_each_batched(_merge, (inputs, state.cell_state)))
        logits, cell_state = _each_batched(self._split, (logits, cell_state))
        if self._output_layer is not None:
            logits = self._output_layer(logits)
        symbols = tf.shape(logits)[2]
        is_end, finished = tf.equal(tf.range(symbols), self._end), state.finished[..., None]
        only_end = tf.where_v2(is_end, 0.0, tf.float32.min)
        totals = state.log_probs[..., None]
        totals += tf.where_v2(finished, only_end, tf.nn.log_softmax(logits))
        lengths = state.lengths[..., None] + tf.cast(~(finished | is_end), tf.int64)
        scores = totals / ((5 + tf.cast(lengths, tf.float32)) / 6) ** self._length_weight

        scores, best = tf.nn.top_k(tf.reshape(scores, [self.batch_size, -1]), self._beams)
        ids, parents = best % symbols, best // symbols
        cell_state, finished, lengths = _each_batched(
            lambda part: _pick(part, parents), (cell_state, state.finished, state.lengths)
        )
        state = BeamSearchDecoderState(
            cell_state,
            _pick(tf.reshape(totals, [self.batch_size, -1]), best),
            finished | tf.equal(ids, self._end),
            lengths + tf.cast(~finished, tf.int64),
        )
        outputs = BeamSearchDecoderOutput(scores, ids, parents)
        return outputs, state, self._embed(ids), state.finished

    def finalize(self, outputs: Any, final_state: Any, sequence_lengths: Any) -> tuple[Any, Any]:
        """Follow each last beam back through its parents."""

        def back(later: Any, step: Any) -> Any:
            ids, parents = (tf.ensure_shape(_pick(part, later[1]), beams.shape) for part in step)
            return ids, parents

        beams = tf.zeros_like(outputs.parent_ids[0]) + tf.range(self._beams)
        steps = outputs.predicted_ids, outputs.parent_ids
        ids, _ = tf.scan(back, steps, (beams, beams), reverse=True, back_prop=False)
        return FinalBeamSearchDecoderOutput(ids, outputs), final_state

    def _split(self, part: Any) -> Any:
        shape = tf.concat([[self.batch_size, self._beams], tf.shape(part)[1:]], 0)
        known = tf.TensorShape([None, self._beams]) + part.shape[1:]
        return tf.ensure_shape(tf.reshape(part, shape), known)


def gather_tree(
    step_ids: Any, parent_ids: Any, max_sequence_lengths: Any, end_token: Any, name: Any = None
) -> Any:
    """Follow each last beam back through its parents. Ids and the result are `[steps, batch, beams]`."""

    def back(later: Any, step: Any) -> Any:
        ids, parents, within = step
        ids = tf.where_v2(within, _pick(ids, later[1]), end_token)
        parents = tf.where_v2(within, _pick(parents, later[1]), later[1])
        return tf.ensure_shape(ids, beams.shape), tf.ensure_shape(parents, beams.shape)

    with tf.name_scope(name, "GatherTree"):
        step_ids, parent_ids = map(tf.convert_to_tensor, (step_ids, parent_ids))
        steps, _, width = tf.unstack(tf.shape(step_ids), 3)
        beams = tf.zeros_like(parent_ids[0]) + tf.range(width)
        within = tf.transpose(tf.sequence_mask(max_sequence_lengths, steps))[..., None]
        parts = step_ids, parent_ids, within
        ids, _ = tf.scan(back, parts, (beams, beams), reverse=True, back_prop=False)
        ended = tf.cumsum(tf.cast(tf.equal(ids, end_token), tf.int32)) > 0
        return tf.where_v2(ended, end_token, ids)


def _merge(part: Any) -> Any:
    merged = tf.reshape(part, tf.concat([[-1], tf.shape(part)[2:]], 0))
    return tf.ensure_shape(merged, tf.TensorShape([None]) + part.shape[2:])


def _pick(part: Any, beams: Any) -> Any:
    return tf.gather(part, beams, batch_dims=1)


def _each_batched(change: Any, state: Any) -> Any:
    return tf.nest.map_structure(lambda part: change(part) if is_batched(part) else part, state)
