"""The attention of `tf.contrib.seq2seq`, with its variable names. None of it is monotonic."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from tf1compat.core.backend import tf

_Cell: Any = tf.nn.rnn_cell.RNNCell


class AttentionMechanism:
    """Called with a query `[batch, any]`, it gives alignments `[batch, steps]` and its state."""


class _Mechanism(AttentionMechanism):
    """Weighs the steps of a memory, `[batch, steps, any]`, by the scores of a subclass."""

    def __init__(
        self,
        units: int,
        memory: Any,
        lengths: Any,
        probability_fn: Any,
        score_mask_value: Any,
        dtype: Any,
        custom_key_value_fn: Any,
    ) -> None:
        self.values = memory = tf.convert_to_tensor(memory)
        self.dtype = dtype or memory.dtype
        self.batch_size = memory.shape.as_list()[0] or tf.shape(memory)[0]
        self.alignments_size = memory.shape.as_list()[1] or tf.shape(memory)[1]
        self.state_size = self.alignments_size
        self._probabilities = probability_fn or tf.nn.softmax
        self._masked_score = -math.inf if score_mask_value is None else score_mask_value
        self._mask = None if lengths is None else tf.sequence_mask(lengths, self.alignments_size)
        if self._mask is not None:
            self.values = memory * tf.cast(self._mask, memory.dtype)[..., None]
        self.memory_layer = _projection(units, "memory_layer", self.dtype)
        self.keys = self.memory_layer(self.values)
        if custom_key_value_fn is not None:
            self.keys, self.values = custom_key_value_fn(self.keys, self.values)

    def initial_alignments(self, batch_size: Any, dtype: Any) -> Any:
        return tf.zeros([batch_size, self.alignments_size], dtype)

    initial_state = initial_alignments

    def _align(self, scores: Any) -> tuple[Any, Any]:
        if self._mask is not None:
            scores = tf.where_v2(self._mask, scores, tf.cast(self._masked_score, scores.dtype))
        alignments = self._probabilities(scores)
        return alignments, alignments


class LuongAttention(_Mechanism):
    """Multiplicative attention (arXiv 1508.04025)."""

    def __init__(
        self,
        num_units: int,
        memory: Any,
        memory_sequence_length: Any = None,
        scale: bool = False,
        probability_fn: Any = None,
        score_mask_value: Any = None,
        dtype: Any = None,
        custom_key_value_fn: Any = None,
        name: Any = "LuongAttention",
    ) -> None:
        options = probability_fn, score_mask_value, dtype, custom_key_value_fn
        super().__init__(num_units, memory, memory_sequence_length, *options)
        self._scale = scale

    def __call__(self, query: Any, state: Any) -> tuple[Any, Any]:
        with tf.variable_scope(None, "luong_attention"):
            scores = tf.linalg.matvec(self.keys, query)
            if self._scale:
                scores *= tf.get_variable("attention_g", [], self.dtype, tf.ones_initializer())
        return self._align(scores)


class BahdanauAttention(_Mechanism):
    """Additive attention (arXiv 1409.0473), or its weight-normalised form (1602.07868)."""

    def __init__(
        self,
        num_units: int,
        memory: Any,
        memory_sequence_length: Any = None,
        normalize: bool = False,
        probability_fn: Any = None,
        score_mask_value: Any = None,
        dtype: Any = None,
        custom_key_value_fn: Any = None,
        name: Any = "BahdanauAttention",
    ) -> None:
        options = probability_fn, score_mask_value, dtype, custom_key_value_fn
        super().__init__(num_units, memory, memory_sequence_length, *options)
        self.query_layer = _projection(num_units, "query_layer", self.dtype)
        self._units, self._normalize = num_units, normalize

    def __call__(self, query: Any, state: Any) -> tuple[Any, Any]:
        with tf.variable_scope(None, "bahdanau_attention", dtype=self.dtype):
            joined = self.keys + self.query_layer(query)[:, None]
            weights = tf.get_variable("attention_v", [self._units])
            if self._normalize:
                start = tf.constant_initializer(self._units**-0.5)
                length = tf.get_variable("attention_g", [], initializer=start)
                weights = length * tf.nn.l2_normalize(weights)
                joined += tf.get_variable(
                    "attention_b", [self._units], None, tf.zeros_initializer()
                )
        return self._align(tf.reduce_sum(weights * tf.tanh(joined), 2))


class AttentionWrapperState(NamedTuple):
    cell_state: Any
    attention: Any
    time: Any
    alignments: Any
    alignment_history: Any
    attention_state: Any

    def clone(self, **changes: Any) -> AttentionWrapperState:
        return self._replace(**changes)


class AttentionWrapper(_Cell):
    """Feeds `cell` what it last attended to. Given a list of mechanisms, its state holds tuples."""

    def __init__(
        self,
        cell: Any,
        attention_mechanism: Any,
        attention_layer_size: Any = None,
        alignment_history: bool = False,
        cell_input_fn: Any = None,
        output_attention: bool = True,
        initial_cell_state: Any = None,
        name: str | None = None,
        attention_layer: Any = None,
        attention_fn: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(name=name, dtype=dtype)
        self._many = isinstance(attention_mechanism, (list, tuple))
        mechanisms, layers = map(_listed, (attention_mechanism, attention_layer))
        if layers and attention_layer_size is not None:
            raise ValueError("Give attention_layer or attention_layer_size, not both.")
        for size in _listed(attention_layer_size):
            layers.append(_projection(size, "attention_layer", mechanisms[0].values.dtype))
        if len(layers) not in (0, len(mechanisms)):
            raise ValueError(f"There are {len(mechanisms)} mechanisms but {len(layers)} layers.")
        self._cell, self._mechanisms = cell, mechanisms
        self._attention_layers = layers or [None] * len(mechanisms)
        self._join = cell_input_fn or (lambda *parts: tf.concat(parts, -1))
        self._attend = attention_fn or _attend
        self._keep_history, self._output_attention = alignment_history, output_attention
        self._first_state = lambda: initial_cell_state  # Keras would wrap an attribute's tuples.
        self._width = 0
        for mechanism, layer in zip(mechanisms, self._attention_layers):
            width = mechanism.values.shape.as_list()[-1]
            if layer is not None:
                width = int(layer.compute_output_shape([None, cell.output_size + width])[-1])
            self._width += width

    @property
    def output_size(self) -> int:
        return self._width if self._output_attention else self._cell.output_size

    @property
    def state_size(self) -> AttentionWrapperState:
        sizes = [mechanism.alignments_size for mechanism in self._mechanisms]
        return AttentionWrapperState(
            self._cell.state_size,
            self._width,
            tf.TensorShape([]),
            self._pack(sizes),
            self._pack([size if self._keep_history else () for size in sizes]),
            self._pack([mechanism.state_size for mechanism in self._mechanisms]),
        )

    def zero_state(self, batch_size: Any, dtype: Any) -> AttentionWrapperState:
        def history(first: Any) -> Any:
            return tf.TensorArray(dtype, 0, dynamic_size=True, element_shape=first.shape)

        first = self._first_state()
        alignments = [each.initial_alignments(batch_size, dtype) for each in self._mechanisms]
        return AttentionWrapperState(
            self._cell.zero_state(batch_size, dtype) if first is None else first,
            tf.zeros([batch_size, self._width], dtype),
            tf.constant(0),
            self._pack(alignments),
            self._pack([history(each) if self._keep_history else () for each in alignments]),
            self._pack([each.initial_state(batch_size, dtype) for each in self._mechanisms]),
        )

    def call(self, inputs: Any, state: Any) -> tuple[Any, AttentionWrapperState]:
        output, cell_state = self._cell(self._join(inputs, state.attention), state.cell_state)
        each = zip(self._mechanisms, self._unpack(state.attention_state), self._attention_layers)
        parts, alignments, states = zip(
            *(self._attend(mechanism, output, last, layer) for mechanism, last, layer in each)
        )
        histories = self._unpack(state.alignment_history)
        if self._keep_history:
            histories = [kept.write(state.time, new) for kept, new in zip(histories, alignments)]
        attention = tf.concat(list(parts), 1)
        per_mechanism = map(self._pack, (alignments, histories, states))
        state = AttentionWrapperState(cell_state, attention, state.time + 1, *per_mechanism)
        return attention if self._output_attention else output, state

    def _pack(self, parts: Any) -> Any:
        return tuple(parts) if self._many else parts[0]

    def _unpack(self, packed: Any) -> Any:
        return packed if self._many else [packed]


def _attend(mechanism: Any, query: Any, state: Any, layer: Any) -> tuple[Any, Any, Any]:
    alignments, state = mechanism(query, state=state)
    context = tf.linalg.matvec(mechanism.values, alignments, transpose_a=True)
    return context if layer is None else layer(tf.concat([query, context], 1)), alignments, state


def _projection(units: int, name: str, dtype: Any) -> Any:
    return tf.layers.Dense(units, use_bias=False, name=name, dtype=dtype)


def _listed(given: Any) -> list[Any]:
    return [] if given is None else list(given) if isinstance(given, (list, tuple)) else [given]
