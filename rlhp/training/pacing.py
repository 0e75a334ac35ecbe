"""The pace of a lesson in training: when to ask, and how many clips to record for the questions."""

from __future__ import annotations

import math
from typing import Any, Callable

from rlhp.config import PRETRAIN, SUMS_OF_TERMS, like
from rlhp.core.parts import Part
from rlhp.core.specs import EnvSpec
from rlhp.run.metadata import Metadata
from rlhp.teaching import Teaching


class Pacing(Part):
    reads = (
        "n_prefs",
        "n_initial_prefs",
        "sittings",
        "label_decay_steps",
        "last_label_at",
        "stops_early",
        "last_prefs",
    )
    FIRST_CLIPS_PER_LABEL, CLIPS_PER_LABEL = 3, 6  # to choose from
    STEPS_PER_LABEL = 450  # at least, for vectors, so that a rare goal is recorded
    CLIPS_AT_FIRST, CLIPS_AT_ONCE = 4, 64  # so that people can start as soon as a few exist
    CLIPS_TO_WATCH = 60  # in a lesson without any labels to come, for the verdict and the report
    SCALE_CLIPS = 32
    LOOK_AHEAD = 5  # labels that people may give early, when they are asked one by one
    FEWEST_LABELS = 60  # of a lesson that stops early
    BATCH = 10  # labels between two looks at the reward
    CHECK = 4  # labels in every other sitting, even so, since a settled reward may still be wrong
    LONGEST_SITTING = 2  # times the planned size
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
        self._last_due = self.schedule.initial
        self._sizes: list[int] = []  # of the later sittings so far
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
        least = self.STEPS_PER_LABEL * (like(config.reward_model) in SUMS_OF_TERMS)
        steps = max(self.CLIPS_PER_LABEL * config.clip_steps, least)
        return min(1.0, steps * schedule.rate(step) or to_watch * config.clip_steps)

    def ask(self, step: int, before_waiting: Callable[[], None]) -> None:
        """Get the labels that are due."""
        config, due, is_later = self._config, self.schedule.due(step), step > self._lesson.step
        is_one_by_one, asks_people = is_later and not config.sittings, not self._teaching.teacher
        waits = not (asks_people and config.run_ahead and is_later)
        if config.stops_early and is_later and waits and not is_one_by_one:
            self._ask_as_needed(due, step, before_waiting)
            return
        if asks_people and waits and not is_one_by_one and self._store.n_labels < due:
            before_waiting()
        self._teaching.ask(due, step, self.LOOK_AHEAD * is_one_by_one, waits)

    def _ask_as_needed(self, due: int, step: int, before_waiting: Callable[[], None]) -> None:
        """A sitting ends once the reward is settled. What it leaves, a later one may use."""
        teaching, store, known = self._teaching, self._store, self._store.n_labels
        if due <= self._last_due:
            return
        most = min(due, known + self.LONGEST_SITTING * self.schedule.sitting_size(step))
        while store.n_labels < most and not teaching.collector.out_of_clips:
            is_settled = (
                store.n_labels >= self._lesson.known + self.FEWEST_LABELS and teaching.is_settled()
            )
            if is_settled and (store.n_labels > known or self._sizes[-1:] != [0]):
                break
            if store.n_labels == known and not teaching.teacher:
                before_waiting()
            batch = min(most, store.n_labels + (self.CHECK if is_settled else self.BATCH))
            teaching.ask(batch, step, min(self.LOOK_AHEAD, most - batch))
            teaching.fit(step)
        teaching.ask(min(store.n_labels, most), step)
        self._last_due, self._sizes = due, [*self._sizes, store.n_labels - known]

    def ask_last(self, step: int) -> None:
        """Those that the choice of policy left over."""
        if not self._config.stops_early:
            self._teaching.ask(self._config.n_prefs, step, waits=not self._config.run_ahead)

    def sitting_size(self, step: int) -> int:
        """Of the one that is under way, or 0 if that is not known beforehand."""
        if step == self._lesson.step:
            return self.first_sitting
        is_known = not self._config.stops_early and step < self._config.total_steps
        return self.schedule.sitting_size(step) * is_known

    def likely_size(self, step: int) -> int:
        """Of the sitting at that step: as planned, or like the last two."""
        last = self._sizes[-2:]
        return math.ceil(sum(last) / len(last)) if last else self.schedule.sitting_size(step)

    def likely_labels(self, step: int) -> int:
        """In the whole run."""
        if not self._sizes:
            return self._config.n_prefs
        coming = sum(self.likely_size(x) for x in self.schedule.sitting_steps if x > step)
        return min(self._config.n_prefs, max(self._store.n_labels, self._teaching.due) + coming)

    def began_with_ties(self) -> bool:
        """Whether the labels on random play say that little happens by chance."""
        share = self._store.tie_share(self._config.n_initial_prefs, newest=False)
        return share >= self.MOSTLY_TIES
