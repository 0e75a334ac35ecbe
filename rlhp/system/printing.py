"""Lines for the terminal."""

from __future__ import annotations

import contextlib
import logging
import sys


class PrintHandler(logging.Handler):
    """Looks `sys.stdout` up for each record, so that lines appear above the live display."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        say(prefix + self.format(record))


def say(line: str) -> None:
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    with contextlib.suppress(OSError):  # a closed pipe or terminal must not end the training
        print(line.encode(encoding, "backslashreplace").decode(encoding), flush=True)
