"""Retries and deadlines for every kind of TensorFlow session."""

from __future__ import annotations

import contextlib
import functools
import logging
import math
import sys
import threading
import time
import weakref
from collections import Counter
from typing import Any, Callable

from tf1compat.access import routes
from tf1compat.access.errors import OPT_OUT, AccessError
from tf1compat.access.proof import Access, adopted
from tf1compat.core import network
from tf1compat.core.backend import tf
from tf1compat.core.faults import Fault, classify, drop_request_dump, explain
from tf1compat.core.internals import BaseSession, fed_tensors, new_buffer, read_buffer
from tf1compat.core.runtime import is_tf1
from tf1compat.session.attempts import Persistent, Step
from tf1compat.session.effects import first_write

log = logging.getLogger(__name__)

CLOSE_SECONDS = 3.0
_latest = threading.local()  # `metadata` of the thread's latest remote step that asked for it


class Retrying(Persistent):
    """Sits between TensorFlow's session classes and their base, where every step passes."""

    _remote = False
    _closing: threading.Thread | None = None

    def __init__(self, target: Any = "", graph: Any = None, config: Any = None) -> None:
        name = target.decode() if isinstance(target, bytes) else target
        self._remote = isinstance(name, str) and name.startswith("grpc://")
        self._peer = network.split_address(name[len("grpc://") :]) if self._remote else None
        self._callers_timeout = False
        self._started: set[tuple[int, ...]] = set()
        self._failed_starts: Counter[tuple[int, ...]] = Counter()
        if self._remote and (config is None or isinstance(config, tf.ConfigProto)):
            config = self._with_deadline(config)
        if self._remote:
            self._name = self._name or name
            self._access = getattr(target, "access", None) or adopted() or self._access
            target = routed_target(name, config, self._access)
        super().__init__(target, graph, config)
        if self._remote:
            self._target = name.encode()  # for messages, and for the program
            # Set here and not overridden, so that local steps do not pay for the extra call.
            self._call_tf_sessionrun = functools.partial(_call_runtime, weakref.proxy(self))

    def _with_deadline(self, config: Any) -> Any:
        result = tf.ConfigProto()
        if config is not None:
            result.CopyFrom(config)
        self._callers_timeout = result.operation_timeout_in_ms > 0
        if self.retry.step_timeout is not None:
            # The short cut to a server in this process ignores timeouts; its socket does not.
            result.rpc_options.use_rpc_for_inprocess_master = True
            if not self._callers_timeout:
                result.operation_timeout_in_ms = math.ceil(1000 * self.retry.step_timeout)
        return result

    def run(
        self, fetches: Any, feed_dict: Any = None, options: Any = None, run_metadata: Any = None
    ) -> Any:
        if run_metadata is None or not self._remote:
            return BaseSession.run(self, fetches, feed_dict, options, run_metadata)
        _latest.metadata = tf.RunMetadata()
        result = super().run(fetches, feed_dict, options, run_metadata)
        run_metadata.CopyFrom(_latest.metadata)
        return result

    def _metadata_in(self, buffer: Any) -> Any:
        """The metadata of the step that `_do_run` has just run with `buffer`."""
        return _latest.metadata if self._remote else read_buffer(tf.RunMetadata, buffer)

    def make_callable(
        self, fetches: Any, feed_list: Any = None, accept_options: bool = False
    ) -> Callable[..., Any]:
        if feed_list is not None:
            return super().make_callable(fetches, feed_list, accept_options)
        # Without feeds, TensorFlow's callable goes straight to the runtime, past `_do_run`.
        return lambda options=None, run_metadata=None: self.run(
            fetches, None, options, run_metadata
        )

    def list_devices(self) -> Any:
        return self._persist(super().list_devices) if self._remote else super().list_devices()

    def _do_run(
        self, handle: Any, targets: Any, fetches: Any, feeds: Any, options: Any, metadata: Any
    ) -> Any:
        # Part of a partial run cannot be repeated, and a local step has no network to fail it.
        if self._remote and handle is None:
            return self._run_remotely(targets, fetches, feeds, options, metadata)
        try:
            return BaseSession._do_run(self, handle, targets, fetches, feeds, options, metadata)
        except tf.errors.OpError as error:
            explain(error)
            raise

    def _run_remotely(
        self, targets: Any, fetches: Any, feeds: Any, options: Any, metadata: Any
    ) -> Any:
        run = self._send

        def attempt() -> Any:
            if metadata is None:
                return run(targets, fetches, feeds, options, None)
            # The runtime fills a buffer only once, and a failed attempt uses that up.
            with new_buffer() as fresh:
                result = run(targets, fetches, feeds, options, fresh)
                _latest.metadata = read_buffer(tf.RunMetadata, fresh)
            return result

        started, failure = time.monotonic(), None
        if self._in_touch:
            try:
                return attempt()
            except tf.errors.OpError as error:
                failure = error
        return self._persist(
            attempt,
            lambda: first_write([*targets, *fetches], fed_tensors(feeds)),
            failure,
            started,
            callers_timeout=read_buffer(tf.RunOptions, options).timeout_in_ms > 0,
        )

    def _send(self, targets: Any, fetches: Any, feeds: Any, options: Any, metadata: Any) -> Any:
        """One attempt at a remote step."""
        step = (*map(id, targets), *map(id, fetches))
        failures = self._failed_starts.get(step)
        if failures:
            # A master that could not hand a new step to a task remembers the error, and gives it
            # to every later attempt. To name a target once more makes it another step.
            targets = [*targets, *[targets[0] if targets else fetches[0].op] * failures]
        try:
            values = BaseSession._do_run(self, None, targets, fetches, feeds, options, metadata)
        except tf.errors.OpError as error:
            if step not in self._started and classify(error) is Fault.PEER_LOST:
                self._failed_starts[step] += 1
            raise
        self._started.add(step)
        return values

    def _persist(
        self,
        call: Callable[[], Any],
        find_write: Callable[[], Any] = lambda: None,
        failure: Any = None,
        started: float | None = None,
        callers_timeout: bool = False,
    ) -> Any:
        step = Step(self, call, find_write, failure, callers_timeout or self._callers_timeout)
        # A duplicate shows that the peers are alive: the step was at work until then, not waiting.
        if started is not None and not (failure and classify(failure) is Fault.DUPLICATE):
            step.started = started
        return step.run()

    def close(self) -> None:
        if not self._remote:
            super().close()
        elif self._closing is None and not self._closed and not sys.is_finalizing():
            # Closing waits for every task, dead ones too, and nothing depends on their answers.
            self._closing = threading.Thread(target=self._close_remote, daemon=True)
            self._closing.start()
            self._closing.join(min(CLOSE_SECONDS, self.retry.step_timeout or CLOSE_SECONDS))
            if self._closing.is_alive():
                log.warning("%s did not confirm the end of a session.", self._target.decode())

    def _close_remote(self) -> None:
        with contextlib.suppress(tf.errors.OpError):
            super().close()

    def __del__(self) -> None:
        try:  # Not contextlib.suppress: as the interpreter exits, modules may be empty already.
            self.close()
            # The runtime's session must outlive a call that is still closing it.
            closing = self._closing
            if not closing or closing is threading.current_thread() or not closing.is_alive():
                super().__del__()
        except Exception:
            pass


def routed_target(target: str, config: Any, access: Access) -> str:
    """The target that leads to `target` through a relay, where the two ends have to be checked."""
    config = config if isinstance(config, tf.ConfigProto) else tf.ConfigProto()
    address = target[len("grpc://") :]
    tasks = [task for job in config.cluster_def.job for task in job.tasks.values()]
    access.require([address, *tasks])
    if tasks and access.secret:
        # The addresses travel to the other tasks, which would dial them past their relays.
        cause = "A cluster with a secret cannot be described by a session's cluster_def."
        raise AccessError(cause, f"Give the cluster to each tf.train.Server instead. {OPT_OUT}")
    # TensorFlow knows a server of this process by its target, and calls it with no socket.
    short_cut = target in routes.own_targets and not config.rpc_options.use_rpc_for_inprocess_master
    if not short_cut:
        address = routes.routes_to([address], access, is_tf1())[address]
    network.bypass_http_proxy([address, *tasks], is_tf1())
    return f"grpc://{address}"


def _call_runtime(session: Any, *step: Any) -> Any:
    try:
        return BaseSession._call_tf_sessionrun(session, *step)
    except tf.errors.OpError as error:
        drop_request_dump(error)
        raise
