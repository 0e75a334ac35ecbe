"""The lives of the ps and a2c tasks. They keep nothing on disk, and end when the train task does."""

from __future__ import annotations

import contextlib
import functools
import logging
import time
from typing import Callable

import tf1compat
from rlhp.cluster.heartbeats import ORDER, TRAIN, Heartbeats, report_slot
from rlhp.cluster.letters import seal, unseal
from rlhp.cluster.task import Task, usage_errors
from rlhp.config import Config
from rlhp.core.specs import EnvSpec
from rlhp.nn.workload import is_small
from rlhp.system import runtime
from rlhp.system.errors import Interrupted
from rlhp.system.signals import Stop
from rlhp.training.rollouts.actor import Actor
from rlhp.training.rollouts.messages import Lost, Order

log = logging.getLogger(__name__)
# Schedulers signal every task at once, and the train task needs the others in order to save.
GRACE_SECONDS = 8
FAREWELL_SECONDS = 4


def serve(task: Task, config: Config, spec: EnvSpec) -> str:
    """Be the ps or an a2c task; return how the run ended. A failure is raised."""
    stop = Stop()
    with stop.on_signals():
        if task.job == "ps":
            device = runtime.choose_device(task.device(config))
            with usage_errors():
                server = task.cluster.start_server("ps", 0, device=str(device))
            log.info("ps:0 serves on %s (%s).", server.target, device)
        heartbeats = Heartbeats(task, config, spec, stop)
        life = _Life(heartbeats, stop)
        try:
            if task.job == "ps":
                heartbeats.beat(device=str(device))
                life.wait_for_the_end(lambda: None)
            else:
                life.act(config, spec)
        except Exception as error:
            stop.fail(runtime.explained(error, "RUN_DIR"))
        outcome = "failed" if stop.failure else life.outcome or "interrupted"
        heartbeats.leave(outcome)
        deadline = time.monotonic() + FAREWELL_SECONDS * (task.job == "ps")
        while time.monotonic() < deadline:  # the others can learn of the end only through the ps
            if all(heartbeats.of(other).get("outcome") for other in (TRAIN, *task.actors)):
                time.sleep(0.3)
                break
            time.sleep(0.05)
        heartbeats.mailbox.close()
    if stop.failure:
        raise stop.failure
    return outcome


class _Life:
    def __init__(self, heartbeats: Heartbeats, stop: Stop) -> None:
        self._heartbeats, self._stop = heartbeats, stop
        self._asked_to_stop: float | None = None
        self._actor: Actor | None = None
        self._answered: list[object] | None = None  # the id of the last order

    @property
    def outcome(self) -> str | None:
        return self._heartbeats.of(TRAIN).get("outcome")

    def _is_over(self) -> bool:
        if self._stop.requested and self._asked_to_stop is None:
            self._asked_to_stop = time.monotonic()
        overdue = self._asked_to_stop and time.monotonic() > self._asked_to_stop + GRACE_SECONDS
        return bool(self._stop.failure or overdue or self.outcome in ("finished", "interrupted"))

    def _check(self) -> None:
        if self._is_over() or self._heartbeats.of(TRAIN).get("hurry"):
            raise Interrupted

    def wait_for_the_end(self, work: Callable[[], None]) -> None:
        while not self._is_over():
            work()
            self._heartbeats.mailbox.wait(0.1)

    def act(self, config: Config, spec: EnvSpec) -> None:
        task = self._heartbeats.task
        device = runtime.choose_device(task.device(config), is_small(spec, config))
        self._heartbeats.beat(device=str(device))
        log.info("%s acts on %s (%s).", task.name, device, device.reason)
        with contextlib.suppress(Interrupted):
            self._heartbeats.wait_for_all()
        try:
            self.wait_for_the_end(functools.partial(self._answer, device))
        finally:
            if self._actor:
                self._actor.close()

    def _answer(self, device: tf1compat.Device) -> None:
        heartbeats = self._heartbeats
        posted = heartbeats.mailbox.latest(ORDER)
        if posted is None or posted.meta["id"] == self._answered:
            return
        life, count = posted.meta["id"]
        follows, self._answered = self._answered == [life, count - 1], [life, count]
        order: Order = unseal(posted)
        if self._actor and (order.start or not follows):
            self._actor.close()
            self._actor = None
        if order.start:  # the train task's settings count; this task's own flags only place it
            with contextlib.suppress(Interrupted):
                self._actor = Actor(order.start, heartbeats.task.index, device, self._check)
        report = seal(self._actor.handle(order) if self._actor else Lost(), self._answered)
        if not self._is_over():
            heartbeats.mailbox.post(report_slot(heartbeats.task.name), report, [ORDER])
