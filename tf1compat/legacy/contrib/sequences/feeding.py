"""The helpers of `tf.contrib.seq2seq`, which choose a decoder's next input."""

from __future__ import annotations

from typing import Any

from tf1compat.core.backend import tf
from tf1compat.legacy.contrib.sequences.rnn import transpose_batch_time

_each = tf.nest.map_structure


class Helper:
    """A subclass adds `batch_size`, `initialize` and `next_inputs`."""

    sample_ids_shape = tf.TensorShape([])
    sample_ids_dtype = tf.int32

    def sample(self, time: Any, outputs: Any, state: Any, name: Any = None) -> Any:
        return tf.argmax(outputs, -1, output_type=tf.int32)


class TrainingHelper(Helper):
    """Feeds the decoder given inputs, `[batch, steps, ...]`."""

    def __init__(
        self, inputs: Any, sequence_length: Any, time_major: bool = False, name: Any = None
    ) -> None:
        self.inputs = inputs = _each(tf.convert_to_tensor, inputs)
        self._steps = inputs if time_major else _each(transpose_batch_time, inputs)
        self.sequence_length = tf.convert_to_tensor(sequence_length)
        self.batch_size = tf.size(self.sequence_length)

    def initialize(self, name: Any = None) -> tuple[Any, Any]:
        return self._at(0)

    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any = None, name: Any = None
    ) -> tuple[Any, Any, Any]:
        return (*self._at(time + 1), state)

    def _at(self, time: Any) -> tuple[Any, Any]:
        # The input after the last step is never used, so any will do.
        inputs = _each(lambda x: tf.gather(x, tf.minimum(time, tf.shape(x)[0] - 1)), self._steps)
        return self.sequence_length <= tf.cast(time, self.sequence_length.dtype), inputs


class ScheduledEmbeddingTrainingHelper(TrainingHelper):
    """Sometimes feeds a sample instead (arXiv 1506.03099). Elsewhere the sample's id is -1."""

    def __init__(
        self,
        inputs: Any,
        sequence_length: Any,
        embedding: Any,
        sampling_probability: Any,
        time_major: bool = False,
        seed: int | None = None,
        scheduling_seed: int | None = None,
        name: Any = None,
    ) -> None:
        super().__init__(inputs, sequence_length, time_major)
        self._embed, self._probability = embedder(embedding), sampling_probability
        self._seed, self._scheduling_seed = seed, scheduling_seed

    def sample(self, time: Any, outputs: Any, state: Any, name: Any = None) -> Any:
        ids = _draw(outputs, self._seed)
        chosen = tf.random_uniform(tf.shape(ids), seed=self._scheduling_seed) < self._probability
        return tf.where(chosen, ids, -tf.ones_like(ids))

    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any = None, name: Any = None
    ) -> tuple[Any, Any, Any]:
        finished, given = self._at(time + 1)
        sampled = self._embed(tf.maximum(sample_ids, 0))
        return finished, tf.where(sample_ids < 0, given, sampled), state


class InferenceHelper(Helper):
    """Feeds the decoder what `sample_fn` makes of its outputs, until `end_fn` says so."""

    def __init__(
        self,
        sample_fn: Any,
        sample_shape: Any,
        sample_dtype: Any,
        start_inputs: Any,
        end_fn: Any,
        next_inputs_fn: Any = None,
    ) -> None:
        self._sample, self._ended, self._next = sample_fn, end_fn, next_inputs_fn or tf.identity
        self.sample_ids_shape, self.sample_ids_dtype = tf.TensorShape(sample_shape), sample_dtype
        self._start_inputs = tf.convert_to_tensor(start_inputs)
        self.batch_size = tf.shape(self._start_inputs)[0]

    def initialize(self, name: Any = None) -> tuple[Any, Any]:
        return tf.fill([self.batch_size], False), self._start_inputs

    def sample(self, time: Any, outputs: Any, state: Any, name: Any = None) -> Any:
        return self._sample(outputs)

    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any, name: Any = None
    ) -> tuple[Any, Any, Any]:
        return self._ended(sample_ids), self._next(sample_ids), state


class GreedyEmbeddingHelper(Helper):
    """Feeds the decoder its own likeliest symbol, until that is `end_token`."""

    def __init__(self, embedding: Any, start_tokens: Any, end_token: Any) -> None:
        self._embed = embedder(embedding)
        self._start, self._end = tf.convert_to_tensor(start_tokens, tf.int32), end_token
        self.batch_size = tf.size(self._start)

    def initialize(self, name: Any = None) -> tuple[Any, Any]:
        return tf.zeros_like(self._start, tf.bool), self._embed(self._start)

    def next_inputs(
        self, time: Any, outputs: Any, state: Any, sample_ids: Any, name: Any = None
    ) -> tuple[Any, Any, Any]:
        return tf.equal(sample_ids, self._end), self._embed(sample_ids), state


class SampleEmbeddingHelper(GreedyEmbeddingHelper):
    """Draws each symbol instead of taking the likeliest."""

    def __init__(
        self,
        embedding: Any,
        start_tokens: Any,
        end_token: Any,
        softmax_temperature: Any = None,
        seed: int | None = None,
    ) -> None:
        super().__init__(embedding, start_tokens, end_token)
        self._temperature = 1.0 if softmax_temperature is None else softmax_temperature
        self._seed = seed

    def sample(self, time: Any, outputs: Any, state: Any, name: Any = None) -> Any:
        return _draw(outputs / self._temperature, self._seed)


def embedder(embedding: Any) -> Any:
    """An embedding is given as a table or as a function of ids."""
    return embedding if callable(embedding) else lambda ids: tf.nn.embedding_lookup(embedding, ids)


def _draw(logits: Any, seed: int | None) -> Any:
    return tf.random.categorical(logits, 1, tf.int32, seed)[:, 0]
