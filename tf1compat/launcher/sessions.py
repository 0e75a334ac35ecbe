"""What every session of a launched program does on a cluster. Local sessions are left alone."""

from __future__ import annotations

import functools
import logging
import math
import time
from typing import Any, NamedTuple

from tf1compat.cluster.readiness import wait_for_servers
from tf1compat.core.backend import tf
from tf1compat.core.faults import NETWORK, Fault, classify, explanation
from tf1compat.core.internals import new_buffer, read_buffer
from tf1compat.launcher import graphs, in_process, peers, tasks
from tf1compat.launcher.options import current_options
from tf1compat.launcher.receipts import Receipt, receipt_for
from tf1compat.launcher.waiting import rounds
from tf1compat.launcher.waiting.watch import Watch
from tf1compat.session.policy import RetryPolicy
from tf1compat.session.retry import Retrying, routed_target

log = logging.getLogger(__name__)

# The first copy of a repeated request may still be at work, so its receipts get a moment to come.
RECEIPT_PAUSES = (0, 0.02, 0.1, 0.4, 1.5)
_RECEIPT_TIMEOUT_MS = 10_000
_real_reset = tf.Session.reset
_AFTER_A_WRITE = (
    "restore the last checkpoint, as the chief of a MonitoredTrainingSession or an Estimator does. "
    "If an update that counts twice or in part does no harm, catch this error and carry on, or give "
    "the launcher --writes retry."
)


def patch() -> None:
    # The classes keep their identity, so this reaches the sessions that TensorFlow makes itself.
    for kind in (tf.Session, tf.InteractiveSession):
        kind.__bases__ = (Launched,)
    tf.Session.reset = staticmethod(_reset)
    in_process.patch()


def _reset(target: Any, containers: Any = None, config: Any = None) -> None:
    name = tf.compat.as_str(target or "")
    if name.startswith("grpc://"):
        by_socket = tf.ConfigProto(rpc_options={"use_rpc_for_inprocess_master": True})  # always
        target = routed_target(name, by_socket, current_options().access)
    _real_reset(target, containers, config)


class _Kind(NamedTuple):
    """What the operations of a step show about its waits."""

    unlimited: bool
    shared_wait: bool
    gates: list[rounds.Gate]

    @classmethod
    def of(cls, fetches: list[Any]) -> _Kind:
        ops = graphs.reached(fetches)
        gates = [getattr(op, rounds.GATE) for op in ops if hasattr(op, rounds.GATE)]
        return cls(
            graphs.waits_by_design(fetches), any(map(graphs.waits_for_other_tasks, ops)), gates
        )


