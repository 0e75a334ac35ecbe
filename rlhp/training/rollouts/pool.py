"""How the train role reaches its actors, and the one-process form of that."""

from __future__ import annotations

import abc
import contextlib
import queue
from typing import Any, Sequence

from rlhp.system import threads
from rlhp.system.errors import Interrupted
from rlhp.system.signals import Stop
from rlhp.training.rollouts.actor import Actor
from rlhp.training.rollouts.messages import Lost, Order, Report

CLOSE_SECONDS = 4


class ActorPool(abc.ABC):
    """All the actors. One order is out at a time, and each actor answers it with one report."""

    size = 1

    @abc.abstractmethod
    def facts(self) -> dict[str, Any]:
        """For the summary: `devices` by task, and `retries`."""

    @abc.abstractmethod
    def send(self, order: Order) -> None: ...

    @abc.abstractmethod
    def poll(self) -> Sequence[Report | Lost] | None:
        """Wait a moment for every report; return None if some are still to come."""

    def hurry(self) -> None:  # noqa: B027
        """Have the actors cut their rounds short, if they cannot see the stop themselves."""

    def close(self) -> None:  # noqa: B027
        """Let the actors go."""


class ThreadPool(ActorPool):
    """One actor in a thread of this process."""

    def __init__(self, device: Any, stop: Stop) -> None:
        self._device = device
        self._orders: queue.Queue[Order | None] = queue.Queue()
        self._reports: queue.Queue[Report] = queue.Queue()
        self._thread = threads.started("actor", self._work, stop)

    def _work(self, stop: Stop) -> None:
        actor = None
        try:
            for order in iter(self._orders.get, None):
                if order.start:
                    with contextlib.suppress(Interrupted):
                        actor = Actor(order.start, 0, self._device, stop.check)
                self._reports.put(actor.handle(order) if actor else Report())
        except BaseException as error:
            stop.fail(error)
        finally:
            if actor:
                actor.close()

    def facts(self) -> dict[str, Any]:
        return {"devices": {"a2c": str(self._device)}, "retries": 0}

    def send(self, order: Order) -> None:
        self._orders.put(order)

    def poll(self) -> Sequence[Report | Lost] | None:
        try:
            return [self._reports.get(timeout=0.05)]
        except queue.Empty:
            return None

    def close(self) -> None:
        self._orders.put(None)
        self._thread.join(CLOSE_SECONDS)
