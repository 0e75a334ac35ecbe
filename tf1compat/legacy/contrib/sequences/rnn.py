"""The cells and functions of `tf.contrib.rnn` that `tf.nn` never had, with their variable names."""

from __future__ import annotations

from typing import Any, Callable

from tf1compat.core.backend import tf

_cells = tf.nn.rnn_cell
_Cell: Any = _cells.RNNCell


def linear(inputs: list[Any], size: int, bias: bool = True) -> Any:
    """Project the concatenated inputs, each `[batch, any]`, with variables of the current scope."""
    joined = tf.concat(inputs, 1)
    kernel = tf.get_variable("kernel", [joined.shape.as_list()[1], size], joined.dtype)
    result = tf.matmul(joined, kernel)
    if bias:
        result += tf.get_variable("bias", [size], joined.dtype, tf.zeros_initializer())
    return result


def transpose_batch_time(x: Any) -> Any:
    return tf.transpose(x, [1, 0, *range(2, x.shape.ndims)])


class _Wrapper(_Cell):
    def __init__(self, cell: Any, reuse: Any) -> None:
        super().__init__(_reuse=reuse)
        self._cell = cell

    @property
    def state_size(self) -> Any:
        return self._cell.state_size

    @property
    def output_size(self) -> Any:
        return self._cell.output_size

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        return self._cell.zero_state(batch_size, dtype)


