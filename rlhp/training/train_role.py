"""The train role from start to end: its store, page and display, the work, and the summary."""

from __future__ import annotations

import contextlib
import logging
import socket
import time
from typing import Any

from rlhp.config import LabelSettings
from rlhp.core.progress import Progress
from rlhp.feedback.collector import Collector
from rlhp.feedback.store.label_store import LabelStore
from rlhp.run import folder as folders
from rlhp.run.curves import Totals
from rlhp.run.plan import Plan
from rlhp.system import runtime
from rlhp.system.errors import Interrupted
from rlhp.system.files import remove, write_json
from rlhp.system.signals import Stop
from rlhp.training import display, pages
from rlhp.training.coordinator import Coordinator
from rlhp.training.pool import ActorPool
from rlhp.training.teaching import Teaching
from rlhp.web import server
from rlhp.web.site import Site

log = logging.getLogger(__name__)


def run(
    plan: Plan,
    pool: ActorPool,
    device: Any,
    listener: socket.socket | None,
    stop: Stop,
    started: float,
) -> dict[str, Any]:
    """Return the summary; a failure of any role is raised, once the summary is written."""
    role = _TrainRole(plan, pool, device, stop)
    with contextlib.ExitStack() as stack:
        stack.enter_context(runtime.quick_thread_switches())
        stack.enter_context(display.showing(role.progress))
        status = "finished"
        try:
            role.open(stack, listener, started)
            role.work()
        except Interrupted:
            status = "interrupted"
        except Exception as error:
            stop.fail(error)
        stop.failure = stop.failure and runtime.explained(stop.failure, plan.folder)
        pool.close()
        # On a full disk, the failure that ended the run is the one to tell.
        with contextlib.suppress(OSError) if stop.failure else contextlib.nullcontext():
            summary = role.sum_up("failed" if stop.failure else status)
    if stop.failure:
        raise stop.failure
    return summary


class _TrainRole:
    def __init__(self, plan: Plan, pool: ActorPool, device: Any, stop: Stop) -> None:
        self._plan, self._pool, self._device, self._stop = plan, pool, device, stop
        config = plan.config
        self.progress = Progress(
            total_steps=config.total_steps * config.trains_policy,
            labels_due=plan.metadata.lesson.first * config.has_labels,
            budget=config.n_prefs * config.has_labels,
            asks=config.asks_people,
        )
        self._store: LabelStore | None = None
        self._site: Site | None = None
        self._teaching: Teaching | None = None
        self._coordinator: Coordinator | None = None
        self._idle_seconds = 0.0

    def open(
        self, stack: contextlib.ExitStack, listener: socket.socket | None, started: float
    ) -> None:
        folder, metadata, progress, stop = (
            self._plan.folder,
            self._plan.metadata,
            self.progress,
            self._stop,
        )
        config, collector, demonstrations = metadata.config, None, []
        if config.has_labels or config.demos:
            self._store = store = stack.enter_context(contextlib.closing(LabelStore(folder)))
            demonstrations = (
                [clip.trajectory for clip in store.demonstrations()] if config.demos else []
            )
            if config.has_labels:
                collector = Collector(
                    store, config.section(LabelSettings), config.n_prefs, config.seed
                )
        if listener:
            self._site = pages.site_for(folder, metadata, progress, collector, stop)
            stack.enter_context(server.serving(self._site, listener))
        if collector:
            self._teaching = Teaching(
                folder, metadata, collector, self._device, progress, stop.check
            )
            stack.callback(self._teaching.close)
        self._coordinator = Coordinator(
            folder,
            metadata,
            self._pool,
            self._teaching,
            demonstrations,
            progress,
            stop,
            started,
            self._site,
        )
        stack.callback(self._coordinator.close)

    def work(self) -> None:
        assert self._coordinator is not None
        self._coordinator.run()
        while (
            self._site
            and self._site.visitors.busy
            and self._is_asked_for_more(self._site, self._coordinator)
        ):
            remove(self._plan.folder / folders.SUMMARY)
            self._coordinator.run()

    def _is_asked_for_more(self, site: Site, coordinator: Coordinator) -> bool:
        """Keep the page of a finished run up, until its visitors end it or start another lesson."""
        since = time.monotonic()

        def goes_on() -> bool:
            if self.progress.phase != "finished":  # now, so that no page sees it end and not linger
                self.sum_up("finished")
                log.info(
                    "Finished and saved. The page stays open until you press Done there, or Ctrl-C here."
                )
            self.progress.untrained_on = self._teaching.untrained_on if self._teaching else 0
            return not self._stop.requested

        site.linger(goes_on)
        self.progress.untrained_on = 0
        coordinator.started += time.monotonic() - since
        self._idle_seconds += time.monotonic() - since
        if site.wants_lesson:
            self.progress.phase = "gathering"
        return site.wants_lesson and not self._stop.requested

    def sum_up(self, status: str) -> dict[str, Any]:
        progress, failure, folder = self.progress, self._stop.failure, self._plan.folder
        progress.phase, progress.labels = status, self._store.n_labels if self._store else 0
        totals = self._coordinator.totals() if self._coordinator else Totals.read(folder)
        summary = {
            **folders.summary_of(self._plan.config, status),
            **vars(totals),
            "steps": progress.step,
            "labels": progress.labels,
            "labellers": self._store.labellers() if self._store else {},
            "idle_seconds": round(self._idle_seconds, 2),
            "steps_per_second": round(progress.metrics.get("speed/steps_per_second", 0.0), 1),
            "devices": {"train": str(self._device), **self._pool.facts()["devices"]},
            "metrics": progress.metrics,
            "advice": progress.advice,
        }
        if failure:
            summary["error"] = f"{type(failure).__name__}: {failure}"
        write_json(folder / folders.SUMMARY, summary)
        return summary