class Launched(Retrying):
    """Adds readiness, device filters, step timeouts and a watch to the retries, or runs in process."""

    def __init__(self, target: Any = "", graph: Any = None, config: Any = None) -> None:
        # The prefix keeps these apart from the attributes of the program's own subclasses.
        options = self._launch_options = current_options()
        self._launch_mirror: Any = None
        self._launch_kinds: dict[tuple[int, ...], _Kind] = {}
        name = tf.compat.as_str(target) if isinstance(target, (str, bytes)) else ""
        # A `tf1compat.Session` brings its own policy, and with it its own limits.
        self._launch_limits = name.startswith("grpc://") and "retry" not in vars(self)
        self._launch_ready = False
        master = peers.masters.get(name)
        self._launch_watch = Watch(master) if master and self._launch_limits else None
        self._launch_absorbed = 0
        if self._launch_limits:
            self._name, self._after_a_write = master.name if master else name, _AFTER_A_WRITE
            self.retry = RetryPolicy(
                options.writes, seconds=options.retry_seconds, step_timeout=None
            )
        if name.startswith("grpc://") and options.in_process:
            self._launch_limits = False
            super().__init__("", graph, config)
            self._launch_mirror = in_process.mirror(self.graph, name)
            return
        if self._launch_limits and not options.no_device_filters:
            config = _filtered(config, graph or tf.get_default_graph(), master)
        super().__init__(target, graph, config)

    def list_devices(self) -> Any:
        self._wait_for_cluster()
        return super().list_devices()

    def _do_run(
        self, handle: Any, targets: Any, fetches: Any, feeds: Any, options: Any, metadata: Any
    ) -> Any:
        step = (handle, targets, fetches, feeds, options, metadata)
        run = self._run_within_limits if self._launch_mirror is None else self._launch_mirror.run
        kind = self._launch_watch and self._kind_of([*targets, *fetches])
        if not (self._launch_watch and kind):
            return run(*step)
        # Closing the session that runs a step is the only way to cancel it.
        runner = self if self._launch_mirror is None else self._launch_mirror.host.session
        with self._launch_watch.during(self, kind.gates, kind.shared_wait, runner.close):
            return run(*step)

    def _run_within_limits(
        self, handle: Any, targets: Any, fetches: Any, feeds: Any, options: Any, metadata: Any
    ) -> Any:
        self._wait_for_cluster()
        if handle is not None or not self._may_time_out([*targets, *fetches]):
            return super()._do_run(handle, targets, fetches, feeds, options, metadata)
        limited = read_buffer(tf.RunOptions, options)
        if limited.timeout_in_ms > 0:
            return super()._do_run(handle, targets, fetches, feeds, options, metadata)
        seconds = self._launch_options.step_timeout
        limited.timeout_in_ms = math.ceil(1000 * seconds)
        with new_buffer(limited.SerializeToString()) as options:
            try:
                return super()._do_run(handle, targets, fetches, feeds, options, metadata)
            except tf.errors.DeadlineExceededError as error:
                error._message += f" The launcher allows a step {seconds:g} s: see --step_timeout."
                raise

    def _run_remotely(self, *step: Any) -> Any:  # type: ignore[override]
        try:
            return super()._run_remotely(*step)
        except tf.errors.OpError as error:
            if self._launch_limits and classify(error) in NETWORK and not self._closed:
                rounds.note_abort(self)
                # MonitoredSession catches the error and starts afresh, with hardly a word.
                log.warning("A step on %s failed: %s", self._name, explanation(error))
            raise

    def _send(self, targets: Any, fetches: Any, feeds: Any, options: Any, metadata: Any) -> Any:
        # A session that is optimised for a static graph cannot be sent a receipt's operations.
        growing = self._launch_limits and not self._config.experimental.optimize_for_static_graph
        receipt = receipt_for(self.graph, targets, fetches) if growing else None
        if receipt is None:
            return super()._send(targets, fetches, feeds, options, metadata)
        with receipt.ticket() as ticket:
            step = [*targets, *receipt.writes], fetches, {**feeds, **ticket}
            try:
                return super()._send(*step, options, metadata)
            except tf.errors.OpError as error:
                fault = classify(error)
                if fault not in (Fault.DUPLICATE, Fault.PEER_LOST) or self._closed:
                    raise
                values = self._collect(receipt, ticket)
                if values is None:
                    raise
        self._launch_absorbed += 1
        if self._launch_absorbed in (1, 10) or self._launch_absorbed % 100 == 0:
            log.warning(
                "A step on %s met a fault (%s), but was complete and counts once. Such steps: %d.",
                *(self._name, fault.value, self._launch_absorbed),
            )
        return values

    def _collect(self, receipt: Receipt, ticket: dict[Any, Any]) -> list[Any] | None:
        """The results of the step with `ticket`, if every task has completed it."""
        limit = tf.RunOptions(timeout_in_ms=_RECEIPT_TIMEOUT_MS).SerializeToString()
        with new_buffer(limit) as options:
            read = functools.partial(super()._send, [], receipt.reads, ticket, options, None)
            for pause in RECEIPT_PAUSES:
                time.sleep(pause)
                try:
                    values = receipt.values(self._persist(read), ticket)
                except tf.errors.OpError as error:
                    if classify(error) is Fault.RESTARTED:
                        raise error from None
                    return None
                if values is not None:
                    return values
        return None

    def _may_time_out(self, fetches: list[Any]) -> bool:
        if not (self._launch_limits and self._launch_options.step_timeout):
            return False
        return not self._kind_of(fetches).unlimited and self._config.operation_timeout_in_ms <= 0

    def _kind_of(self, fetches: list[Any]) -> _Kind:
        step = tuple(map(id, fetches))
        if step not in self._launch_kinds:
            self._launch_kinds[step] = _Kind.of(fetches)
        return self._launch_kinds[step]

    def _wait_for_cluster(self) -> None:
        # At first use, as TensorFlow does: a ps may make a session that it never runs, and a
        # program may start the other tasks after making its own session.
        seconds = self._launch_options.ready_timeout
        if self._launch_limits and seconds and not self._launch_ready:
            needed = _needed(self._target.decode(), self._config)
            advice = " A longer --ready_timeout gives it more time."
            wait_for_servers(needed, seconds, self._access, advice)
            self._launch_ready = True

    def _make_callable_from_options(self, spec: Any) -> Any:
        """Keras runs its steps through this, which would go past `_do_run`."""
        on_cluster = self._launch_limits or self._launch_mirror is not None
        if not on_cluster or spec.tensor_connection or spec.feed_devices or spec.fetch_devices:
            return super()._make_callable_from_options(spec)
        step = [list(spec.fetch), list(spec.target)]
        return lambda *values, run_metadata=None: self.run(
            step, dict(zip(spec.feed, values)), spec.run_options, run_metadata
        )[0]


def _filtered(config: Any, graph: Any, master: peers.Master | None) -> Any:
    """Spare a session the wait for tasks that start late, or have finished, if it never uses them."""
    if master is None or not isinstance(graph, tf.Graph):
        return config
    if not isinstance(config, (tf.ConfigProto, type(None))):
        return config  # for TensorFlow to refuse
    if config is not None and (config.device_filters or config.HasField("cluster_def")):
        return config
    used = {master.task, *graphs.tasks_in_use(graph, master.cluster)}
    if used == set(master.cluster):
        return config
    result = tf.ConfigProto()
    if config is not None:
        result.CopyFrom(config)
    result.device_filters.extend(map(tasks.path_of, sorted(used)))
    return result


def _needed(target: str, config: Any) -> dict[str, str]:
    """Return the name and address of each task that a session cannot start without."""
    master = peers.masters.get(target)
    cluster = tasks.addresses_of(config.cluster_def) or (master.cluster if master else {})
    needed = {tasks.path_of(t): a for t, a in tasks.passing(config.device_filters, cluster).items()}
    # The cluster may list the master at port 0, or at 0.0.0.0. The target says where it really is.
    needed[tasks.path_of(master.task) if master else "the target"] = target[len("grpc://") :]
    return needed
