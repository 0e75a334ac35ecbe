"""Watch a run: keep its curves, films, advice and totals, and save its policy when that is due."""

from __future__ import annotations

import collections
import dataclasses
import logging
import time
from pathlib import Path
from typing import Callable, NamedTuple, Sequence

from rlhp.core.progress import Progress
from rlhp.feedback.store.label_store import LabelStore
from rlhp.run.curves import Curves, Totals
from rlhp.run.metadata import Metadata
from rlhp.system.commands import command
from rlhp.system.signals import Stop
from rlhp.training.fitting import Fitting
from rlhp.training.questions import Questions
from rlhp.training.rollouts.dispatch import Actors, Watcher
from rlhp.training.rollouts.messages import Report
from rlhp.training.status import advice
from rlhp.training.status.previews import Filmer

log = logging.getLogger(__name__)
TIE_WINDOW = 200
RECENT_ROUNDS = 5


class Feedback(NamedTuple):
    """The parts that only a lesson with labels has."""

    store: LabelStore
    questions: Questions
    fitting: Fitting


class Monitor(Watcher):
    """`is_superseded` says whether people have asked for another lesson in place of this one."""

    def __init__(
        self,
        folder: Path,
        metadata: Metadata,
        actors: Actors,
        progress: Progress,
        stop: Stop,
        is_superseded: Callable[[], bool],
        wall_seconds: Callable[[], float],
    ) -> None:
        self._folder, self._actors, self._progress = folder, actors, progress
        self._is_superseded, self._wall_seconds = is_superseded, wall_seconds
        progress.step = actors.step
        self._earlier, self._training_seconds = Totals.read(folder), 0.0
        self._curves = Curves(folder, progress, with_predicted=metadata.config.has_labels)
        self._filmer = Filmer(folder, metadata, stop) if metadata.config.is_filmed else None
        self._rounds: collections.deque[tuple[int, float]] = collections.deque(maxlen=RECENT_ROUNDS)
        self.follow(metadata, None)

    def follow(self, metadata: Metadata, feedback: Feedback | None) -> None:
        """Take up a lesson."""
        self._config, self._schedule, self._feedback = metadata.config, metadata.schedule, feedback
        self._progress.total_steps = self._config.total_steps * self._config.trains_policy
        self._progress.phase, self._progress.advice = "gathering", []
        self._advised_at, self._warned_of_exploitation = -1, False
        self._clock = self._now()

    def _now(self) -> float:
        """On a clock that stands still while the run waits for people."""
        return time.monotonic() - (self._feedback.questions.waited if self._feedback else 0)

    def training_begins(self) -> None:
        self._progress.phase, self._clock = "training", self._now()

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
        progress, step, is_due = self._progress, self._actors.step, self._actors.is_due
        for report in reports:
            self._curves.take(report.episodes, report.metrics)
        if reports:
            self._time(reports[0])
        metrics = self._curves.latest()
        seconds = self._earlier.training_seconds + self._training_seconds
        if step and seconds:
            metrics["speed/steps_per_second"] = step / seconds
        if self._feedback:
            store, _, fitting = self._feedback
            progress.labels = store.n_labels
            metrics.update({"labels/count": float(store.n_labels), **fitting.metrics()})
            if store.n_labels:
                metrics["labels/tie_rate"] = store.tie_share(TIE_WINDOW, newest=True)
            self._announce(step)
        self._curves.show(metrics)
        if self._feedback:
            self._advise(self._feedback, step)
        if is_due(self._config.log_interval, step):
            self._curves.write(metrics)
        if reports and is_due(self._config.policy_ckpt_interval, step):
            self.save()
        self.film()

    def stepped(self, step: int) -> None:
        self._progress.step = step

    def _time(self, report: Report) -> None:
        seconds, self._clock = self._now() - self._clock, self._now()
        self._training_seconds += seconds
        if any(name.startswith("policy/") for name in report.metrics):  # a warm-up is far quicker
            self._rounds.append((report.updates * self._actors.stride, seconds))

    def _announce(self, step: int) -> None:
        """Say how large the next sitting is, and about when it begins."""
        coming, progress = self._schedule.next_sitting(step), self._progress
        progress.next_sitting = None
        if progress.labels >= progress.labels_due:
            progress.sitting = self._schedule.sitting_size(coming) if coming else 0
            if coming and self._rounds:
                steps, seconds = map(sum, zip(*self._rounds))
                progress.next_sitting = (coming - step) * seconds / steps

    def _advise(self, feedback: Feedback, step: int) -> None:
        """Whenever the labels have grown by a twentieth of the budget, and at the end."""
        config, progress, store = self._config, self._progress, feedback.store
        is_over = step >= config.total_steps or not config.trains_policy
        more = command("resume", self._folder, "--n_prefs", 2 * config.n_prefs or 100)
        if is_over or store.n_labels > self._advised_at + config.n_prefs // 20:
            self._advised_at = store.n_labels
            trainer = feedback.fitting.trainer if feedback.fitting.reward() else None
            findings = advice.findings(store, trainer, step, is_over)
            progress.advice = [advice.sentence(x, more, config.asks_people) for x in findings]
        # A dip while labels still come is part of learning, and under a teacher with another goal the
        # true return may well fall. So only a fall after the last label, against the teacher's wish, counts.
        is_spent = store.n_labels >= config.n_prefs and step > self._schedule.settled
        if is_spent and feedback.questions.follows_true_reward and not self._warned_of_exploitation:
            fallen = self._curves.fall()
            if fallen:
                self._warned_of_exploitation = True
                log.warning(
                    "The true return has fallen from %.4g to %.4g since the labels ran out, so the "
                    "policy may be exploiting the predictors. More labels correct that: `%s`",
                    *fallen,
                    more,
                )

    def film(self, is_last: bool = False, is_free: bool = False) -> None:
        if self._filmer:
            state, step = self._actors.state, self._actors.state_step
            reward = self._feedback.fitting.reward() if self._feedback and step else None
            if is_last:
                self._progress.phase = "filming"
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

    def save(self) -> None:
        self._actors.save()
        self._curves.flush()
        self.totals().write(self._folder, self._progress.curves)

    def close(self) -> None:
        if self._filmer:
            self._filmer.close()
        self._curves.close()
