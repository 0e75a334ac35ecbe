"""Watch a run: keep its curves, films and totals."""

from __future__ import annotations

import collections
import dataclasses
import time
from pathlib import Path
from typing import Callable, Sequence

from rlhp.run.curves import Curves, Totals
from rlhp.run.metadata import Metadata
from rlhp.system.signals import Stop
from rlhp.teaching import Teaching
from rlhp.training.rollouts.dispatch import Actors, Watcher
from rlhp.training.rollouts.messages import Report
from rlhp.training.status.previews import Filmer

RECENT_ROUNDS = 5


class Monitor(Watcher):
    """`is_superseded` says whether people have asked for another lesson in place of this one."""

    def __init__(
        self,
        folder: Path,
        metadata: Metadata,
        actors: Actors,
        teaching: Teaching | None,
        stop: Stop,
        is_superseded: Callable[[], bool],
        wall_seconds: Callable[[], float],
    ) -> None:
        self._folder, self._actors, self._teaching = folder, actors, teaching
        self._is_superseded, self._wall_seconds = is_superseded, wall_seconds
        self._earlier, self._training_seconds = Totals.read(folder), 0.0
        self._curves = Curves(folder, actors.step, with_predicted=metadata.config.has_labels)
        self._filmer = Filmer(folder, metadata, stop) if metadata.config.is_filmed else None
        self._rounds: collections.deque[tuple[int, float]] = collections.deque(maxlen=RECENT_ROUNDS)
        self.metrics: dict[str, float] = {}
        self.follow(metadata)

    def follow(self, metadata: Metadata) -> None:
        """Take up a lesson."""
        self._config, self._schedule = metadata.config, metadata.schedule
        self.is_training = False
        self._clock = self._now()

    @property
    def step(self) -> int:
        return self._actors.step

    @property
    def points(self) -> list[dict[str, float]]:
        return self._curves.points

    def _now(self) -> float:
        """On a clock that stands still while the run waits for people."""
        return time.monotonic() - (self._teaching.waited if self._teaching else 0)

    def training_begins(self) -> None:
        self.is_training, self._clock = True, self._now()

    def goes_on(self) -> bool:
        return not self._is_superseded()

    def wants_state(self, step: int) -> bool:
        is_sitting = self._schedule.due(step) > self._schedule.due(self._actors.step)
        is_waited_for = is_sitting and self._config.asks_people and self._config.sittings
        return bool(self._filmer and (self._filmer.is_ready or is_waited_for))

    def before_waiting(self) -> None:
        self.film(is_free=True)

    def record(self, reports: Sequence[Report]) -> None:
        """After a round; with no reports, before the first."""
        config, step, is_due = self._config, self.step, self._actors.is_due
        total_steps = config.total_steps * config.trains_policy
        for report in reports:
            self._curves.take(step, report.episodes, report.metrics)
        if reports:
            self._time(reports[0])
        metrics = self._curves.latest(total_steps)
        seconds = self._earlier.training_seconds + self._training_seconds
        if step and seconds:
            metrics["speed/steps_per_second"] = step / seconds
        if self._teaching:
            if config.serves_page:
                self._teaching.score(is_last=step >= total_steps)
            metrics.update(self._teaching.metrics())
        self.metrics = metrics
        self._curves.show(step, total_steps, metrics)
        if is_due(config.log_interval, step):
            self._curves.write(step, metrics)
        if reports and is_due(config.policy_ckpt_interval, step):
            self.flush()
        self.film()

    def _time(self, report: Report) -> None:
        seconds, self._clock = self._now() - self._clock, self._now()
        self._training_seconds += seconds
        if any(name.startswith("policy/") for name in report.metrics):  # a warm-up is far quicker
            self._rounds.append((report.updates * self._actors.stride, seconds))

    def seconds_until(self, step: int) -> float | None:
        """Of training, at the recent speed."""
        rounds = list(self._rounds)
        if not rounds:
            return None
        steps, seconds = map(sum, zip(*rounds))
        return (step - self.step) * seconds / steps

    def film(self, is_last: bool = False, is_free: bool = False) -> None:
        if self._filmer:
            state, step = self._actors.state, self._actors.state_step
            reward = self._teaching.reward if self._teaching and step else None
            weights = state.policy if state and step else None
            self._filmer.offer(weights, reward, step, is_last, is_free)

    def totals(self) -> Totals:
        earlier = self._earlier
        return dataclasses.replace(
            earlier,
            wall_seconds=round(earlier.wall_seconds + self._wall_seconds(), 2),
            training_seconds=earlier.training_seconds + self._training_seconds,
            retries=earlier.retries + self._actors.retries,
        )

    def flush(self) -> None:
        self._curves.flush()
        self.totals().write(self._folder, self.points)

    def close(self) -> None:
        if self._filmer:
            self._filmer.close()
        self._curves.close()
