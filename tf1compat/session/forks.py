"""Make `fork` safe for programs that use TensorFlow in the children.

TensorFlow draws its request ids from one generator. Children forked after the first draw (making
any graph is enough) send the same ids, and the server aborts them as "received twice".
"""

from __future__ import annotations

import functools
import logging
import os
import sys
import threading
import time
from typing import Any, Callable

from tf1compat.core.runtime import is_tf1
from tf1compat.session.id_generator import IdGenerator

log = logging.getLogger(__name__)

STUCK_SECONDS = 5.0
_WATCHER_STACK_BYTES = 256 * 1024
_SESSIONS = "tensorflow.python.client.session"


@functools.lru_cache(maxsize=None)
def protect_forks() -> None:
    """Give every child forked from now on its own request ids.

    It may be called before or after TensorFlow is imported, and does not import it. The work is
    done at the first fork that follows the import, so a program that never forks pays nothing.
    """
    if hasattr(os, "register_at_fork"):
        guard = _Guard()
        os.register_at_fork(before=guard.before, after_in_child=guard.in_child)


def renew_request_ids() -> bool:
    """See to it that no other process draws this one's request ids; return whether that is sure."""
    if not is_tf1():
        return True  # Its threads have generators of their own, and no thread survives a fork.
    try:
        _own_generator().reseed()
    except Exception as error:  # Whatever an unknown build holds, the server must start.
        log.warning(
            "tf1compat cannot reseed TensorFlow's id generator: %s. So this server caches no "
            "responses, and a repeated RecvTensor request will abort its step.",
            error,
        )
        return False
    return True


@functools.lru_cache(maxsize=None)
def _own_generator() -> IdGenerator:
    return IdGenerator.find()


class _Guard:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._searched = False
        self._generator: IdGenerator | None = None
        self._watching = False

    def before(self) -> None:
        # The search draws ids. In the child that could wait on a lock whose holder is gone.
        with self._lock:
            if self._searched or _SESSIONS not in sys.modules:
                return
            self._searched = True
            try:
                self._generator = IdGenerator.find()
            except Exception as error:  # Whatever an unknown build holds, the fork must go ahead.
                log.warning(
                    "tf1compat cannot reseed TensorFlow's id generator in forked children: %s. "
                    "Children in one cluster may then send the same request ids, and steps may "
                    'hang, or abort with "received twice". A tf1compat session retries the aborted '
                    'ones; multiprocessing.set_start_method("spawn") avoids both.',
                    error,
                )

    def in_child(self) -> None:
        self._lock = threading.Lock()
        if self._generator is not None:
            self._generator.reseed()
        sessions = sys.modules.get(_SESSIONS)
        if sessions is not None and not self._watching and _count_sessions(sessions):
            self._watching = True
            base = sessions.BaseSession
            base.__init__, base._do_call = _watched(base.__init__), _watched(base._do_call)


def _count_sessions(sessions: Any) -> int:
    # Closed ones count too: the thread pools that the first session starts outlive it.
    counter = getattr(sessions, "_python_session_create_counter", None)
    return 0 if counter is None else counter.get_cell().value()


def _watched(method: Callable[..., Any]) -> Callable[..., Any]:
    """Explain the hang when it happens. Many children never use TensorFlow, or get away with it."""

    @functools.wraps(method)
    def watched(*args: Any, **kwargs: Any) -> Any:
        done = threading.Event()
        # With a stack of the usual size, glibc gives the thread the identity of one that the fork
        # lost, and TensorFlow 1.15 aborts when it joins that one.
        usual = threading.stack_size(_WATCHER_STACK_BYTES)
        try:
            threading.Thread(target=_warn_if_stuck, args=(done,), daemon=True).start()
        finally:
            threading.stack_size(usual)
        try:
            return method(*args, **kwargs)
        finally:
            done.set()

    return watched


def _warn_if_stuck(done: threading.Event) -> None:
    while True:
        cpu_seconds = time.process_time()
        if done.wait(STUCK_SECONDS):
            return
        if time.process_time() - cpu_seconds < 0.05 * STUCK_SECONDS:
            log.warning(
                "A TensorFlow call in process %d has done no work for %g s and may never return: "
                "the process was forked after a session was made, and TensorFlow's threads do not "
                "survive a fork. Fork before the first session, or use "
                'multiprocessing.set_start_method("spawn").',
                os.getpid(),
                STUCK_SECONDS,
            )
            return
