"""The command as a study starts it. When the study dies, its input ends, and it saves and stops."""

from __future__ import annotations

import os
import signal
import threading

from rlhp import cli


def _stop_with_study() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threading.Thread(target=_stop_with_study, daemon=True).start()
    cli.run()
