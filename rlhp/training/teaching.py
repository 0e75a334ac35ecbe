"""The train role's side of preferences: keep labels and predictor training level with the policy."""

from __future__ import annotations

import logging
import math
import time
from pathlib import Path
from typing import Any, Callable, Sequence

import numpy as np

from rlhp.config import PRETRAIN, TeacherSettings
from rlhp.core.progress import Progress
from rlhp.feedback import demonstrations
from rlhp.feedback.clips import Clip
from rlhp.feedback.collector import Collector
from rlhp.feedback.schedule import LabelSchedule
from rlhp.feedback.teachers import make_teacher
from rlhp.reward.model import RewardVersion
from rlhp.run.metadata import Metadata
from rlhp.system.commands import command
from rlhp.training.fitting import Fitting
from rlhp.training.lessons import Standing

log = logging.getLogger(__name__)
LOOK_AHEAD = 5  # labels that people may give early, when they are asked one by one
SCALE_CLIPS = 32
TIE_WINDOW, TIE_MINIMUM, TIE_ALARM = 200, 10, 0.9


class Teaching:
    def __init__(
        self,
        folder: Path,
        metadata: Metadata,
        collector: Collector,
        device: Any,
        progress: Progress,
        check: Callable[[], None],
    ) -> None:
        self._collector, self._store = collector, collector.store
        self._progress, self._check, config = progress, check, metadata.config
        self._teacher = None
        if config.synthetic_prefs:
            self._teacher = make_teacher(
                config.section(TeacherSettings), self._store.n_labels, config.seed, check
            )
        self._fitting = None
        if config.learns_reward:
            self._fitting = Fitting(folder, config, self._store, device, progress, self._tick)
        self._warned_of_ties = self._told_of_novelty = False
        self._folder, self._warned_of_exploitation = folder, False
        self.follow(metadata)

    def follow(self, metadata: Metadata) -> None:
        """Take up the metadata's lesson."""
        self._config, self._lesson = config, lesson = metadata.config, metadata.lesson
        self.schedule = LabelSchedule(
            min(lesson.first, config.n_prefs),
            config.n_prefs,
            config.total_steps,
            config.label_decay_steps,
            config.sittings,
            config.last_label_at,
            lesson.step,
        )
        progress = self._progress
        self._collector.allow(0, budget=config.n_prefs)
        progress.budget = config.n_prefs
        progress.labels_due, progress.sitting = (
            self.schedule.initial,
            self.schedule.initial - lesson.known,
        )
        if lesson.step and self._store.n_labels < self.schedule.initial:
            self._collector.start_afresh()
        progress.clips, progress.labels = self._collector.n_clips, self._store.n_labels

    def standing(self, step: int) -> Standing:
        return Standing.of(step, self._store, self._fitting.about() if self._fitting else None)

    @property
    def untrained_on(self) -> int:
        return self._fitting.untrained_on if self._fitting else 0

    def add_clips(self, clips: Sequence[Clip]) -> None:
        self._collector.add_clips(clips)
        self._progress.clips = self._collector.n_clips

    def wants_untrained_clips(self) -> int:
        return demonstrations.pairs_missing(self._store, few=self._config.test_mode)

    def prefer_demonstrations_to(self, clips: Sequence[Clip]) -> None:
        demonstrations.prefer_to(
            self._store, clips, np.random.default_rng([self._config.seed, 5, self._store.revision])
        )

    def first_clips_missing(self) -> int:
        """How many more clips the lesson's first labels need, or the reward's scale."""
        config, first = self._config, self.schedule.initial
        if config.mode == PRETRAIN:
            return 0
        wanted = 0
        if self._store.n_labels < first:
            wanted = min(2 * (first - self._lesson.known), config.max_segs)
            wanted = max(wanted, self._collector.n_clips + 2 * self._collector.out_of_clips)
        elif self._fitting and not self._collector.n_clips and not self._fitting.trainer.has_scale:
            wanted = SCALE_CLIPS
        self._progress.clips_due = wanted
        return max(0, wanted - self._collector.n_clips)

    def clips_wanted(self, step: int, next_step: int) -> int:
        """How many clips to record between two policy steps."""
        if self._store.n_labels >= self._config.n_prefs:
            return 0
        before, after = (
            math.ceil(self._config.clips_per_label * self.schedule.prepared(at))
            for at in (step, next_step)
        )
        return max(after - before, 2 * self._collector.out_of_clips)

    def open_early(self) -> None:
        """Let people start on the first clips while the rest are recorded."""
        if not self._teacher:
            self._collector.allow(
                min(self.schedule.initial, self._lesson.known + self._collector.n_clips // 2),
                self._lesson.step,
            )

    def collect_labels(self, step: int) -> float:
        """Get the labels that are due, as far as the clips allow; return the seconds spent on people."""
        collector, progress, config = self._collector, self._progress, self._config
        phase, began, is_first = progress.phase, time.monotonic(), step <= self._lesson.step
        due = progress.labels_due = self.schedule.due(step)
        if self._teacher:
            collector.allow(due, step)
            collector.consult(self._teacher, self._tick)
        else:
            if self._store.n_labels < due:
                progress.sitting = (
                    self.schedule.sitting_size(step) or self.schedule.initial - self._lesson.known
                )
                progress.next_sitting = None
            collector.allow(due + LOOK_AHEAD * (not is_first and not config.sittings), step)
            while (
                (is_first or not config.run_ahead)
                and self._store.n_labels < due
                and not collector.out_of_clips
            ):
                progress.phase = "labelling"
                self._tick()
                time.sleep(0.02)
        progress.phase, progress.labels = phase, self._store.n_labels
        self._warn_of_ties()
        return 0.0 if self._teacher else time.monotonic() - began

    def announce(self, step: int, speed: float) -> None:
        """Say how large the next sitting is, and about when it begins."""
        coming, progress = self.schedule.next_sitting(step), self._progress
        if self._store.n_labels >= progress.labels_due:
            progress.sitting = self.schedule.sitting_size(coming) if coming else 0
        progress.next_sitting = (coming - step) / speed if coming and speed else None

    def _tick(self) -> None:
        self._progress.labels = self._store.n_labels
        self._check()

    def train_predictors(self, step: int) -> None:
        if self._fitting and self._fitting.catch_up(self._lesson, step):
            self._collector.score_by(self._fitting.trainer.ensemble.clip_returns)

    def reward(self) -> RewardVersion | None:
        return self._fitting.reward() if self._fitting else None

    def save(self) -> None:
        if self._fitting:
            self._fitting.save()

    def close(self) -> None:
        self._collector.allow(0)
        self._collector.score_by(None)
        if self._fitting:
            self._fitting.trainer.ensemble.close()

    def metrics(self) -> dict[str, float]:
        self._progress.labels = self._store.n_labels
        metrics = {"labels/count": float(self._store.n_labels)}
        if self._store.n_labels:
            metrics["labels/tie_rate"] = self._tie_rate()
        return {**metrics, **(self._fitting.metrics() if self._fitting else {})}

    def first_tie_rate(self) -> float:
        """Of the labels on random play: how seldom anything happens by chance."""
        return self._store.tie_share(self._config.n_initial_prefs, newest=False)

    def needs_novelty(self) -> bool:
        """Whether the labels say too little to follow, while later ones could still say more."""
        store, config = self._store, self._config
        is_open = bool(store.spec.vector_size) and store.n_labels < config.n_prefs
        return is_open and not store.names_winners(config.novelty_until)

    def _tie_rate(self) -> float:
        return self._store.tie_share(TIE_WINDOW, newest=True)

    def _warn_of_ties(self) -> None:
        if self._warned_of_ties or self._store.n_labels < min(TIE_MINIMUM, self._config.n_prefs):
            return
        if self._config.trains_policy and self.needs_novelty():
            if not self._told_of_novelty:
                self._told_of_novelty = True
                log.info(
                    "Too few labels name a winner, so the policy explores until %d do.",
                    self._config.novelty_until,
                )
        elif self._tie_rate() >= TIE_ALARM:
            self._warned_of_ties = True
            log.warning(
                "%.0f%% of the latest labels are ties. A tie does not say what is better, so the "
                "predictors, and then the policy, have almost nothing to learn from. Random play "
                "may never score here: label in the browser and prefer any sign of progress, raise "
                "--clip_steps, or start from --demos or --load_policy_ckpt_dir.",
                100 * self._tie_rate(),
            )

    def warn_of_exploitation(self, fall: Callable[[], tuple[float, float] | None]) -> None:
        """A dip while labels still come is part of learning, and under a teacher with another goal the
        true return may well fall. So only a fall after the last label, against the teacher's wish, counts."""
        config = self._config
        follows_truth = self._teacher and self._teacher.follows_true_reward
        is_spent = (
            self._store.n_labels >= config.n_prefs and self._progress.step > self.schedule.settled
        )
        fallen = follows_truth and is_spent and not self._warned_of_exploitation and fall()
        if fallen:
            self._warned_of_exploitation = True
            log.warning(
                "The true return has fallen from %.4g to %.4g since the labels ran out, so the policy "
                "may be exploiting the predictors. More labels correct that: `%s`",
                *fallen,
                command("resume", self._folder, "--n_prefs", 2 * config.n_prefs or 100),
            )
