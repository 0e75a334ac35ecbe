"""The train role's side of the rounds: send orders, and keep the step and the policy's state in line
with what the actors report."""

from __future__ import annotations

import logging
import time
from pathlib import Path
from typing import Callable

import numpy as np

from rlhp.config import POLICY_ARCHITECTURE
from rlhp.core.bundle import Arrays, Bundle
from rlhp.core.trajectory import Trajectory
from rlhp.reward.model import RewardVersion
from rlhp.run import checkpoints
from rlhp.run.experience import Experience
from rlhp.run.metadata import Metadata
from rlhp.system.signals import Stop
from rlhp.training.messages import Gather, Imitate, Order, Report, Start, State, Train
from rlhp.training.pool import ActorPool

log = logging.getLogger(__name__)


class Dispatch:
    """`state` is the policy's as last reported, at `state_step`. `salt` tells a start of the run from
    an earlier one at the same step."""

    def __init__(
        self,
        folder: Path,
        metadata: Metadata,
        pool: ActorPool,
        stop: Stop,
        demonstrations: list[Trajectory],
        salt: Callable[[], int],
    ) -> None:
        self._folder, self._config, self._spec = folder, metadata.config, metadata.spec
        self._pool, self._stop, self._demonstrations, self._salt = pool, stop, demonstrations, salt
        self.size = pool.size
        self.stride = self._config.n_envs * self._config.n_steps * pool.size
        self.is_waiting = False
        self._experience = Experience(folder, self._config.replay_megabytes)
        self._go_back()

    def _go_back(self) -> None:
        """To the last checkpoint. The next order starts the actors anew."""
        saved = checkpoints.load_own(self._folder, checkpoints.POLICY)
        self.state = State(saved.group("policy"), saved.group("true_scale")) if saved else None
        self.step = self.state_step = saved.meta["step"] if saved else 0
        self.has_actors, self._state_is_news, self._reward_sent = False, True, -1

    def send(
        self,
        task: Gather | Imitate | Train | None,
        wants_state: bool = False,
        reward: RewardVersion | None = None,
    ) -> None:
        start = None
        if not self.has_actors:
            old_steps = self._experience.go_back_to(self.step)
            start = Start(
                self._config, self._spec, [self.step, self._salt()], old_steps, self._demonstrations
            )
        state = self.state if self._state_is_news else None
        if reward and reward.number == self._reward_sent:
            reward = None
        self._pool.send(Order(self.step, task, wants_state, start, state, reward))
        self._reward_sent = reward.number if reward else self._reward_sent
        self.has_actors, self.is_waiting, self._state_is_news = True, True, False

    def receive(self, deadline: float | None = None) -> list[Report]:
        """Wait for the round's reports: until the run is stopped or, if given, until `deadline`.

        There are none if an actor was lost.
        """
        replies = self._pool.poll()
        while replies is None:
            if deadline is None:
                self._stop.check()
            elif time.monotonic() > deadline or self._stop.failure:
                raise TimeoutError
            replies = self._pool.poll()
        self.is_waiting = False
        reports = [reply for reply in replies if isinstance(reply, Report)]
        if len(reports) < len(replies):
            self._go_back()
            log.warning("An actor was restarted. Carrying on from step %d.", self.step)
            return []
        self.step += min(report.updates for report in reports) * self.stride
        self._experience.unsaved += [piece for report in reports for piece in report.experience]
        states = [report.state for report in reports if report.state]
        if states:
            self.state = State(
                _average([s.policy for s in states]), _average([s.true_scale for s in states])
            )
            self.state_step, self._state_is_news = self.step, len(states) > 1
        return reports

    def save(self) -> None:
        if not self.state:
            return
        architecture = {
            name: getattr(self._config, name) for name in ("algo", *POLICY_ARCHITECTURE)
        }
        checkpoint = Bundle(
            {"step": self.state_step, "spec": vars(self._spec), "architecture": architecture}
        )
        for group, arrays in vars(self.state).items():
            checkpoint.put(group, arrays)
        self._experience.save(self.state_step)
        checkpoints.save(self._folder, checkpoints.POLICY, self.state_step, checkpoint)


def _average(states: list[Arrays]) -> Arrays:
    """All actors began the round from the same state, so this applies the mean of their updates."""
    if len(states) == 1:
        return states[0]
    return {name: np.mean([state[name] for state in states], axis=0) for name in states[0]}
