"""`--cluster ps`: start every task on this machine, and restart any that is killed."""

from __future__ import annotations

import contextlib
import json
import logging
import signal
import socket
import subprocess
import sys
import time
from typing import Any

from rlhp.run import folder as folders
from rlhp.run.curves import Totals
from rlhp.run.plan import Plan
from rlhp.system import commands
from rlhp.system.errors import RunError
from rlhp.system.files import write_json
from rlhp.system.signals import Stop
from tf1compat import Cluster

log = logging.getLogger(__name__)
MAX_RESTARTS, WITHIN_SECONDS = 5, 600  # of one task
END_SECONDS = 15


class _Child:
    def __init__(
        self, plan: Plan, cluster: Cluster, job: str, index: int, listener: socket.socket | None
    ) -> None:
        self.name = f"{job}:{index}"
        self._resume = commands.command("resume", plan.folder)
        self.restarts: list[float] = []
        # The supervisor keeps the page's socket, so a restarted train task has the same address.
        self._sockets = [listener.fileno()] if listener and job == "train" else []
        self._command = [
            *(sys.executable, "-m", "rlhp.cli.child"),
            *("--job", job, "--task_index", str(index), str(plan.folder), *map(str, self._sockets)),
        ]
        place = {"cluster": cluster.jobs, "task": {"type": job, "index": index}}
        self._environment = {**commands.child_environment(), "TF_CONFIG": json.dumps(place)}
        self.start()

    def start(self) -> None:
        # It exits when its standard input closes, however this process dies. Its own session keeps
        # Ctrl-C away from it, so that the tasks can be stopped in the order that saves the run.
        self.process = subprocess.Popen(
            self._command,
            env=self._environment,
            stdin=subprocess.PIPE,
            pass_fds=self._sockets,
            start_new_session=True,
        )
        log.info("Started %s (process %d).", self.name, self.process.pid)

    def revive(self) -> None:
        """Restart it if it was killed. One that ended by itself has told the train task why."""
        status = self.process.poll()
        if status is None or status == 0:
            return
        cause = signal.Signals(-status).name if status < 0 else f"exit status {status}"
        if sum(time.monotonic() - when < WITHIN_SECONDS for when in self.restarts) >= MAX_RESTARTS:
            hint = " The system may be short of memory." * (status == -signal.SIGKILL)
            raise RunError(
                f"{self.name} died {MAX_RESTARTS + 1} times within {WITHIN_SECONDS // 60} minutes, "
                f"last by {cause}.{hint} Labels and checkpoints are kept: `{self._resume}` carries on."
            )
        log.warning("%s died (%s). Restarting it.", self.name, cause)
        self.end(0)
        self.restarts.append(time.monotonic())
        self.start()

    def end(self, seconds: float) -> None:
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)
        self.process.kill()
        self.process.communicate()


def supervise(
    plan: Plan, cluster: Cluster, listener: socket.socket | None, stop: Stop, started: float
) -> dict[str, Any]:
    """Run a laid-out plan to its end and return the summary, whose `error` has been shown."""
    earlier = Totals.read(plan.folder)
    children: list[_Child] = []
    try:
        for job in ("train", "ps", "a2c"):
            for index in range(len(cluster.jobs[job])):
                children.append(_Child(plan, cluster, job, index, listener))
        _watch(children, stop)
    except RunError as error:
        stop.fail(error)
    finally:
        for child in children[:1]:
            child.process.terminate()
            child.end(END_SECONDS * (stop.failure is None) or 5)
        for child in children[1:]:
            child.end(0.2)
    summary = folders.read_summary(plan.folder) or folders.summary_of(plan.config, "interrupted")
    if stop.failure:
        summary.update(status="failed", error=str(stop.failure))
    elif children[0].process.returncode in (1, 2):
        summary["status"] = "failed"
    seconds = time.monotonic() - started - summary.get("idle_seconds", 0)
    summary["wall_seconds"] = round(earlier.wall_seconds + seconds, 2)
    summary["restarts"] = earlier.restarts + sum(len(child.restarts) for child in children)
    write_json(plan.folder / folders.SUMMARY, summary)
    if stop.failure:
        raise stop.failure
    return summary


def _watch(children: list[_Child], stop: Stop) -> None:
    """Until the train task ends by itself, or a signal comes."""
    train, failed_at = children[0], None
    while not stop.requested and (train.process.poll() is None or train.process.returncode < 0):
        for child in children:
            if child.process.poll() not in (1, 2):
                if child is not train or (child.process.returncode or 0) < 0:
                    child.revive()
                continue
            failed_at = failed_at or time.monotonic()
            if time.monotonic() > failed_at + 5:
                raise RunError(f"{child.name} failed; its message is above.")
        time.sleep(0.05)
