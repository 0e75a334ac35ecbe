"""One switch that ends every role of a process, after a signal or a failure anywhere."""

from __future__ import annotations

import contextlib
import os
import signal
import threading
import time
from typing import Any, Iterator

from rlhp.system.errors import Interrupted


class Stop:
    def __init__(self) -> None:
        self.requested = False
        self.failure: BaseException | None = None
        self._signalled = 0.0

    def request(self) -> None:
        self.requested = True

    def fail(self, error: BaseException) -> None:
        """Only the first failure is kept: later ones are usually its consequences."""
        self.failure = self.failure or error
        self.requested = True

    def check(self) -> None:
        """Every loop and wait calls this often."""
        if self.requested:
            raise Interrupted

    @contextlib.contextmanager
    def catching(self) -> Iterator[None]:
        """Around a role's work: a stop ends it quietly, and a failure stops the other roles."""
        try:
            with contextlib.suppress(Interrupted):
                yield
        except Exception as error:
            self.fail(error)

    @contextlib.contextmanager
    def on_signals(self) -> Iterator[None]:
        """Turn Ctrl-C, SIGTERM and a closed terminal into a request to save and stop."""
        numbers = [signal.SIGINT, signal.SIGTERM]
        hang_up = getattr(signal, "SIGHUP", None)
        if hang_up and signal.getsignal(hang_up) != signal.SIG_IGN:  # respect nohup
            numbers.append(hang_up)
        if threading.current_thread() is not threading.main_thread():
            numbers = []
        before = {number: signal.signal(number, self._on_signal) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

    def _on_signal(self, number: int, frame: Any) -> None:
        # A second Ctrl-C means now; the pause tells it from one signal that came by two routes.
        if number == signal.SIGINT and self._signalled and time.monotonic() > self._signalled + 1:
            os._exit(130)
        self._signalled = self._signalled or time.monotonic()
        self.request()