class OutputProjectionWrapper(_Wrapper):
    def __init__(
        self, cell: Any, output_size: int, activation: Any = None, reuse: Any = None
    ) -> None:
        super().__init__(cell, reuse)
        self._size, self._activation = output_size, activation or tf.identity

    @property
    def output_size(self) -> int:
        return self._size

    def call(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        output, state = self._cell(inputs, state)
        return self._activation(linear([output], self._size)), state


class InputProjectionWrapper(_Wrapper):
    def __init__(
        self,
        cell: Any,
        num_proj: int,
        activation: Any = None,
        input_size: Any = None,
        reuse: Any = None,
    ) -> None:
        super().__init__(cell, reuse)
        self._size, self._activation = num_proj, activation or tf.identity

    def call(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        return self._cell(self._activation(linear([inputs], self._size)), state)


class EmbeddingWrapper(_Wrapper):
    def __init__(
        self,
        cell: Any,
        embedding_classes: int,
        embedding_size: int,
        initializer: Any = None,
        reuse: Any = None,
    ) -> None:
        super().__init__(cell, reuse)
        self._shape, self._initializer = [embedding_classes, embedding_size], initializer

    def call(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        unit_variance = tf.random_uniform_initializer(-(3**0.5), 3**0.5)
        initializer = self._initializer or tf.get_variable_scope().initializer or unit_variance
        dtype = tf.nest.flatten(state)[0].dtype
        table = tf.get_variable("embedding", self._shape, dtype, initializer)
        return self._cell(tf.nn.embedding_lookup(table, tf.reshape(inputs, [-1])), state)


class LSTMBlockCell(_cells.LSTMCell):  # type: ignore[name-defined]
    """Computes what the fused kernel did, with ordinary operations."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        cell_clip: float | None = None,
        use_peephole: bool = False,
        dtype: Any = None,
        reuse: Any = None,
        name: str = "lstm_cell",
    ) -> None:
        clip = cell_clip if cell_clip and cell_clip > 0 else None
        super().__init__(
            num_units,
            use_peephole,
            clip,
            forget_bias=forget_bias,
            reuse=reuse,
            name=name,
            dtype=dtype,
        )


class GRUBlockCell(_Cell):
    """Computes what the fused kernel did, with ordinary operations."""

    def __init__(
        self,
        num_units: Any = None,
        cell_size: Any = None,
        reuse: Any = None,
        name: str = "gru_cell",
    ) -> None:
        super().__init__(_reuse=reuse, name=name)
        self._units = cell_size if num_units is None else num_units

    state_size = output_size = property(lambda self: self._units)

    def call(self, inputs: Any, state: Any) -> Any:
        def dense(name: str, held: Any, size: int, bias: float) -> Any:
            both = tf.concat([inputs, held], 1)
            weights = tf.get_variable(f"w_{name}", [both.shape[1], size], both.dtype)
            start = tf.constant_initializer(bias)
            return both @ weights + tf.get_variable(f"b_{name}", [size], both.dtype, start)

        reset, keep = tf.split(tf.sigmoid(dense("ru", state, 2 * self._units, 1)), 2, 1)
        new = keep * state + (1 - keep) * tf.tanh(dense("c", reset * state, self._units, 0))
        return new, new


class LayerNormBasicLSTMCell(_Cell):
    """An LSTM with layer normalisation (arXiv 1607.06450) and recurrent dropout (1603.05118)."""

    def __init__(
        self,
        num_units: int,
        forget_bias: float = 1.0,
        input_size: Any = None,
        activation: Callable[[Any], Any] = tf.tanh,
        layer_norm: bool = True,
        norm_gain: float = 1.0,
        norm_shift: float = 0.0,
        dropout_keep_prob: Any = 1.0,
        dropout_prob_seed: int | None = None,
        reuse: Any = None,
    ) -> None:
        super().__init__(_reuse=reuse)
        self._units, self._forget_bias, self._activation = num_units, forget_bias, activation
        self._layer_norm, self._gain, self._shift = layer_norm, norm_gain, norm_shift
        self._keep, self._seed = dropout_keep_prob, dropout_prob_seed

    @property
    def state_size(self) -> Any:
        return _cells.LSTMStateTuple(self._units, self._units)

    @property
    def output_size(self) -> int:
        return self._units

    def call(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        memory, output = state
        gates = tf.split(linear([inputs, output], 4 * self._units, not self._layer_norm), 4, 1)
        names = ["input", "transform", "forget", "output"]
        write, candidate, forget, read = map(self._normalise, gates, names)
        candidate = tf.nn.dropout(self._activation(candidate), rate=1 - self._keep, seed=self._seed)
        memory = memory * tf.sigmoid(forget + self._forget_bias) + tf.sigmoid(write) * candidate
        memory = self._normalise(memory, "state")
        output = self._activation(memory) * tf.sigmoid(read)
        return output, _cells.LSTMStateTuple(memory, output)

    def _normalise(self, values: Any, name: str) -> Any:
        if not self._layer_norm:
            return values
        gain, shift = (
            tf.get_variable(
                f"{name}/{part}", [self._units], values.dtype, tf.constant_initializer(start)
            )
            for part, start in [("gamma", self._gain), ("beta", self._shift)]
        )
        mean, variance = tf.nn.moments(values, [1], keep_dims=True)
        return tf.nn.batch_normalization(values, mean, variance, shift, gain, 1e-12)


class NASCell(_Cell):
    """The cell that architecture search found in arXiv 1611.01578."""

    def __init__(
        self,
        num_units: int,
        num_proj: int | None = None,
        use_bias: bool = False,
        reuse: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(_reuse=reuse, **kwargs)
        self._units, self._projected, self._use_bias = num_units, num_proj, use_bias

    @property
    def state_size(self) -> Any:
        return _cells.LSTMStateTuple(self._units, self.output_size)

    @property
    def output_size(self) -> int:
        return self._projected or self._units

    def call(self, inputs: Any, state: Any) -> tuple[Any, Any]:
        def project(values: Any, name: str, size: int) -> Any:
            return values @ tf.get_variable(name, [values.shape[1], size], values.dtype)

        memory, output = state
        width = 8 * self._units
        past = project(output, "recurrent_kernel", width)
        now = project(inputs, "kernel", width)
        if self._use_bias:
            past += tf.get_variable("bias", [width], past.dtype, tf.zeros_initializer())
        sums, products = tf.split(now + past, 8, 1), tf.split(now * past, 8, 1)
        written = tf.tanh(tf.tanh(tf.sigmoid(sums[0]) * tf.nn.relu(sums[1])) + memory)
        memory = written * tf.tanh(tf.sigmoid(sums[2]) + tf.nn.relu(products[3]))
        read = tf.tanh(tf.tanh(sums[4]) * tf.sigmoid(sums[5]))
        read += tf.sigmoid(tf.tanh(sums[6]) + tf.sigmoid(sums[7]))
        output = tf.tanh(memory * tf.tanh(read))
        if self._projected:
            output = project(output, "projection_weights", self._projected)
        return output, _cells.LSTMStateTuple(memory, output)


def stack_bidirectional_dynamic_rnn(
    cells_fw: list[Any],
    cells_bw: list[Any],
    inputs: Any,
    initial_states_fw: Any = None,
    initial_states_bw: Any = None,
    dtype: Any = None,
    sequence_length: Any = None,
    parallel_iterations: int | None = None,
    time_major: bool = False,
    scope: Any = None,
    swap_memory: bool = False,
) -> tuple[Any, Any, Any]:
    """Each layer reads both directions of the one below. Returns outputs and both final states."""
    if not cells_fw or len(cells_fw) != len(cells_bw):
        raise ValueError("cells_fw and cells_bw must have the same number of cells, one or more.")
    states = []
    with tf.variable_scope(scope or "stack_bidirectional_rnn"):
        for layer, cells in enumerate(zip(cells_fw, cells_bw)):
            first = [s[layer] if s else None for s in (initial_states_fw, initial_states_bw)]
            with tf.variable_scope(f"cell_{layer}"):
                outputs, last = tf.nn.bidirectional_dynamic_rnn(
                    *cells,
                    inputs,
                    sequence_length,
                    *first,
                    dtype=dtype,
                    parallel_iterations=parallel_iterations,
                    swap_memory=swap_memory,
                    time_major=time_major,
                )
            inputs = tf.concat(outputs, 2)
            states.append(last)
    forward, backward = zip(*states)
    return inputs, forward, backward
