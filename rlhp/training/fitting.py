"""A run's reward: its trainer, its checkpoints, and what the page is told of it."""

from __future__ import annotations

import logging
import time
from pathlib import Path
from typing import Any, Callable

from rlhp.config import Config, RewardSettings
from rlhp.core.progress import Progress
from rlhp.feedback.schedule import Lesson
from rlhp.feedback.store.label_store import LabelStore
from rlhp.reward.kinds import make_trainer
from rlhp.reward.model import Predictors, RewardVersion
from rlhp.run import checkpoints

log = logging.getLogger(__name__)
SCORING_SHARE = 0.02  # of the time, at most


class Fitting:
    """`check` is called between pieces of work, and may raise to stop. In a mode that learns no
    reward, it never fits."""

    def __init__(
        self,
        folder: Path,
        config: Config,
        store: LabelStore,
        device: Any,
        progress: Progress,
        check: Callable[[], None],
    ) -> None:
        self._folder, self._store, self._progress, self._check = folder, store, progress, check
        self._learns, self.members = config.learns_reward, config.n_preds
        saved = checkpoints.load_own(folder, checkpoints.REWARD)
        settings = config.section(RewardSettings)
        self.trainer = make_trainer(store, settings, saved, config.seed, device, config.debug)
        self._has_weights = saved is not None and self.trainer.has_scale
        self._version: RewardVersion | None = None
        self._score_at, self._scored = 0.0, (-1, -1)

    @property
    def ensemble(self) -> Predictors:
        return self.trainer.ensemble

    @property
    def needs_clips(self) -> bool:
        """To measure the reward's scale on."""
        return self._learns and not self.trainer.has_scale and not self._store.typical_clips(1)

    @property
    def untrained_on(self) -> int:
        """How many changes to the labels are newer than the reward."""
        return (self._store.revision - self.trainer.revision) * self._learns

    def labels_per_fit(self) -> int:
        return self.trainer.labels_per_fit()

    def fit(self, lesson: Lesson, step: int) -> bool:
        """Do the training that is due; return whether the reward is new to the caller."""
        if not self._learns:
            return False
        trainer, progress, since = self.trainer, self._progress, self.trainer.since
        phase = progress.phase
        for is_worth_saving in trainer.fit(lesson, step):
            self._has_weights, self._version = trainer.has_scale or trainer.batches > 0, None
            progress.phase = "pretraining" if phase == "gathering" else phase
            progress.batches, progress.batches_due = trainer.batches, trainer.batches_due
            progress.labels = self._store.n_labels
            if trainer.batches < trainer.batches_due:
                progress.metrics = {**progress.metrics, **trainer.metrics()}
            if is_worth_saving:
                self._write()
            self._check()
        progress.phase = phase
        progress.goal_changed, progress.trains_from = bool(trainer.since), trainer.since
        if trainer.since != since:
            log.info(
                "The new labels teach another goal: one reward cannot explain both them and the earlier "
                "ones. So the reward starts afresh, without those %d. They stay in the run's folder.",
                lesson.known,
            )
        is_new, self._version = self._version is None, self._version or trainer.version()
        return is_new

    def reward(self) -> RewardVersion | None:
        """As of the last fit."""
        return self._version

    def metrics(self) -> dict[str, float]:
        if self._progress.url and time.monotonic() > self._score_at:
            self._score()
        right, scored = self._progress.held_out
        accuracy = {"predictor/held_out_accuracy": right / scored} if scored else {}
        return {**self.trainer.metrics(), **accuracy}

    def _score(self) -> None:
        began, now = time.monotonic(), (self.trainer.batches, self._store.revision)
        if self._has_weights and now != self._scored:
            self._scored, self._progress.held_out = now, self.trainer.held_out_score()
            self._score_at = began + (time.monotonic() - began) / SCORING_SHARE

    def save(self) -> None:
        self._write()
        if self._progress.url:
            self._score()

    def _write(self) -> None:
        if self._has_weights and not self.needs_clips:
            pairs = self.trainer.batches * self.trainer.batch_pairs
            checkpoints.save(self._folder, checkpoints.REWARD, pairs, self.trainer.checkpoint())

    def close(self) -> None:
        self.ensemble.close()
