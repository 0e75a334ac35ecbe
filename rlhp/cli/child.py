"""A task as the supervisor starts it: `--job J --task_index N RUN_DIR [PAGE_SOCKET]`."""

from __future__ import annotations

import os
import socket
import sys
import threading
from pathlib import Path

from rlhp import cli
from rlhp.cluster import launch
from rlhp.cluster.task import find_task
from rlhp.run import plan
from rlhp.system import runtime


def _exit_with_supervisor() -> None:
    os.read(0, 1)
    os._exit(1)  # as safe as kill -9: every label and checkpoint is whole on disk


def main(folder: str, page: str | None = None) -> None:
    threading.Thread(target=_exit_with_supervisor, daemon=True).start()
    runtime.owns_process = True
    planned, task = plan.existing_run(Path(folder), {}), find_task({})
    assert task is not None
    listener = socket.socket(fileno=int(page)) if page else None
    debug = planned.config.debug
    cli.leave(cli.report(lambda: cli.EXIT_STATUS[launch.as_task(planned, task, listener)], debug))


if __name__ == "__main__":
    main(*sys.argv[5:])
