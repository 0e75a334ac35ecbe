"""Work in a thread that the process can walk away from, even if it is stuck in native code."""

from __future__ import annotations

import threading
from concurrent.futures import Future
from typing import Any, Callable


def started(name: str, function: Callable[..., Any], *arguments: Any) -> threading.Thread:
    thread = threading.Thread(target=function, args=arguments, name=name, daemon=True)
    thread.start()
    return thread


def outcome_of(name: str, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
    future: Future[Any] = Future()

    def work() -> None:
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)

    started(name, work)
    return future
