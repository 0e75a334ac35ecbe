"""Let the tasks of `SyncReplicasOptimizer` show each other when they can do no more for a round.

A slow step and one that waits for ever look the same from outside. So the step itself marks, in a
table beside the token queue, when it has handed in its gradients and when it has got its token.
The table is in no collection, and so in no checkpoint.
"""

from __future__ import annotations

import contextlib
import functools
import secrets
import threading
from types import SimpleNamespace
from typing import Any, Iterator, NamedTuple

from tf1compat.core.backend import tf
from tf1compat.core.faults import RECOVERABLE
from tf1compat.launcher import graphs

GATE = "tf1compat_gate"
_BOARD_TIMEOUT_MS = 10_000
_LAST_ROUND_SECONDS = 2.0


class Counters:
    """Whole numbers under names, shared by all the tasks. A name that was never set has 0."""

    def __init__(self, device: str) -> None:
        spec = tf.DeviceSpec.from_string(device)
        self.job = spec.job
        self._device = spec.replace(device_type="CPU", device_index=0).to_string()
        with self._scope([]):
            self._table = tf.raw_ops.MutableHashTableV2(
                key_dtype=tf.string, value_dtype=tf.int64, shared_name="tf1compat/rounds"
            )
            self._names = tf.placeholder(tf.string, [None])
            self._values = tf.placeholder(tf.int64, [None])
            self._read = tf.raw_ops.LookupTableFindV2(
                table_handle=self._table, keys=self._names, default_value=tf.constant(0, tf.int64)
            )
        self._write = self.mark(self._names, self._values, after=[])

    @contextlib.contextmanager
    def _scope(self, after: list[Any]) -> Iterator[None]:
        # Clear of the program's scopes: its device setter would count the table as a variable.
        with tf.device(None), tf.device(self._device), tf.name_scope("tf1compat_rounds/"):  # noqa: SIM117
            with tf.control_dependencies(None), tf.control_dependencies(after):
                yield

    def mark(self, names: Any, values: Any, after: list[Any]) -> Any:
        """An operation that sets `names` once the operations in `after` are done."""
        with self._scope(after):
            values = tf.convert_to_tensor(values, tf.int64)
            return tf.raw_ops.LookupTableInsertV2(
                table_handle=self._table, keys=names, values=values
            )

    def read(self, session: Any, names: list[str]) -> dict[str, int]:
        return dict(zip(names, _run(session, self._read, {self._names: names})))

    def write(self, session: Any, name: str, value: int) -> None:
        _run(session, self._write, {self._names: [name], self._values: [value]})


def _run(session: Any, fetch: Any, feed: Any) -> Any:
    return tf.Session.run(session, fetch, feed, tf.RunOptions(timeout_in_ms=_BOARD_TIMEOUT_MS))


class Gate(NamedTuple):
    """Where a step waits. The counters hold 1 under `name` for as long as it does.

    `replicas` is how many workers there should be, and 0 at the gate of the chief's aggregation.
    """

    counters: Counters
    name: str
    replicas: int


def note_abort(session: Any) -> None:
    """A fault of the network has ended a step of `session`, which a new one may now replace."""
    session._launch_recovering = True
    session.graph.tf1compat_aborts = getattr(session.graph, "tf1compat_aborts", 0) + 1


def blame_an_abort(session: Any) -> bool:
    """Whether a round that cannot complete deserves a new session.

    What is left of each aborted step may take a gradient or a token with it, once.
    """
    if not getattr(session.graph, "tf1compat_aborts", 0):
        return False
    session.graph.tf1compat_aborts -= 1
    session._launch_recovering = True
    return True


def patch() -> None:
    real = tf.train.SyncReplicasOptimizer.apply_gradients

    @functools.wraps(real)
    def apply_gradients(self: Any, *args: Any, **kwargs: Any) -> Any:
        train = real(self, *args, **kwargs)
        counters, runner = Counters(self._global_step.device), self._chief_queue_runner
        (aggregate,) = runner.enqueue_ops
        takes = [op for op in graphs.reached([aggregate]) if op.type.endswith("TakeGradient")]
        _add_gate(counters, [train.op.inputs[1].op], train.op, self._total_num_replicas)
        _add_gate(counters, takes, aggregate, 0)
        runner._run = functools.partial(_aggregate_until_stopped, runner._run)
        runner._close_on_stop = functools.partial(_close_unless_recovering, runner._close_on_stop)
        return train

    tf.train.SyncReplicasOptimizer.apply_gradients = apply_gradients


def _add_gate(counters: Counters, waits: list[Any], last: Any, replicas: int) -> None:
    gate = Gate(counters, secrets.token_hex(8), replicas)
    # The first mark undoes what an aborted step may have left.
    begun = counters.mark([gate.name], [0], after=[])
    waiting = counters.mark(
        [gate.name], [1], [begun, *(c for op in waits for c in op.control_inputs)]
    )
    through = counters.mark([gate.name], [0], [waiting, *waits])
    last._add_control_input(through)
    setattr(through, GATE, gate)


def _aggregate_until_stopped(run: Any, session: Any, aggregate: Any, coord: Any = None) -> None:
    """The round after the last never comes, and a chief that ends would wait two minutes for it."""
    if coord is None:
        run(session, aggregate)
        return

    def report(error: Exception) -> None:
        # The step is cancelled when its session closes, and that is no error to report.
        if not coord.should_stop():
            coord.request_stop(error)
            if isinstance(error, RECOVERABLE):
                session.close()  # The chief's own step waits for a token that will never come.

    deaf_once_stopped = SimpleNamespace(should_stop=coord.should_stop, request_stop=report)
    thread = threading.Thread(target=run, args=(session, aggregate, deaf_once_stopped), daemon=True)
    thread.start()
    while thread.is_alive() and not coord.wait_for_stop(1):
        pass
    thread.join(_LAST_ROUND_SECONDS)


def _close_unless_recovering(close: Any, session: Any, cancel: Any, coord: Any) -> None:
    """On TensorFlow 2 this closes the queue of tokens for good, so no new session could go on."""
    coord.wait_for_stop()
    if not getattr(session, "_launch_recovering", False):
        close(session, cancel, coord)
