"""The train role, which alone writes the run's folder: it opens the parts, takes the loop through
one lesson after another, and sums up."""

from __future__ import annotations

import contextlib
import logging
import socket
import time
from typing import Any

import numpy as np

from rlhp.core.progress import Progress
from rlhp.feedback import demonstrations
from rlhp.feedback.store.label_store import LabelStore
from rlhp.run import folder as folders
from rlhp.run import kept
from rlhp.run.curves import Totals
from rlhp.run.plan import Plan
from rlhp.system import runtime
from rlhp.system.errors import Interrupted
from rlhp.system.files import remove, write_json
from rlhp.system.signals import Stop
from rlhp.teaching import Teaching
from rlhp.teaching.assembly import teaching_for
from rlhp.teaching.verdict import Ways
from rlhp.training import lessons, loop
from rlhp.training.finals import Finals
from rlhp.training.pacing import Pacing
from rlhp.training.rollouts.dispatch import Actors
from rlhp.training.rollouts.messages import Start
from rlhp.training.rollouts.pool import ActorPool
from rlhp.training.status import display
from rlhp.training.status.monitor import Monitor
from rlhp.training.status.next_steps import next_commands, ways_on
from rlhp.training.status.snapshot import progress_of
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
    showing: display.Showing = display.showing,
) -> dict[str, Any]:
    """Return the summary; a failure of any role is raised, once the summary is written."""
    role = _TrainRole(plan, pool, device, stop, started)
    with contextlib.ExitStack() as stack:
        stack.enter_context(runtime.quick_thread_switches())
        stack.enter_context(showing(role.progress))
        status = "interrupted"
        with stop.catching():
            role.open(stack, listener)
            role.work()
            status = "finished"
        stop.failure = stop.failure and runtime.explained(stop.failure, plan.folder)
        pool.close()
        # On a full disk, the failure that ended the run is the one to tell.
        with contextlib.suppress(OSError) if stop.failure else contextlib.nullcontext():
            summary = role.sum_up("failed" if stop.failure else status)
    if stop.failure:
        raise stop.failure
    return summary


