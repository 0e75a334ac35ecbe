"""A task as the supervisor starts it: `--job J --task_index N RUN_DIR [PAGE_SOCKET]`."""

from __future__ import annotations

import os
import socket
import sys
from pathlib import Path

from rlhp.cli.outcome import EXIT_STATUS, leave, report
from rlhp.cluster import launch
from rlhp.cluster.task import ACCESS_SETTINGS, find_task
from rlhp.run import plan
from rlhp.system import runtime, threads


def _exit_with_supervisor() -> None:
    os.read(0, 1)
    os._exit(1)  # as safe as kill -9: every label and checkpoint is whole on disk


def main(folder: str, page: str | None = None) -> None:
    threads.started("watcher", _exit_with_supervisor)
    runtime.owns_process = True
    planned = plan.existing_run(Path(folder), {})
    task = find_task({name: getattr(planned.config, name) for name in ACCESS_SETTINGS})
    assert task is not None
    listener = socket.socket(fileno=int(page)) if page else None
    debug = planned.config.debug
    leave(report(lambda: EXIT_STATUS[launch.as_task(planned, task, listener)], debug))


if __name__ == "__main__":
    main(*sys.argv[5:])
