"""A run in a thread of its own, so that a notebook's cell returns at once."""

from __future__ import annotations

import atexit
import contextlib
import time
from concurrent import futures
from typing import Any, Callable, Iterator

from rlhp.api import notebook
from rlhp.cluster.launch import launch
from rlhp.core.progress import Progress
from rlhp.run.plan import Plan
from rlhp.system import threads
from rlhp.system.errors import UsageError
from rlhp.system.signals import Stop
from rlhp.training.status import display

POLL_SECONDS = 0.1


class Training:
    """`url` is its page, if it has one. `open_run` makes the result of the run's folder."""

    def __init__(self, plan: Plan, open_run: Callable[[Any], Any]) -> None:
        if plan.config.cluster != "local":
            raise UsageError(
                "A cluster cannot run in the background. Use `rlhp.train`, or the command."
            )
        self.folder, self._open_run = plan.folder, open_run
        self._stop = Stop()
        self._look: Callable[[], Progress] = Progress
        self._ended = threads.outcome_of("training", launch, plan, None, self._stop, self._follow)
        atexit.register(self._save)
        self._ended.add_done_callback(lambda _: atexit.unregister(self._save))
        self._wait_until(lambda: self._look().phase != "starting")
        self.url = self._look().url

    @contextlib.contextmanager
    def _follow(self, look: Callable[[], Progress]) -> Iterator[None]:
        self._look = look
        yield

    def _wait_until(self, condition: Callable[[], bool]) -> None:
        """Or until the run ends, whose failure is raised."""
        try:
            while not (self._ended.done() or condition()):
                time.sleep(POLL_SECONDS)
        except KeyboardInterrupt:
            self._save()
            raise
        if self._ended.done():
            self._ended.result()

    def _save(self) -> None:
        self._stop.request()
        futures.wait([self._ended])

    def wait(self) -> Any:
        """Return the finished `Run`. An interrupt saves and stops it, and is then raised."""
        self._wait_until(lambda: False)
        return self._open_run(self.folder)

    def stop(self) -> Any:
        """Save it as it is, and return the `Run`, which can be resumed."""
        self._stop.request()
        return self.wait()

    def _bar(self) -> notebook.Bar:
        progress, is_over = self._look(), self._ended.done()
        error = [str(self._ended.exception())] if is_over and self._ended.exception() else []
        text = "\n".join([display.plain_line(progress), *progress.judged(), *error])
        return notebook.Bar(text, progress.step, progress.total_steps, is_over)

    def _ipython_display_(self) -> None:
        notebook.show(self.url, self._bar)
