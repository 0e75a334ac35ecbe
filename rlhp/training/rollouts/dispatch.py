"""The loop's side of the rounds: send orders, and keep the step and the policy's state in line with
what the actors report."""

from __future__ import annotations

import abc
import dataclasses
import logging
import math
import time
from pathlib import Path
from typing import Callable, Iterator, NamedTuple

import numpy as np

from rlhp.config import OBJECTS, POLICY_ARCHITECTURE
from rlhp.core.bundle import Arrays, Bundle
from rlhp.core.parts import Part
from rlhp.feedback.clips import Clip
from rlhp.reward.model import RewardVersion
from rlhp.run import checkpoints
from rlhp.run.experience import Experience
from rlhp.run.metadata import Metadata
from rlhp.system.signals import Stop
from rlhp.training.rollouts.messages import Gather, Imitate, Order, Report, Start, State, Train
from rlhp.training.rollouts.pool import ActorPool

log = logging.getLogger(__name__)
SAVE_SECONDS = 8


class RoundPlan(NamedTuple):
    """What the next round learns from, if not the true reward, and the step at which it must end at
    the latest. `recorded` and `holds` are as in `Train`."""

    reward: RewardVersion | None = None
    until: int | None = None
    recorded: float = 0.0
    holds: bool = False


class Watcher(abc.ABC):
    """Follows the rounds of training."""

    @abc.abstractmethod
    def training_begins(self) -> None: ...

    @abc.abstractmethod
    def goes_on(self) -> bool: ...

    @abc.abstractmethod
    def wants_state(self, step: int) -> bool:
        """Whether the round that ends at this step should bring the policy's weights."""


