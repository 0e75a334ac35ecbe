"""Keep the report of a run whose page is up. Another process makes it, so nobody waits for it to label
or to train, and TensorFlow is loaded only there, if the reward needs it."""

from __future__ import annotations

import contextlib
import json
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable

import cloudpickle

from rlhp.core.progress import REPORT_FILE
from rlhp.system import threads
from rlhp.system.commands import child_environment

CURRENT, MAKING, STALE, FAILED = "current", "making", "stale", "failed"
CHILD = sys.executable, "-m", "rlhp.cli.report_child"
SOURCES = "config.json", "summary.json", "reward_predictor_checkpoints/*.npz"  # besides the labels
LONGEST_SECONDS, WAIT_SECONDS, WAITERS = 1800, 25, 2


@dataclass(eq=False)
class Making:
    """One try at a report, of the run as it was at `stamp`. `news` is the last that its process said.
    Once it `is_over`, it has the `digest` that the page shows, or else has failed."""

    number: int
    stamp: object
    began: float = field(default_factory=time.monotonic)
    news: str = ""
    digest: dict[str, Any] | None = None
    is_over: threading.Event = field(default_factory=threading.Event)
    is_delivered: bool = False


class Reports:
    """`revision` counts the changes to the labels. One report is made at a time. The reward may rest on
    `functions` of the user's that no other process could import."""

    def __init__(
        self, folder: Path, revision: Callable[[], int], functions: dict[str, Any]
    ) -> None:
        self._functions = functions
        self._folder, self._revision = folder, revision
        self.path, self._lock = folder / REPORT_FILE, threading.Lock()
        self.latest: Making | None = None
        self._rests_until = float("-inf")
        self._process: subprocess.Popen[bytes] | None = None
        self._is_closed, self._waiters = False, threading.Semaphore(WAITERS)

    def _stamp(self) -> object:
        written = {}
        for path in (path for pattern in SOURCES for path in self._folder.glob(pattern)):
            with contextlib.suppress(FileNotFoundError):
                written[path.name] = path.stat().st_mtime_ns
        return self._revision(), written

    def is_overtaken(self, making: Making) -> bool:
        return making.stamp != self._stamp()

    @property
    def state(self) -> str:
        making = self.latest
        if making and not making.is_over.is_set():
            return MAKING
        if not making or self.is_overtaken(making):
            return STALE
        return FAILED if making.digest is None else CURRENT if self.path.is_file() else STALE

    @property
    def number(self) -> int:
        return self.latest.number if self.latest else 0

    def want(self) -> Making:
        """Begin a report, unless one is current or under way."""
        with self._lock:
            if self.state in (STALE, FAILED):
                self.latest = Making(self.number + 1, self._stamp())
                threads.started("reporter", self._make, self.latest)
            assert self.latest
            return self.latest

    def keep_up(self) -> None:
        """As `want`, where nobody is waiting. A failure is not tried again on the same run, and if that
        changes all the time, there is a rest for as long as the last report took."""
        if self.state == STALE and time.monotonic() > self._rests_until:
            self.want()

    def wait_for(self, making: Making) -> None:
        """For a while, unless that would take the threads that labellers need."""
        if self._waiters.acquire(blocking=False):
            making.is_over.wait(WAIT_SECONDS)
            self._waiters.release()

    def _make(self, making: Making) -> None:
        try:
            with tempfile.TemporaryFile() as printed, self._started(printed) as process:
                timer = threading.Timer(LONGEST_SECONDS, process.kill)
                timer.daemon = True
                timer.start()
                for line in process.stderr or ():
                    making.news = line.decode("utf-8", "replace").strip() or making.news
                timer.cancel()
                if process.wait() < 0:
                    making.news = "Its process was ended: it took too long, or too much memory."
                elif not process.returncode:
                    printed.seek(0)
                    making.digest = json.loads(printed.read().splitlines()[-1])
        except OSError as error:
            making.news = str(error)
        finally:
            self._rests_until = 2 * time.monotonic() - making.began
            making.is_over.set()

    def _started(self, printed: Any) -> subprocess.Popen[bytes]:
        """The child ends when its input does, and so with this process."""
        with self._lock:
            if self._is_closed:
                raise OSError("The run has ended.")
            self._process = subprocess.Popen(
                [*CHILD, str(self._folder)],
                stdin=subprocess.PIPE,
                stdout=printed,
                stderr=subprocess.PIPE,
                env={**child_environment(), "OPENBLAS_NUM_THREADS": "1"},
            )
            assert self._process.stdin
            cloudpickle.dump(self._functions, self._process.stdin)
            self._process.stdin.flush()
            return self._process

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            if self._process:
                self._process.kill()
                self._process.wait()
