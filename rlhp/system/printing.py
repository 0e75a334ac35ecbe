"""Lines for the terminal."""

from __future__ import annotations

import contextlib
import logging
import sys
import time
from typing import Iterable, Iterator, TypeVar

log = logging.getLogger(__name__)
Item = TypeVar("Item")
REMINDER_SECONDS = 5.0


class PrintHandler(logging.Handler):
    """Looks `sys.stdout` up for each record, so that lines appear above the live display."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        say(prefix + self.format(record))


def say(line: str) -> None:
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    with contextlib.suppress(OSError):  # a closed pipe or terminal must not end the training
        print(line.encode(encoding, "backslashreplace").decode(encoding), flush=True)


class Reminder:
    """For a long wait. It is due once in every so many seconds."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._last = seconds, time.monotonic()

    def is_due(self) -> bool:
        is_due = time.monotonic() > self._last + self._seconds
        if is_due:
            self._last = time.monotonic()
        return is_due


def counted(items: Iterable[Item], total: int, doing: str) -> Iterator[Item]:
    """The items. While they take long, a line such as "Importing episode 7 of 200." is logged."""
    reminder = Reminder(REMINDER_SECONDS)
    for number, item in enumerate(items, 1):
        if reminder.is_due():
            log.info("%s %d of %d.", doing, number, total)
        yield item