class Actors(Part):
    """All of them, as one. `state` is the policy's as last reported, at `state_step`. They begin from
    `start`, and `salt` tells a start of the run from an earlier one at the same step."""

    MOST_UPDATES = 20  # in a round, which is how often clips and rewards are exchanged
    FEWEST_ROUNDS = 20  # of a lesson, so that its curves have points
    IMITATION_BATCHES = 1000
    RANDOM_SHARE = 0.5  # of the clips that are gathered

    def __init__(
        self,
        folder: Path,
        start: Start,
        pool: ActorPool,
        stop: Stop,
        salt: Callable[[], int],
    ) -> None:
        self._folder, self._config, self._spec = folder, start.config, start.spec
        self._pool, self._stop, self._start, self._salt = pool, stop, start, salt
        self._is_waiting = self._has_actors = False
        self.stride = self._config.n_envs * self._config.n_steps * pool.size
        self._total_steps = self._config.total_steps
        self._experience = Experience(folder, self._config.replay_megabytes)
        self._go_back()

    @property
    def retries(self) -> int:
        return self._pool.facts()["retries"]

    def gather(self, count: int, all_random: bool = False) -> list[Clip]:
        """About that many clips. They must differ, so some are random play even if there is a policy."""
        task = Gather(
            math.ceil(count / self._pool.size),
            1.0 if all_random or not self.state else self.RANDOM_SHARE,
        )
        return [clip for report in self._round(task) for clip in report.clips]

    def imitate(self) -> None:
        task = Imitate(self.IMITATION_BATCHES // (20 if self._config.test_mode else 1))
        while not self._round(task, wants_state=True):
            pass
        self.save()

    def train(
        self, metadata: Metadata, plan: Callable[[int], RoundPlan], watcher: Watcher
    ) -> Iterator[list[Report]]:
        """Each round's reports, which come once the next round is under way. The policy is saved
        when that is due."""
        self._total_steps = metadata.config.total_steps

        def order_round() -> None:
            if self.step < self._total_steps and watcher.goes_on():
                self._order_round(metadata, plan(self.step), watcher)

        if not metadata.config.trains_policy:
            return
        if not self._has_actors and self.step < self._total_steps:
            self._round(None)  # so that building the graphs does not count as training time
        watcher.training_begins()
        order_round()
        while self._is_waiting:
            reports = self._receive()
            self._stop.check()
            order_round()
            yield reports
            if reports and self.is_due(metadata.config.policy_ckpt_interval, self.step):
                self.save()
        if self.state_step < self.step:
            self._round(None, wants_state=True)

    def is_due(self, interval: int, step: int) -> bool:
        """For what is done after every so many updates, and at the end."""
        return step // self.stride % interval == 0 or step >= self._total_steps

    def _order_round(self, metadata: Metadata, plan: RoundPlan, watcher: Watcher) -> None:
        """Rounds end where a checkpoint, a point on the curves or a sitting is due."""
        config, step, stride = metadata.config, self.step, self.stride
        updates = min(
            self.MOST_UPDATES,
            config.log_interval - step // stride % config.log_interval,
            config.policy_ckpt_interval - step // stride % config.policy_ckpt_interval,
            math.ceil((min(plan.until or math.inf, config.total_steps) - step) / stride),
            math.ceil((config.total_steps - metadata.lesson.step) / stride / self.FEWEST_ROUNDS),
        )
        end, explores = step + updates * stride, config.preset != "paper"
        rates = [metadata.learning_rate(at) for at in range(step, end, stride)]
        exploration = metadata.schedule.ahead(step) * explores
        task = Train(rates, stride, plan.recorded, exploration, plan.holds and explores)
        # Without convolutions the state is small, and any round's may become a candidate.
        is_saved = self.is_due(config.policy_ckpt_interval, end) or not config.convolves(self._spec)
        self._send(task, self._pool.size > 1 or is_saved or watcher.wants_state(end), plan.reward)

    def _round(self, task: Gather | Imitate | None, wants_state: bool = False) -> list[Report]:
        self._send(task, wants_state)
        reports = self._receive()
        self._stop.check()
        return reports

    def fetch_last_state(self) -> bool:
        """Once the run has been stopped. Return whether there were actors to ask."""
        if not (self._config.trains_policy and self._has_actors):
            return False
        deadline = time.monotonic() + SAVE_SECONDS
        try:
            if self._is_waiting:
                self._receive(deadline)
            if self._has_actors:
                self._send(None, wants_state=True)
                self._receive(deadline)
        except TimeoutError:
            log.warning("The actor did not answer; the policy is saved as it last reported it.")
        self.step = self.state_step
        return True

    def _go_back(self) -> None:
        """To the last checkpoint. The next order starts the actors anew."""
        saved = checkpoints.load_own(self._folder, checkpoints.POLICY)
        self.state = _state_in(saved) if saved else None
        self.step = self.state_step = saved.meta["step"] if saved else 0
        self._has_actors, self._state_is_news, self._reward_sent = False, True, -1

    def _send(
        self,
        task: Gather | Imitate | Train | None,
        wants_state: bool = False,
        reward: RewardVersion | None = None,
    ) -> None:
        start = None
        if not self._has_actors:
            old_steps = self._experience.go_back_to(self.step)
            seed = [self.step, self._salt()]
            start = dataclasses.replace(self._start, seed=seed, experience=old_steps)
        state = self.state if self._state_is_news else None
        if reward and reward.number == self._reward_sent:
            reward = None
        self._pool.send(Order(self.step, task, wants_state, start, state, reward))
        self._reward_sent = reward.number if reward else self._reward_sent
        self._has_actors, self._is_waiting, self._state_is_news = True, True, False

    def _receive(self, deadline: float | None = None) -> list[Report]:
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
        self._is_waiting = False
        reports = [reply for reply in replies if isinstance(reply, Report)]
        if len(reports) < len(replies):
            self._go_back()
            log.warning("An actor was restarted. Carrying on from step %d.", self.step)
            return []
        self.step += min(report.updates for report in reports) * self.stride
        self._experience.add([piece for report in reports for piece in report.experience])
        states = [report.state for report in reports if report.state]
        if states:
            self.state = State(
                _average([s.policy for s in states]), _average([s.true_scale for s in states])
            )
            self.state_step, self._state_is_news = self.step, len(states) > 1
        return reports

    def take_up(self, checkpoint: Bundle) -> None:
        """Go on from an earlier policy, at the present step."""
        self.state, self._state_is_news = _state_in(checkpoint), True

    def checkpoint(self) -> Bundle:
        shape = {name: getattr(self._config, name) for name in ("algo", *POLICY_ARCHITECTURE)}
        meta = {"step": self.state_step, "spec": vars(self._spec), "architecture": shape}
        checkpoint = Bundle(meta)
        for group, arrays in vars(self.state).items():
            checkpoint.put(group, arrays)
        return checkpoint

    def save(self) -> None:
        if self.state:
            self._experience.save(self.state_step)
            checkpoints.save(self._folder, checkpoints.POLICY, self.state_step, self.checkpoint())


def _state_in(checkpoint: Bundle) -> State:
    return State(checkpoint.group("policy"), checkpoint.group("true_scale"))


def _average(states: list[Arrays]) -> Arrays:
    """All actors began the round from the same state, so this applies the mean of their updates.
    Each finds objects of its own at first, and all go on with the first actor's."""
    if len(states) == 1:
        return states[0]
    means = {name: np.mean([state[name] for state in states], axis=0) for name in states[0]}
    return {**means, **{k: x for k, x in states[0].items() if k.startswith(f"{OBJECTS}/")}}
