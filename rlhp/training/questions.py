"""A lesson's questions: which clips to record for them, and getting the answers that are due."""

from __future__ import annotations

import time
from typing import Callable, Sequence

from rlhp.config import LINEAR, PRETRAIN, TeacherSettings
from rlhp.core.progress import Progress
from rlhp.feedback.clips import Clip
from rlhp.feedback.collector import Collector
from rlhp.feedback.teachers import make_teacher
from rlhp.reward.model import Predictors
from rlhp.run.metadata import Metadata

FIRST_CLIPS_PER_LABEL, CLIPS_PER_LABEL = 3, 6  # to choose from
STEPS_PER_LABEL = 450  # at least, for vectors: short clips must not let a rare goal go unrecorded
CLIPS_AT_FIRST, CLIPS_AT_ONCE = 4, 64  # so that people can start as soon as a few exist
CLIPS_TO_WATCH = 60  # in a lesson without any labels to come, for the advice and the report
SCALE_CLIPS = 32
LOOK_AHEAD = 5  # labels that people may give early, when they are asked one by one
MOSTLY_TIES = 0.8


class Questions:
    """They go to people, or to a synthetic teacher. `check` may raise to abandon a wait.

    `waited` is the time that has been spent waiting for people, in seconds.
    """

    def __init__(
        self,
        metadata: Metadata,
        collector: Collector,
        progress: Progress,
        check: Callable[[], None],
    ) -> None:
        self._config, self._lesson = config, lesson = metadata.config, metadata.lesson
        self._schedule, self._collector, self._store = metadata.schedule, collector, collector.store
        self._progress, self._check, self.waited = progress, check, 0.0
        self._teacher = None
        if config.synthetic_prefs:
            settings = config.section(TeacherSettings)
            self._teacher = make_teacher(settings, self._store.n_labels, config.seed, check)
        collector.allow(0, budget=config.n_prefs)
        if lesson.step and self.lacks_first_labels():
            collector.start_afresh()
        progress.budget, progress.labels_due = config.n_prefs, self._schedule.initial
        progress.sitting = self._schedule.initial - lesson.known
        progress.clips, progress.labels = collector.n_clips, self._store.n_labels

    def lacks_first_labels(self) -> bool:
        return self._config.mode != PRETRAIN and self._store.n_labels < self._schedule.initial

    def clips_to_gather(self, for_the_scale: bool) -> int:
        """How many to record next, before the policy trains."""
        have, wanted = self._collector.n_clips, SCALE_CLIPS * for_the_scale
        if self.lacks_first_labels():
            labels = self._schedule.initial - self._lesson.known
            wanted = min(FIRST_CLIPS_PER_LABEL * labels, self._config.max_segs)
            wanted = max(wanted, have + 2 * self._collector.out_of_clips)
        self._progress.clips_due = wanted
        most = CLIPS_AT_ONCE if have or self._teacher else CLIPS_AT_FIRST
        return min(most, max(0, wanted - have))

    def share_to_record(self, step: int) -> float:
        """Of the steps that the policy is about to play."""
        if self._collector.out_of_clips:
            return 1.0
        config, schedule = self._config, self._schedule
        length = max(1, config.total_steps - self._lesson.step)
        to_watch = CLIPS_TO_WATCH / ((1 - schedule.last_at) * length + 1) * bool(config.n_prefs)
        steps = max(
            CLIPS_PER_LABEL * config.clip_steps, STEPS_PER_LABEL * (config.reward_model == LINEAR)
        )
        return min(1.0, steps * schedule.rate(step) or to_watch * config.clip_steps)

    def add_clips(self, clips: Sequence[Clip]) -> None:
        self._collector.add_clips(clips)
        self._progress.clips = self._collector.n_clips
        if not self._teacher and self.lacks_first_labels():  # people start while more are recorded
            early = self._lesson.known + self._collector.n_clips // 2
            self._collector.allow(min(self._schedule.initial, early), self._lesson.step)

    def choose_by(self, ensemble: Predictors, members: int) -> None:
        self._collector.score_by(ensemble.clip_returns, members)

    def ask(
        self, step: int, before_waiting: Callable[[], None], every: int, refit: Callable[[], None]
    ) -> None:
        """Get the labels that are due, as far as the clips allow. `refit` after `every` so many."""
        progress, store, due = self._progress, self._store, self._schedule.due(step)
        phase, is_first = progress.phase, step <= self._lesson.step
        progress.labels_due = due
        if not self._teacher:
            is_one_by_one = not is_first and not self._config.sittings
            self._collector.allow(due + LOOK_AHEAD * is_one_by_one, step)
            if store.n_labels < due:
                first = self._schedule.initial - self._lesson.known
                progress.sitting = self._schedule.sitting_size(step) or first
                progress.next_sitting = None
            if self._config.run_ahead and not is_first:
                return
            if store.n_labels < due and not is_one_by_one:
                before_waiting()
        while store.n_labels < due and not self._collector.out_of_clips:
            enough = store.n_labels + every
            self._collect(enough if enough + every // 2 < due else due, step)
            if store.n_labels < due and store.n_labels >= enough:
                refit()
        progress.phase, progress.labels = phase, store.n_labels

    def _collect(self, labels: int, step: int) -> None:
        if self._teacher:
            self._collector.allow(labels, step)
            self._collector.consult(self._teacher, self._tick)
            return
        began, self._progress.phase = time.monotonic(), "labelling"
        while self._store.n_labels < labels and not self._collector.out_of_clips:
            self._tick()
            time.sleep(0.02)
        self.waited += time.monotonic() - began

    def _tick(self) -> None:
        self._progress.labels = self._store.n_labels
        self._check()

    def began_with_ties(self) -> bool:
        """Whether the labels on random play say that little happens by chance."""
        return self._store.tie_share(self._config.n_initial_prefs, newest=False) >= MOSTLY_TIES

    @property
    def follows_true_reward(self) -> bool:
        return bool(self._teacher and self._teacher.follows_true_reward)

    def close(self) -> None:
        self._collector.allow(0)
        self._collector.score_by(None)
