"""The pace of a lesson in training: when to ask, and how many clips to record for the questions."""

from __future__ import annotations

from typing import Any, Callable

from rlhp.config import LINEAR, PRETRAIN, like
from rlhp.core.parts import Part
from rlhp.core.specs import EnvSpec
from rlhp.run.metadata import Metadata
from rlhp.teaching import Teaching


class Pacing(Part):
    reads = ("n_prefs", "n_initial_prefs", "sittings", "label_decay_steps", "last_label_at")
    FIRST_CLIPS_PER_LABEL, CLIPS_PER_LABEL = 3, 6  # to choose from
    STEPS_PER_LABEL = (
        450  # at least, for vectors: short clips must not let a rare goal go unrecorded
    )
    CLIPS_AT_FIRST, CLIPS_AT_ONCE = 4, 64  # so that people can start as soon as a few exist
    CLIPS_TO_WATCH = 60  # in a lesson without any labels to come, for the advice and the report
    SCALE_CLIPS = 32
    LOOK_AHEAD = 5  # labels that people may give early, when they are asked one by one
    MOSTLY_TIES = 0.8

    @classmethod
    def settings_read(cls, settings: Any, spec: EnvSpec) -> set[str]:
        return super().settings_read(settings, spec) | (
            {"run_ahead"} if settings.asks_people else set()
        )

    def __init__(self, metadata: Metadata, teaching: Teaching) -> None:
        self._config, self._lesson = metadata.config, metadata.lesson
        self._teaching, self._store = teaching, teaching.store
        self.schedule, self.clips_due = metadata.schedule, 0
        self.first_sitting = self.schedule.initial - self._lesson.known

    def lacks_first_labels(self) -> bool:
        return self._config.mode != PRETRAIN and self._store.n_labels < self.schedule.initial

    def clips_to_gather(self) -> int:
        """How many to record next, before the policy trains."""
        teaching, collector = self._teaching, self._teaching.collector
        have, wanted = collector.n_clips, self.SCALE_CLIPS * teaching.needs_clips
        if self.lacks_first_labels():
            wanted = min(self.FIRST_CLIPS_PER_LABEL * self.first_sitting, self._config.max_segs)
            wanted = max(wanted, have + 2 * collector.out_of_clips)
        self.clips_due = wanted
        most = self.CLIPS_AT_ONCE if have or teaching.teacher else self.CLIPS_AT_FIRST
        return min(most, max(0, wanted - have))

    def let_people_start(self) -> None:
        """While more of the first clips are recorded."""
        if not self._teaching.teacher and self.lacks_first_labels():
            early = self._lesson.known + self._teaching.collector.n_clips // 2
            self._teaching.invite(min(self.schedule.initial, early), self._lesson.step)

    def share_to_record(self, step: int) -> float:
        """Of the steps that the policy is about to play."""
        if self._teaching.collector.out_of_clips:
            return 1.0
        config, schedule = self._config, self.schedule
        unlabelled = (1 - schedule.last_at) * max(1, config.total_steps - self._lesson.step) + 1
        to_watch = self.CLIPS_TO_WATCH / unlabelled * bool(config.n_prefs)
        least = self.STEPS_PER_LABEL * (like(config.reward_model) == LINEAR)
        steps = max(self.CLIPS_PER_LABEL * config.clip_steps, least)
        return min(1.0, steps * schedule.rate(step) or to_watch * config.clip_steps)

    def ask(self, step: int, before_waiting: Callable[[], None]) -> None:
        """Get the labels that are due."""
        config, due, is_later = self._config, self.schedule.due(step), step > self._lesson.step
        is_one_by_one, asks_people = is_later and not config.sittings, not self._teaching.teacher
        waits = not (asks_people and config.run_ahead and is_later)
        if asks_people and waits and not is_one_by_one and self._store.n_labels < due:
            before_waiting()
        self._teaching.ask(due, step, self.LOOK_AHEAD * is_one_by_one, waits)

    def began_with_ties(self) -> bool:
        """Whether the labels on random play say that little happens by chance."""
        share = self._store.tie_share(self._config.n_initial_prefs, newest=False)
        return share >= self.MOSTLY_TIES
