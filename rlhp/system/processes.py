"""A child process that answers requests, and that neither hangs nor outlives its parent unnoticed."""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import faulthandler
import multiprocessing
import os
import signal
import sys
import time
import traceback
from typing import Any, Callable

import cloudpickle
import loky
import psutil
from loky.backend import get_context

from rlhp.system import threads
from rlhp.system.errors import RunError, UsageError

LAUNCH_SECONDS = 120  # for the interpreter and its imports, before any of the user's code runs
POLL_SECONDS, WIND_UP_SECONDS = 0.2, 5
_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
CORES_VARIABLE = "LOKY_MAX_CPU_COUNT"


def usable_cores() -> int:
    """As far as the affinity mask, a container's CPU limit and `CORES_VARIABLE` allow."""
    return loky.cpu_count()


def give_back_memory() -> None:
    """The gaps in the heap, which stay with the process otherwise. Not every C library can do that."""
    if hasattr(psutil, "heap_trim"):
        psutil.heap_trim()


class Hung(RunError):
    """The child was silent for too long, and has been ended."""


class Worker:
    """The child calls `setup()`, then passes each request to the function that this returned.
    If that has a `close` method, the child calls it as it ends.

    The first `receive` gives None, once `setup` is done. `what` names the child in messages, and
    `check` is called during long waits, and may raise to abandon them. A child is killed with its
    parent, unless it `winds_up`: then it has a few seconds to close.
    """

    def __init__(
        self,
        setup: Callable[[], Callable[[Any], Any]],
        what: str,
        timeout: float,
        check: Callable[[], None] = lambda: None,
        winds_up: bool = False,
    ) -> None:
        self._what, self._timeout, self._check = what, timeout, check
        # Unlike multiprocessing's, loky's spawn does not run the user's main script a second time.
        context = get_context("loky")
        self._connection, theirs = context.Pipe()
        arguments = theirs, cloudpickle.dumps(setup), what, timeout, os.getpid(), winds_up
        self._process = context.Process(target=_serve, args=arguments, daemon=True, env=_ONE_THREAD)
        self._process.start()
        theirs.close()
        self._has_started = self._is_idle = False
        # At exit, multiprocessing would send SIGTERM, which the child ignores, and wait for ever.
        atexit.register(self.close)

    def send(self, request: Any) -> None:
        self._is_idle = False
        with contextlib.suppress(ConnectionError):  # `receive` tells how it died
            self._connection.send(request)

    def receive(self) -> Any:
        if not self._has_started:
            self._has_started = self._next(LAUNCH_SECONDS)
        reply = self._next(self._timeout)
        self._is_idle = True
        if isinstance(reply, Exception):
            raise reply
        return reply

    def _next(self, timeout: float) -> Any:
        waited = 0.0  # counted, not read off the clock, so that a suspended run carries on
        try:
            while not self._connection.poll(POLL_SECONDS):
                self._check()
                waited += POLL_SECONDS
                if waited > timeout + 1:  # by then it has printed its stack
                    self.close()
                    raise Hung(f"{self._what} hangs: no answer in {timeout:g} s.")
            return self._connection.recv()
        except (EOFError, ConnectionError):
            self._process.join(2)
            code = self._process.exitcode or 0
            cause = signal.Signals(-code).name if code < 0 else f"exit status {code}"
            raise RunError(f"{self._what}'s process crashed ({cause}).") from None

    def close(self) -> None:
        atexit.unregister(self.close)
        family = []
        if self._process.exitcode is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                child = psutil.Process(self._process.pid)
                family = [child, *child.children(recursive=True)]
        self._connection.close()
        self._process.join(1 if self._is_idle else 0)
        for member in family:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
        self._process.join()


def _follow_parent(parent: int, winds_up: bool) -> None:
    if sys.platform == "linux" and not winds_up:  # this works while C code holds the GIL too
        ctypes.CDLL(None).prctl(1, signal.SIGKILL)  # PR_SET_PDEATHSIG

    def watch() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running():
                time.sleep(0.5)
        time.sleep(WIND_UP_SECONDS * winds_up)
        os._exit(1)

    threads.started("watcher", watch)


def _leave_signals_to_parent() -> None:
    """Terminals and schedulers signal every process of a job, and the parent must save first."""
    for name in ("SIGINT", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), signal.SIG_IGN)
    # SIG_IGN would pass to the processes that this one starts, and it could not terminate them.
    signal.signal(signal.SIGTERM, lambda *_: None)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))


def _serve(
    connection: Any, setup: bytes, what: str, timeout: float, parent: int, winds_up: bool
) -> None:
    _leave_signals_to_parent()
    # The user's code may start processes of its own, and in the way that is usual on this system.
    multiprocessing.current_process().daemon = False
    multiprocessing.set_start_method(None, force=True)
    faulthandler.enable()
    _follow_parent(parent, winds_up)
    with contextlib.suppress(EOFError, ConnectionError), contextlib.ExitStack() as stack:
        connection.send(True)
        faulthandler.dump_traceback_later(timeout)
        answer = _attempt(what, lambda: cloudpickle.loads(setup)())
        if hasattr(answer, "close"):
            stack.callback(answer.close)
        reply, armed = answer if isinstance(answer, Exception) else None, time.monotonic()
        while True:
            connection.send(reply)
            if not connection.poll(POLL_SECONDS):
                faulthandler.cancel_dump_traceback_later()
            request = connection.recv()
            if time.monotonic() > armed + POLL_SECONDS:  # arming is too slow to do every time
                faulthandler.dump_traceback_later(timeout + POLL_SECONDS)
                armed = time.monotonic()
            reply = _attempt(what, answer, request)


def _attempt(what: str, function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return function(*arguments)
    except (UsageError, RunError) as error:
        return error
    except Exception:
        return RunError(f"{what} raised an exception:\n{traceback.format_exc().strip()}")
