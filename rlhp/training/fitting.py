"""The reward trainer's role: how much the predictors train and when, and their checkpoints."""

from __future__ import annotations

import logging
import math
import time
from pathlib import Path
from typing import Any, Callable

from rlhp.config import Config, RewardSettings
from rlhp.core.progress import Progress
from rlhp.feedback.store.label_store import LabelStore
from rlhp.reward import goals
from rlhp.reward.model import RewardVersion
from rlhp.reward.trainer import RewardTrainer
from rlhp.run import checkpoints
from rlhp.run.metadata import Lesson

log = logging.getLogger(__name__)
WORTH_SAVING = 50  # batches in one go, as after a sitting
REFIT_GROWTH = 0.1
SCORING_SHARE = 0.02  # of the time, at most


class Fitting:
    """`tick` is called before each batch, and may raise to stop."""

    def __init__(
        self,
        folder: Path,
        config: Config,
        store: LabelStore,
        device: Any,
        progress: Progress,
        tick: Callable[[], None],
    ) -> None:
        self._folder, self._store, self._progress, self._tick = folder, store, progress, tick
        self._settings = config.section(RewardSettings)
        self.trainer = RewardTrainer(store, self._settings, device, config.seed, config.debug)
        saved = checkpoints.load_own(folder, checkpoints.REWARD)
        if saved:
            self.trainer.restore(saved)
        meta = saved.meta if saved else {}
        self._has_weights, self._saved_epochs = saved is not None, self.trainer.epochs
        # The pairs that the lesson's later labels have added, and the last change that they cover.
        self._extra_pairs, self._revision = meta.get("extra_pairs", 0), meta.get("revision", 0)
        self._extra_since = meta.get("extra_since", 0)
        self._version: RewardVersion | None = None
        self._score_at, self._scored = 0.0, (-1, -1)

    def about(self) -> dict[str, Any]:
        counts = {"batches": self.trainer.batches, "batch_pairs": self._settings.batch_pairs}
        return {
            **counts,
            "revision": self._revision,
            "extra_pairs": self._extra_pairs,
            "extra_since": self._extra_since,
        }

    @property
    def untrained_on(self) -> int:
        return self._store.revision - self._revision

    def catch_up(self, lesson: Lesson, step: int) -> bool:
        """Train the batches that are due; return whether the weights are new to the caller."""
        settings, trainer, progress = self._settings, self.trainer, self._progress
        if self._extra_since != lesson.pairs:
            self._extra_pairs, self._extra_since = 0, lesson.pairs
        if step > lesson.step:
            self._extra_pairs += self._make_room(max(0, self.untrained_on))
        if trainer.focus != lesson.focus:
            self._take_up(lesson)
        self._revision, progress.goal_changed = self._store.revision, bool(trainer.since)
        progress.trains_from = trainer.since
        steady = (
            max(0, step - lesson.step) / settings.steps_per_pair if settings.steps_per_pair else 0
        )
        progress.batches_due = math.floor(
            (lesson.pairs + self._extra_pairs + steady) / settings.batch_pairs
        )
        is_much = progress.batches_due - trainer.batches >= WORTH_SAVING
        while trainer.batches < progress.batches_due:
            self._tick()
            trainer.train_batch()
            progress.batches, self._has_weights, self._version = trainer.batches, True, None
            progress.metrics = {**progress.metrics, **trainer.metrics()}
            is_due = (
                trainer.epochs - self._saved_epochs
                >= settings.reward_predictor_ckpt_interval - 1e-6
            )
            if is_due:
                self._write()
        if is_much:
            self._write()
        return self._version is None

    def _make_room(self, labels: int) -> float:
        """For so many new labels; return the pairs to train on. Predictors that only ever train on have
        learned the earlier mistakes by heart, before there were labels enough to outvote them."""
        settings = self._settings
        if settings.refit_epochs and labels > REFIT_GROWTH * (self._store.n_labels - labels):
            return settings.refit_epochs * max(self.trainer.forget(), settings.batch_pairs)
        return labels * settings.batches_per_label * settings.batch_pairs

    def _take_up(self, lesson: Lesson) -> None:
        result = goals.contest(self.trainer, lesson.focus, self._store, self._settings, self._tick)
        self.trainer.focus = lesson.focus
        if result.is_another_goal:
            self.trainer.start_over()
            log.info(
                "The new labels teach another goal: the reward so far predicts %d of their %d "
                "winners, and one learned from them alone %d. So the reward starts afresh, without "
                "the %d earlier labels. They stay in the run's folder.",
                result.old,
                result.labels,
                result.new,
                lesson.known,
            )

    def reward(self) -> RewardVersion:
        self._version = self._version or self.trainer.version()
        return self._version

    def metrics(self) -> dict[str, float]:
        if self._progress.url and time.monotonic() > self._score_at:
            self._score()
        right, scored = self._progress.held_out
        return {
            **self.trainer.metrics(),
            **({"predictor/held_out_accuracy": right / scored} if scored else {}),
        }

    def _score(self) -> None:
        began, now = time.monotonic(), (self.trainer.batches, self._store.revision)
        if now != self._scored:
            self._scored, self._progress.held_out = now, self.trainer.held_out_score()
            self._score_at = began + (time.monotonic() - began) / SCORING_SHARE

    def save(self) -> None:
        self._write()
        if self._progress.url:
            self._score()

    def _write(self) -> None:
        if self._has_weights and (self.trainer.has_scale or self._store.typical_clips(1)):
            checkpoint = self.trainer.checkpoint()
            checkpoint.meta.update(self.about())
            pairs = self.trainer.batches * self._settings.batch_pairs
            checkpoints.save(self._folder, checkpoints.REWARD, pairs, checkpoint)
            self._saved_epochs = self.trainer.epochs
