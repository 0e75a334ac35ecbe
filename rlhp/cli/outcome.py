"""Show a command's log, and turn its outcome into a message and an exit status."""

from __future__ import annotations

import contextlib
import logging
import os
import sqlite3
import sys
import threading
import traceback
from typing import Callable, NoReturn

from rlhp.system.errors import RunError, UsageError
from rlhp.system.printing import PrintHandler

EXIT_STATUS = {"finished": 0, "failed": 1, "interrupted": 130}
BAD_USAGE = 2


def leave(status: int) -> NoReturn:
    if {"actor", "mailbox", "filmer", "teacher"} & {x.name for x in threading.enumerate()}:
        # It is stuck in native code, which can crash or block the interpreter's orderly exit.
        sys.stdout.flush()
        os._exit(status)
    sys.exit(status)


def report(command: Callable[[], int], debug: bool, keep_stdout_clear: bool = False) -> int:
    """Run a command with its log shown, and tell of any error."""
    handler = logging.StreamHandler() if keep_stdout_clear else PrintHandler()
    for name in ("rlhp", "tf1compat"):
        logger = logging.getLogger(name)
        logger.handlers, logger.propagate = [handler], False
        logger.setLevel(logging.DEBUG if debug else logging.INFO)
    try:
        return command()
    except KeyboardInterrupt:
        return EXIT_STATUS["interrupted"]
    except Exception as error:
        is_of_the_system = isinstance(error, (OSError, sqlite3.OperationalError))
        with contextlib.suppress(OSError):
            if debug or not (is_of_the_system or isinstance(error, (UsageError, RunError))):
                traceback.print_exc()
            else:
                print(f"rlhp: error: {error}{_way_out(error) * is_of_the_system}", file=sys.stderr)
        return BAD_USAGE if isinstance(error, UsageError) else EXIT_STATUS["failed"]


def _way_out(error: Exception) -> str:
    from rlhp.system.runtime import is_full_disk

    text = ". The disk may be full. Nothing is lost: free some space, and try again."
    return text * is_full_disk(error)
