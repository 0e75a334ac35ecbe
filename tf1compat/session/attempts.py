"""The attempts at one remote step: whether to try again, when, and what to say about it."""

from __future__ import annotations

import logging
import math
import re
import threading
import time
from typing import Any, Callable

import tenacity

from tf1compat.access.errors import SHARE_THE_SECRET, AccessError
from tf1compat.access.greeting import Refusal, why_unreachable
from tf1compat.access.proof import Access
from tf1compat.core.backend import tf
from tf1compat.core.faults import (
    TRANSIENT,
    Fault,
    classify,
    explain,
    explain_lost_variable,
    recoverable,
)
from tf1compat.core.internals import BaseSession
from tf1compat.session.policy import RetryPolicy

log = logging.getLogger(__name__)

GREETING_SECONDS = 10.0
_BACK_OFF = tenacity.wait_random_exponential(multiplier=0.004, max=2)
# Waiting does not cure duplicates, and after a fork they come dozens in a row.
_DUPLICATE_PAUSE = 0.05
_counting = threading.Lock()
_count = 0


def retry_count() -> int:
    """How many times the sessions of this process have tried a step again."""
    return _count


class Persistent(BaseSession):
    """What a session keeps from one `Step` to the next."""

    retry = RetryPolicy()
    retries = 0
    _peer: tuple[str, int] | None = None
    _access = Access(exposed=True)  # of a target that was typed by hand, without the launcher
    _in_touch = False
    _name = ""  # of the master, in messages
    _after_a_write = "use ExactlyOnce, or RetryPolicy(writes='retry')."

    def _count_retry(self) -> None:
        self.retries += 1


class Step:
    """The attempts at one step. `failure` is the error of a first attempt already made."""

    def __init__(
        self,
        session: Persistent,
        call: Callable[[], Any],
        find_write: Callable[[], Any],
        failure: Any,
        callers_timeout: bool,
    ) -> None:
        self.session, self.policy = session, session.retry
        self.call, self.find_write = call, find_write
        self.failure, self.callers_timeout = failure, callers_timeout
        self.started = time.monotonic()
        self.attempts = 0
        self.sent = False
        self.write: Any = None

    @property
    def seconds_left(self) -> float:
        return self.started + self.policy.seconds - time.monotonic()

    def run(self) -> Any:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(self._may_retry),
            stop=lambda _: self.attempts >= self.policy.attempts or self.seconds_left <= 0,
            wait=self._pause,
            before_sleep=self._report,
            reraise=True,
        )
        try:
            return retrying(self._attempt)
        except tf.errors.OpError as error:
            if not self.session._closed:  # Closing cancels a step, which is no fault.
                explain(error, self._outcome(), self.session._name)
                explain_lost_variable(error)
                if recoverable(error) is not error:
                    raise recoverable(error) from None
            raise

    def _attempt(self) -> Any:
        self.attempts += 1
        if self.attempts == 1 and self.failure is not None:
            self.sent = True
            raise self.failure
        if not self.session._in_touch:
            self._greet()
        self.sent = True
        return self.call()

    def _greet(self) -> None:
        """TensorFlow would wait out the whole timeout, and then not say who was missing."""
        peer = self.session._peer
        seconds = min(GREETING_SECONDS, max(2, self.seconds_left))
        seconds = min(seconds, self.policy.step_timeout or seconds)
        problem = peer and why_unreachable(*peer, seconds, self.session._access)
        target = self.session._target.decode()
        if isinstance(problem, Refusal):
            raise AccessError(f"Cannot join {target} ({problem}).", SHARE_THE_SECRET)
        if problem:
            raise tf.errors.UnavailableError(None, None, f"{target}: {problem}")
        self.session._in_touch = True

    def _may_retry(self, error: BaseException) -> bool:
        fault = classify(error)
        if fault not in TRANSIENT or self.session._closed:
            return False
        if fault is Fault.TIMEOUT and self.callers_timeout:
            return False
        if fault is not Fault.DUPLICATE:
            self.session._in_touch = False
        if self.sent and self.write is None:
            self.write = self.find_write()
        return self.write is None or self.policy.writes == "retry"

    def _pause(self, state: Any) -> float:
        duplicate = classify(state.outcome.exception()) is Fault.DUPLICATE
        longest = _DUPLICATE_PAUSE if duplicate else math.inf
        return max(0, min(_BACK_OFF(state), longest, self.seconds_left))

    def _report(self, state: Any) -> None:
        global _count
        with _counting:
            _count += 1
            self.session._count_retry()
        error = state.outcome.exception()
        # Ever more rarely, but never so rarely that a wait looks like a hang.
        if self.attempts in (1, 4) or self.attempts % 10 == 0:
            log.warning(
                "Retrying a step on %s after attempt %d: %s (%s).%s",
                self.session._target.decode(),
                self.attempts,
                classify(error).value,
                _gist(error.message),
                f" {self._risk()}" if self.write is not None else "",
            )

    def _risk(self) -> str:
        return f"The step writes ({self.write.name}), and may have been applied partly or twice."

    def _outcome(self) -> str:
        if self.write is not None and self.policy.writes == "raise":
            return (
                f"The step writes ({self.write.name}) and may have been applied in whole or in "
                f"part, so it was not retried: {self.session._after_a_write}"
            )
        if self.attempts == 1:
            return ""
        return f"Gave up after {self.attempts} attempts in {time.monotonic() - self.started:.1f} s."


def _gist(message: str) -> str:
    """The line that says what happened, without the headings or the dump of the request."""
    duplicate = re.search(r"The same .*? received twice", message)
    lines = (line.strip() for line in message.splitlines())
    said = next((line for line in lines if line and not line.endswith(":")), "")
    return duplicate[0] if duplicate else said[:160].rstrip(".")
