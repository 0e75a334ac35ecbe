"""`tf.contrib.crf`: a linear-chain conditional random field (Lafferty et al. 2001).

Scores are `[batch, steps, tags]`, tags `[batch, steps]`, and transitions `[from tag, to tag]`.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from tf1compat.core.backend import tf


def crf_unary_score(tag_indices: Any, sequence_lengths: Any, inputs: Any) -> Any:
    return _sum_within(tf.gather(inputs, tag_indices, axis=2, batch_dims=2), sequence_lengths)


def crf_binary_score(tag_indices: Any, sequence_lengths: Any, transition_params: Any) -> Any:
    moves = tf.stack([tag_indices[:, :-1], tag_indices[:, 1:]], -1)
    return _sum_within(tf.gather_nd(transition_params, moves), sequence_lengths - 1)


def crf_sequence_score(
    inputs: Any, tag_indices: Any, sequence_lengths: Any, transition_params: Any
) -> Any:
    unary = crf_unary_score(tag_indices, sequence_lengths, inputs)
    return unary + crf_binary_score(tag_indices, sequence_lengths, transition_params)


def crf_multitag_sequence_score(
    inputs: Any, tag_bitmap: Any, sequence_lengths: Any, transition_params: Any
) -> Any:
    """The log of the summed weight of every sequence of tags that `tag_bitmap` allows."""
    allowed = tf.where_v2(tag_bitmap, inputs, -np.inf)
    return crf_log_norm(allowed, sequence_lengths, transition_params)


def crf_log_norm(inputs: Any, sequence_lengths: Any, transition_params: Any) -> Any:
    last = _forward(inputs, sequence_lengths, transition_params, tf.reduce_logsumexp)[-1]
    return tf.reduce_logsumexp(last, 1) * tf.cast(sequence_lengths > 0, last.dtype)


def crf_log_likelihood(
    inputs: Any, tag_indices: Any, sequence_lengths: Any, transition_params: Any = None
) -> tuple[Any, Any]:
    """Return each sequence's log-likelihood, and the transitions, which are made if not given."""
    if transition_params is None:
        transition_params = tf.get_variable("transitions", [inputs.shape[2], inputs.shape[2]])
    score = crf_sequence_score(inputs, tag_indices, sequence_lengths, transition_params)
    return score - crf_log_norm(inputs, sequence_lengths, transition_params), transition_params


def crf_decode(potentials: Any, transition_params: Any, sequence_length: Any) -> tuple[Any, Any]:
    """Return the best tags, which are 0 past a sequence's end, and their score."""
    best = _forward(potentials, sequence_length, transition_params, tf.reduce_max)
    lengths = tf.cast(sequence_length, tf.int32)

    def step_back(following: Any, here: Any) -> Any:
        step, scores = here
        onward = tf.gather(tf.transpose(transition_params), following)
        scores += onward * tf.cast(step + 1 < lengths, onward.dtype)[:, None]
        return tf.where_v2(step < lengths, tf.argmax(scores, 1, output_type=tf.int32), 0)

    steps = tf.range(tf.shape(best)[0])
    tags = tf.scan(step_back, (steps, best), tf.zeros_like(lengths), reverse=True)
    return tf.transpose(tags), tf.reduce_max(best[-1], 1)


def viterbi_decode(score: Any, transition_params: Any) -> tuple[list[int], Any]:
    """`crf_decode` in numpy, for the `[steps, tags]` scores of one sequence."""
    best = [score[0]]
    for row in score[1:]:
        best.append(row + np.max(best[-1][:, None] + transition_params, 0))
    tags = [int(np.argmax(best[-1]))]
    for row in best[-2::-1]:
        tags.append(int(np.argmax(row + transition_params[:, tags[-1]])))
    return tags[::-1], np.max(best[-1])


def _forward(inputs: Any, lengths: Any, transitions: Any, combine: Any) -> Any:
    """`[steps, batch, tags]`: the score of ending on each tag. It stands still past the end."""
    by_step, lengths = tf.transpose(inputs, [1, 0, 2]), tf.cast(lengths, tf.int32)

    def advance(before: Any, here: Any) -> Any:
        step, scores = here
        after = scores + combine(before[:, :, None] + transitions, 1)
        return tf.where_v2(((step > 0) & (step < lengths))[:, None], after, before)

    return tf.scan(advance, (tf.range(tf.shape(by_step)[0]), by_step), by_step[0])


def _sum_within(values: Any, lengths: Any) -> Any:
    return tf.reduce_sum(values * tf.sequence_mask(lengths, tf.shape(values)[1], values.dtype), 1)
