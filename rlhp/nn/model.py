"""A graph pinned to a device, its session, and its variables as plain arrays."""

from __future__ import annotations

import weakref
from typing import Any, Sequence

import numpy as np

import tf1compat
from rlhp.core.bundle import Arrays
from rlhp.core.specs import DTYPES, EnvSpec
from rlhp.system.deferred import tf
from rlhp.system.errors import UsageError
from rlhp.system.processes import usable_cores

LEAST_THREADS = 2  # of a pool: one for acting, and one for an update beside it


def zeros(name: str, shape: list[int], trainable: bool) -> Any:
    with tf.control_dependencies(None):
        return tf.get_variable(
            name, shape, initializer=tf.zeros_initializer(), trainable=trainable, use_resource=True
        )


def rounded(rows: int) -> int:
    """Up to one of few sizes. For each that it meets, oneDNN keeps a plan of about 0.4 MB, and cuDNN
    searches for the best one."""
    step = 1 << max(0, rows.bit_length() - 3)
    return max(1, -(-rows // step) * step)


class Model:
    """Subclasses make their operations in `_build`.

    Initial values are drawn with numpy, so that a seed means the same on every TensorFlow.
    """

    def __init__(self, spec: EnvSpec, device: Any, seed: int, debug: bool = False) -> None:
        self._debug = debug
        self.spec, self.device = spec, tf1compat.Device.parse(device)
        self.action = spec.action
        self.rng = np.random.default_rng(seed)
        self.graph = tf1compat.pinned_graph(self.device)
        self.graph.seed = seed
        self._weights: dict[str, Any] = {}
        self._initial: Arrays = {}
        self._callables: dict[tuple[int, ...], Any] = {}
        # At exit too, while TensorFlow can still free them.
        weakref.finalize(self, self._callables.clear)
        with self.graph.as_default():
            self._build()
            self._start()

    def _build(self) -> None:
        raise NotImplementedError

    def variable(self, name: str, shape: list[int], initial: Any, trainable: bool = True) -> Any:
        """Get or make a weight. `initial` is a number, or a function of a generator and a shape."""
        if name not in self._weights:
            self._weights[name] = zeros(name, shape, trainable)
            value = initial(self.rng, shape) if callable(initial) else np.full(shape, initial)
            self._initial[name] = value.astype(np.float32)
        return self._weights[name]

    def checked(self, name: str, x: Any) -> Any:
        """When debugging, make the first layer that gives NaN or infinity raise, with its name."""
        return tf.debugging.check_numerics(x, f"layer {name}") if self._debug else x

    def observation_inputs(self) -> dict[str, Any]:
        """Placeholders for `[batch, stack, ...]`."""
        return {
            part: tf.placeholder(DTYPES[part], [None, self.spec.stack, *shape], part)
            for part, shape in self.spec.shapes.items()
            if part != "paid"
        }

    def action_input(self) -> Any:
        return tf.placeholder(self.action.dtype, [None, *self.action.shape], "actions")

    @staticmethod
    def feed(inputs: dict[str, Any], arrays: Arrays) -> dict[Any, np.ndarray]:
        return {placeholder: arrays[name] for name, placeholder in inputs.items()}

    def run_often(self, fetches: Sequence[Any], feed: dict[Any, Any]) -> list[Any]:
        """As `session.run` for a flat list, without the work that it repeats in Python at every call,
        which is a third of a small network's update."""
        key = (*map(id, fetches), *map(id, feed))
        if key not in self._callables:
            options = self._config().DESCRIPTOR.file.message_types_by_name["CallableOptions"]
            options = options._concrete_class(feed=[x.name for x in feed])
            for x in fetches:
                (options.target if isinstance(x, tf.Operation) else options.fetch).append(x.name)
            types = [x.dtype.as_numpy_dtype for x in feed]
            self._callables[key] = self.session._make_callable_from_options(options), types
        function, types = self._callables[key]
        return function(*map(np.asarray, feed.values(), types))

    def run_rows(self, fetches: list[Any], inputs: dict[str, Any], arrays: Arrays) -> list[Any]:
        """Run something that gives a row for each row of its inputs."""
        rows = len(arrays[next(iter(inputs))])
        if not self._is_small():
            padded = max(2, rounded(rows))  # oneDNN takes 50 times longer over one row than two
            if padded != rows:
                arrays = {name: arrays[name][np.arange(padded) % rows] for name in inputs}
        return [array[:rows] for array in self.run_often(fetches, self.feed(inputs, arrays))]

    def run_in_pieces(
        self, fetch: Any, placeholder: Any, rows: np.ndarray, most: int
    ) -> np.ndarray:
        pieces = np.split(rows, range(most, len(rows), most))
        return np.vstack([self.run_often([fetch], {placeholder: x})[0] for x in pieces])

    def _start(self) -> None:
        self._variables = {variable.op.name: variable for variable in tf.global_variables()}
        initialise = [tf.global_variables_initializer(), tf.local_variables_initializer()]
        self.graph.finalize()
        self.session = tf1compat.Session(
            graph=self.graph, config=self._config(), device=self.device
        )
        self.session.run(initialise)
        self.assign(self._initial)
        self._initial.clear()

    def _is_small(self) -> bool:
        return not self.spec.image_shape

    def _runs_inline(self) -> bool:
        return self._is_small()

    def _config(self) -> Any:
        config = tf.ConfigProto()
        # Handing small operations to other threads costs more than doing them. But only a step on one
        # device can run in its caller's thread, and what is fed always starts on cpu:0.
        if self._runs_inline() and str(self.device) == "cpu:0":
            config.inter_op_parallelism_threads = -1
        else:
            # The default pool is sized by the process's first session: one thread, if that is inline.
            threads = max(LEAST_THREADS, usable_cores())
            config.session_inter_op_thread_pool.add(global_name="rlhp", num_threads=threads)
        # Rewriting the graph for each kind of call takes longer than it saves such a small network.
        config.graph_options.rewrite_options.disable_meta_optimizer = self._is_small()
        return config

    def weights(self) -> Arrays:
        """What is needed to use the model."""
        return self._read(self._weights)

    def state(self) -> Arrays:
        """The weights and the optimiser's state: what is needed to train on."""
        return self._read(self._variables)

    def _read(self, variables: dict[str, Any]) -> Arrays:
        # Copied, because a fetched array can share memory with the variable.
        return {name: np.array(value) for name, value in self.session.run(variables).items()}

    def load(self, arrays: Arrays) -> None:
        """Set every weight, and whatever part of the optimiser's state `arrays` has."""
        for name, variable in self._weights.items():
            found = list(arrays[name].shape) if name in arrays else "nothing"
            if found != variable.shape.as_list():
                raise UsageError(
                    f"The checkpoint does not fit the network for {self.spec.describe()}: "
                    f"{name} needs shape {variable.shape.as_list()}, and it has {found}."
                )
        self.assign(arrays)

    def assign(self, arrays: Arrays) -> None:
        loads = {v.initializer: arrays[k] for k, v in self._variables.items() if k in arrays}
        # Copied, because a variable can take over the memory of what it is fed.
        self.session.run(list(loads), {op.inputs[1]: np.array(x) for op, x in loads.items()})

    def close(self) -> None:
        self.session.close()
