"""What the page shows of a run, and what its visitors ask of it."""

from __future__ import annotations

import collections
import secrets
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Mapping

from rlhp.config import Config
from rlhp.core.progress import Progress
from rlhp.core.specs import EnvSpec
from rlhp.feedback.collector import Collector
from rlhp.system import user_code
from rlhp.web.reports import Reports
from rlhp.web.visitors import Visitors

REMEMBERED_REQUESTS = 10_000


@dataclass
class Site:
    """`fail` is told of any error that is not the request's own fault. `commands` gives what a user
    may want to type next, by purpose. A run that `teaches_more` takes requests for a lesson, for
    which the page proposes `suggested_labels`."""

    folder: Path
    config: Config
    spec: EnvSpec
    look: Callable[[], Progress]
    collector: Collector | None
    fail: Callable[[BaseException], None]
    commands: Callable[[], Mapping[str, str]] = dict
    teaches_more: bool = False
    suggested_labels: int = 0

    def __post_init__(self) -> None:
        self.identity = self.collector.store.identity() if self.collector else secrets.token_hex(8)
        self.visitors, self.lingers, self._last_visit = Visitors(), False, float("-inf")
        store = self.collector and self.collector.store
        functions = user_code.objects_named([self.config.terms, self.config.base_reward])
        self.reports = Reports(self.folder, lambda: store.revision, functions) if store else None
        self._wanted: tuple[int, str | None] | None = None
        self._changing = threading.Lock()
        self._carried_out: collections.deque[str] = collections.deque(maxlen=REMEMBERED_REQUESTS)

    def once(self, request_id: str, change: Callable[[], bool | None]) -> bool | None:
        """Make a change, unless a request with this id has. Two tabs may send the same one, and the
        late copy of an answer must not bring it back after its undo."""
        with self._changing:
            if request_id in self._carried_out:
                return None
            result = change()
            if request_id:
                self._carried_out.append(request_id)
            return result

    @property
    def progress(self) -> Progress:
        return self.look()

    def note_visit(self) -> None:
        self._last_visit = time.monotonic()

    @property
    def seconds_since_visit(self) -> float:
        return time.monotonic() - self._last_visit

    def ask_for_lesson(self, labels: int, instructions: str | None = None) -> None:
        """With no new labels, the lesson only trains on what has changed. With `instructions`, it
        teaches the new goal that they describe."""
        self._wanted = labels, instructions

    @property
    def wants_lesson(self) -> bool:
        return self._wanted is not None

    def take_lesson(self) -> tuple[int, str | None]:
        """What was last asked for, once `wants_lesson` says that something was."""
        wanted, self._wanted = self._wanted, None
        assert wanted
        return wanted

    def linger(self, goes_on: Callable[[], bool]) -> None:
        """Wait until the visitors are done or want a lesson, or `goes_on`, called often, says no."""
        self.visitors.start_over()
        self.lingers = True
        try:
            while goes_on() and not (self.visitors.are_done or self.wants_lesson):
                time.sleep(0.05)
        finally:
            self.lingers = False
