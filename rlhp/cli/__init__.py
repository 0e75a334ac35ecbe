"""The `rlhp` command: run a mode, and turn its outcome into a message and an exit status."""

from __future__ import annotations

import signal
import sys
from typing import NoReturn, Sequence

from rlhp.cli.outcome import EXIT_STATUS, leave, report


def run() -> NoReturn:
    from rlhp.system import runtime

    runtime.owns_process = True
    status = main()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # all is saved, and only the exit is left
    leave(status)


def main(argv: Sequence[str] | None = None) -> int:
    try:
        from rlhp.cli import flags, modes

        given = flags.parse(sys.argv[1:] if argv is None else argv)
    except KeyboardInterrupt:
        return EXIT_STATUS["interrupted"]
    return report(lambda: modes.run(**given), given.get("debug", False), given.get("json", False))
