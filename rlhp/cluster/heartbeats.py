"""Who is in the cluster: each task's heartbeat, what the tasks must agree on, and how they ended."""

from __future__ import annotations

import logging
import threading
import time
from typing import Any

import tf1compat
from rlhp.cluster.mailbox import Mailbox
from rlhp.cluster.task import Task
from rlhp.config import Config
from rlhp.core import VERSION
from rlhp.core.bundle import Bundle
from rlhp.core.specs import EnvSpec
from rlhp.system import threads
from rlhp.system.errors import Interrupted, RunError, UsageError
from rlhp.system.signals import Stop

log = logging.getLogger(__name__)
PS, TRAIN, ORDER = "ps:0", "train:0", "order"
BEAT_SECONDS, FIRST_REMINDER, REMINDER_SECONDS = 0.4, 8, 15


def report_slot(actor: str) -> str:
    return f"report/{actor}"


class Heartbeats:
    """A task's place on the mailbox. A thread beats for it, and fails `stop` if a task that this one
    needs is silent for too long, disagrees, or has failed."""

    def __init__(self, task: Task, config: Config, spec: EnvSpec, stop: Stop) -> None:
        self.task, self._stop, self._timeout = task, stop, config.cluster_timeout
        self._terms = {
            "the environment": f"{spec.name} {spec.kwargs or ''}".strip(),
            "the mode": config.mode,
            "rlhp's version": VERSION,
            "TensorFlow's version": ".".join(tf1compat.tf.__version__.split(".")[:2]),
            "the number of a2c tasks": len(task.actors),
        }
        self._about: dict[str, Any] = {}
        self._needed = [PS, *task.actors] if task.job == "train" else [PS, TRAIN]
        writes, reads = {
            "ps": ([], task.actors),
            "train": ([ORDER], [report_slot(actor) for actor in task.actors]),
            "a2c": ([report_slot(task.name)], [ORDER]),
        }[task.job]
        self.mailbox = Mailbox(
            task.cluster.target("ps", 0),
            [task.name, *writes],
            [*{task.name, *self._needed, *reads}],
            self._timeout,
            stop.fail,
        )
        self._beats: dict[str, Bundle | None] = dict.fromkeys(self._needed)
        self._heard = dict.fromkeys(self._needed, time.monotonic())
        self._agreed: set[str] = set()
        self._has_place = False
        self._remind_at = time.monotonic() + FIRST_REMINDER
        self._left = threading.Event()
        self._thread = threads.started("heartbeats", self._work)

    def of(self, task: str) -> dict[str, Any]:
        """What a task last said about itself; nothing, if it disagrees with this one."""
        beat = self.mailbox.latest(task)
        return beat.meta if beat and beat.meta.get("terms") == self._terms else {}

    @property
    def retries(self) -> int:
        return tf1compat.retry_count() + self.mailbox.recoveries

    def wait_for_all(self) -> None:
        while self._agreed != set(self._needed):
            self._stop.check()
            self.mailbox.wait(0.05)

    def leave(self, outcome: str) -> None:
        """Say how this task ended: finished, interrupted or failed."""
        failure = self._stop.failure
        self._about.update(outcome=outcome, bad_usage=isinstance(failure, UsageError))
        if failure:
            # The failing task shows the whole traceback; the others need only its gist.
            known = isinstance(failure, (UsageError, RunError))
            text = str(failure) if known else f"{type(failure).__name__}: {failure}"
            lines = text.strip().splitlines()
            self._about["error"] = " ".join(lines[:1] + lines[1:][-1:])
        self._left.set()
        self._thread.join()
        self.beat()

    def beat(self, **about: Any) -> None:
        """What is said `about` this task goes out with every later beat too."""
        self._about.update(about)
        if self._has_place:
            about = {**self._about, "terms": self._terms, "retries": self.retries}
            self.mailbox.post(self.task.name, Bundle(about))

    def _work(self) -> None:
        with self._stop.catching():
            self._take_place()
            while True:
                self.beat()
                self._listen()
                if self._left.wait(BEAT_SECONDS):
                    return

    def _take_place(self) -> None:
        """A beat in this task's slot is from an earlier life, unless it keeps changing."""
        while not self.mailbox.connected:
            self._check_silence()
            if self._left.wait(0.05):
                raise Interrupted
        time.sleep(BEAT_SECONDS / 4)
        before = self.mailbox.latest(self.task.name)
        if before:
            time.sleep(4 * BEAT_SECONDS)
            if self.mailbox.latest(self.task.name) is not before:
                raise UsageError(
                    f"Another process is already running as {self.task.name}. Stop it, or give "
                    "this one another --job or --task_index."
                )
        self._has_place = True

    def _listen(self) -> None:
        for task in self._needed:
            beat, last = self.mailbox.latest(task), self._beats[task]
            if beat is None or beat is last:
                continue
            self._beats[task] = beat
            if self._disagrees(task, beat.meta):
                continue
            self._heard[task] = time.monotonic()
            if beat.meta.get("outcome") == "failed":
                kind = UsageError if beat.meta["bad_usage"] else RunError
                raise kind(f"{task} failed: {beat.meta.get('error')}")
            self._agreed.add(task)
        self._check_silence()

    def _disagrees(self, task: str, about: dict[str, Any]) -> bool:
        for subject, ours in self._terms.items():
            theirs = about.get("terms", {}).get(subject)
            if theirs == ours:
                continue
            problem = (
                f"The tasks disagree on {subject}: {task} has {theirs}, and {self.task.name} has "
                f"{ours}. Start every task with the same software, cluster file, mode and environment."
            )
            if task not in self._agreed:
                raise UsageError(problem)
            log.warning("%s", problem)  # a wrong replacement must not end a run under way
            return True
        return False

    def _check_silence(self) -> None:
        now = time.monotonic()
        silence = {task: now - heard for task, heard in self._heard.items()}
        missing = [task for task, seconds in silence.items() if seconds > min(5, self._timeout)]
        if not missing:
            return
        if PS in missing:  # without it, nothing can be known of the others
            missing = [PS]
        jobs = self.task.cluster.jobs
        names = ", ".join(f"{t} ({jobs[t.split(':')[0]][int(t.split(':')[1])]})" for t in missing)
        if max(silence[task] for task in missing) > self._timeout:
            raise RunError(
                f"Nothing was heard from {names} for {self._timeout:g} s. Start it, check the link "
                "to the ps, or raise --cluster_timeout."
            )
        if now > self._remind_at:
            self._remind_at = now + REMINDER_SECONDS
            log.info("%s is waiting for %s.", self.task.name, names)
