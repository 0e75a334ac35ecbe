"""The train task's end of the exchange with the a2c tasks."""

from __future__ import annotations

import secrets
from typing import Any, Sequence

from rlhp.cluster.heartbeats import ORDER, PS, Heartbeats, report_slot
from rlhp.cluster.letters import seal, unseal
from rlhp.training.rollouts.messages import Lost, Order, Report
from rlhp.training.rollouts.pool import ActorPool


class RemotePool(ActorPool):
    """An order's id is this life's id and a count, so that no task takes an old message for new."""

    def __init__(self, heartbeats: Heartbeats) -> None:
        self._heartbeats, self._actors = heartbeats, heartbeats.task.actors
        self._life, self._count = secrets.token_hex(8), 0
        self.size = len(self._actors)

    def send(self, order: Order) -> None:
        self._count += 1
        letter = seal(order, [self._life, self._count])
        self._heartbeats.mailbox.post(ORDER, letter, [*map(report_slot, self._actors)])

    def poll(self) -> Sequence[Report | Lost] | None:
        mailbox = self._heartbeats.mailbox
        mailbox.wait(0.05)
        latest = (mailbox.latest(report_slot(actor)) for actor in self._actors)
        reports = [r for r in latest if r and r.meta["id"] == [self._life, self._count]]
        return [*map(unseal, reports)] if len(reports) == self.size else None

    def hurry(self) -> None:
        self._heartbeats.beat(hurry=True)

    def facts(self) -> dict[str, Any]:
        others = {task: self._heartbeats.of(task) for task in (PS, *self._actors)}
        devices = {
            task if self.size > 1 and task != PS else task.split(":")[0]: about["device"]
            for task, about in others.items()
            if "device" in about
        }
        retries = sum(about.get("retries", 0) for about in others.values())
        return {"devices": devices, "retries": retries + self._heartbeats.retries}
