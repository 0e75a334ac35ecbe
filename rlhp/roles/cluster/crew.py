"""The train task's end of the exchange with the a2c tasks."""

from __future__ import annotations

import secrets
from typing import Any, Sequence

from rlhp.roles.cluster.membership import ORDER, PS, Membership, report_slot
from rlhp.roles.crew import Crew
from rlhp.roles.messages import CODEC, Lost, Order, Report


class ClusterCrew(Crew):
    """An order's id is this life's id and a count, so that no task takes an old message for new."""

    def __init__(self, membership: Membership) -> None:
        self._membership, self._actors = membership, membership.seat.actors
        self._life, self._count = secrets.token_hex(8), 0
        self.size = len(self._actors)

    def send(self, order: Order) -> None:
        self._count += 1
        bundle = CODEC.encode(order)
        bundle.meta["id"] = [self._life, self._count]
        self._membership.board.post(ORDER, bundle)

    def poll(self) -> Sequence[Report | Lost] | None:
        board = self._membership.board
        board.wait(0.05)
        latest = (board.latest(report_slot(actor)) for actor in self._actors)
        reports = [r for r in latest if r and r.meta["id"] == [self._life, self._count]]
        return [*map(CODEC.decode, reports)] if len(reports) == self.size else None

    def hurry(self) -> None:
        self._membership.about["hurry"] = True
        self._membership.beat()

    def facts(self) -> dict[str, Any]:
        others = {task: self._membership.of(task) for task in (PS, *self._actors)}
        devices = {
            task if self.size > 1 and task != PS else task.split(":")[0]: about["device"]
            for task, about in others.items()
            if "device" in about
        }
        retries = sum(about.get("retries", 0) for about in others.values())
        return {"devices": devices, "retries": retries + self._membership.retries}