class _TrainRole:
    def __init__(
        self, plan: Plan, pool: ActorPool, device: Any, stop: Stop, started: float
    ) -> None:
        self._folder, self._metadata = plan.folder, plan.metadata
        self._pool, self._device, self._stop, self._started = pool, device, stop, started
        self._store: LabelStore | None = None
        self._teaching: Teaching | None = None
        self._pacing: Pacing | None = None
        self._finals: Finals | None = None
        self._site: Site | None = None
        self._monitor: Monitor | None = None
        self._url: str | None = None
        self._phase, self._idle_seconds = "starting", 0.0

    def progress(self) -> Progress:
        config, monitor = self._metadata.config, self._monitor
        is_training = self._phase == "gathering" and monitor and monitor.is_training
        phase = "training" if is_training else self._phase
        return progress_of(
            "choosing" if is_training and self._finals and self._finals.is_under_way else phase,
            *(self._teaching, self._pacing, monitor),
            total_steps=config.total_steps * config.trains_policy,
            budget=config.n_prefs * config.has_labels,
            asks=config.asks_people,
            url=self._url,
        )

    def open(self, stack: contextlib.ExitStack, listener: socket.socket | None) -> None:
        folder, metadata, stop = self._folder, self._metadata, self._stop
        config, shown, teaching = metadata.config, [], None
        if config.has_labels or config.demos:
            self._store = store = stack.enter_context(LabelStore(folder))
            shown = [clip.trajectory for clip in store.demonstrations()] if config.demos else []
        if config.has_labels:
            self._teaching = teaching = teaching_for(
                folder, config, store, self._device, stop.check
            )
            stack.callback(teaching.close)
        if listener:
            self._site = Site(
                folder,
                config,
                metadata.spec,
                self.progress,
                teaching.collector if teaching else None,
                stop.fail,
                lambda: next_commands(folder.resolve(), metadata),
                teaches_more=config.asks_people and config.trains_policy,
                suggested_labels=max(1, metadata.lesson.usual_labels),
            )
            self._url = stack.enter_context(server.serving(self._site, listener))
            stack.callback(setattr, self, "_url", None)
        trainer = teaching.trainer if teaching else None
        endless = bool(trainer and not trainer.architecture.knows_endings)
        start = Start(config, metadata.spec, [], [], shown, endless)
        self._actors = Actors(folder, start, self._pool, stop, lambda: self.progress().clips)
        self._monitor = Monitor(
            *(folder, metadata, self._actors, teaching, stop),
            is_superseded=lambda: bool(self._site and self._site.wants_lesson),
            wall_seconds=lambda: time.monotonic() - self._started - self._idle_seconds,
        )
        stack.callback(self._monitor.close)

    def work(self) -> None:
        """Do all that the mode asks for, and the lessons that people ask for on the page. If the run
        is stopped, save, then raise `Interrupted`."""
        monitor, site = self._monitor, self._site
        assert monitor is not None
        while True:
            try:
                self._learn(monitor)
            except Interrupted:
                if self._stop.failure is None:
                    self._save_interrupted(monitor)
                raise
            if not (site and (site.wants_lesson or self._is_asked_for_more(site))):
                return
            kept.keep(self._folder)
            remove(self._folder / folders.SUMMARY)
            self._plan_lesson(site)

    def _learn(self, monitor: Monitor) -> None:
        metadata, actors, teaching = self._metadata, self._actors, self._teaching
        monitor.follow(metadata)
        if teaching:
            teaching.begin(metadata.lesson, metadata.config.n_prefs)
            self._pacing, self._phase = Pacing(metadata, teaching), "gathering"
            try:
                self._take_demonstrations()
                self._finals = Finals(self._folder, metadata, actors, teaching, self._stop.check)
                course = loop.learn_from_preferences(
                    metadata, actors, teaching, self._pacing, self._finals, monitor
                )
            finally:
                teaching.end()
            if monitor.goes_on():
                teaching.conclude(self._ways(teaching), course)
        else:
            self._phase = "gathering"
            self._take_demonstrations()
            loop.learn_from_true_reward(metadata, actors, monitor)
        if metadata.config.trains_policy:
            actors.save()
            monitor.flush()
            if metadata.config.is_filmed and monitor.goes_on():
                self._phase = "filming"
            monitor.film(is_last=monitor.goes_on())

    def _ways(self, teaching: Teaching) -> Ways:
        return ways_on(self._folder, self._metadata, teaching.store.n_labels)

    def _take_demonstrations(self) -> None:
        """They are preferred to random play, and imitated, before anything else."""
        config, store = self._metadata.config, self._store
        if not (config.demos and store) or self._actors.step:
            return
        while config.has_labels and demonstrations.pairs_missing(store, config.test_mode):
            count = demonstrations.pairs_missing(store, config.test_mode)
            rng = np.random.default_rng([config.seed, 5, store.revision])
            demonstrations.prefer_to(store, self._actors.gather(count, True)[:count], rng)
        self._phase = "imitating"
        self._actors.imitate()
        self._phase = "gathering"

    def _plan_lesson(self, site: Site) -> None:
        """As the page asks. Its new labels take the place of any that were still to come."""
        assert self._teaching and self._teaching.trainer and self._store
        labels, instructions = site.take_lesson()
        now = lessons.Standing.of(self._actors.step, self._store, self._teaching.trainer.about())
        changes: dict[str, Any] = {"n_prefs": now.labels + labels} if labels else {}
        if instructions is not None:
            changes["instructions"] = instructions
            self._store.turn_to(None)
        is_new_goal = instructions is not None
        self._metadata = lessons.carried_on(self._metadata, changes, now, bool(labels), is_new_goal)
        self._metadata.write(self._folder)
        site.config = self._metadata.config

    def _save_interrupted(self, monitor: Monitor) -> None:
        self._phase = "stopping"
        self._pool.hurry()
        if self._teaching:
            self._teaching.save()
        if self._actors.fetch_last_state():
            self._actors.save()
            monitor.flush()

    def _is_asked_for_more(self, site: Site) -> bool:
        """Keep the page of a finished run up, until its visitors end it or start another lesson."""
        if not site.visitors.busy:
            return False
        since = time.monotonic()

        def goes_on() -> bool:
            if self._phase != "finished":  # now, so that no page sees it end and not linger
                self.sum_up("finished")
                log.info(
                    "Finished and saved. The page stays open until you press Done there, or Ctrl-C here."
                )
            return not self._stop.requested

        site.linger(goes_on)
        self._idle_seconds += time.monotonic() - since
        if site.wants_lesson:
            self._phase = "starting"
        return site.wants_lesson and not self._stop.requested

    def sum_up(self, status: str) -> dict[str, Any]:
        failure, folder, self._phase = self._stop.failure, self._folder, status
        if self._teaching and not self._teaching.judgement.verdict:
            self._teaching.break_off(self._ways(self._teaching))
        progress = self.progress()
        totals = self._monitor.totals() if self._monitor else Totals.read(folder)
        summary = {
            **folders.summary_of(self._metadata.config, status),
            **vars(totals),
            "steps": progress.step,
            "labels": progress.labels,
            "labellers": self._store.labellers() if self._store else {},
            "idle_seconds": round(self._idle_seconds, 2),
            "steps_per_second": round(progress.metrics.get("speed/steps_per_second", 0.0), 1),
            "devices": {"train": str(self._device), **self._pool.facts()["devices"]},
            "metrics": progress.metrics,
            "verdict": progress.verdict,
            "advice": progress.advice,
        }
        if failure:
            summary["error"] = f"{type(failure).__name__}: {failure}"
        write_json(folder / folders.SUMMARY, summary)
        return summary
