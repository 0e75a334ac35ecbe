"""The command as a study starts it. When the study dies, its input ends, and it saves and stops."""

from __future__ import annotations

import os
import signal

from rlhp import cli
from rlhp.system import threads


def _stop_with_study() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    threads.started("watcher", _stop_with_study)
    cli.run()
