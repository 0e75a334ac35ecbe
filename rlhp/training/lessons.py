"""Teach a run more: spread new labels from its current step, and train long enough for them to matter."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass
from typing import Any

from rlhp.config import GATHER, PRETRAIN
from rlhp.core.parts import Part
from rlhp.feedback.schedule import Lesson
from rlhp.feedback.store.label_store import LabelStore
from rlhp.run.metadata import Metadata


class LaterLessons(Part):
    SHORTEST = 0.5  # of the first lesson's steps, for a lesson with few labels
    LEAST_EPOCHS, LEAST_FIRST_SHARE = 10, 0.25


@dataclass(frozen=True)
class Standing:
    """How far a run has come. `is_behind`: labels have changed since the predictors last trained."""

    step: int = 0
    pairs: int = 0
    labels: int = 0
    next_position: int = 0
    is_behind: bool = False

    @classmethod
    def of(cls, step: int, store: LabelStore | None, trained: dict[str, Any] | None) -> Standing:
        """`trained` is what the predictors' checkpoint says of them."""
        if store is None:
            return cls(step)
        return cls(
            step,
            trained["batches"] * trained.get("batch_pairs", 0) if trained else 0,
            store.n_labels,
            max((label.position + 1 for label in store.history(1)), default=0),
            bool(trained and trained.get("revision", 0) != store.revision),
        )


def carried_on(
    metadata: Metadata,
    changes: dict[str, Any],
    now: Standing,
    is_asked_for: bool = False,
    is_new_goal: bool = False,
) -> Metadata:
    """The metadata with these settings changed, and in a new lesson if that calls for one. One that
    `is_asked_for` begins even if it has fewer labels than were still to come."""
    old, lesson = metadata.config, metadata.lesson
    is_spent = old.stops_early and now.step >= old.total_steps
    planned = now.labels if is_spent else old.n_prefs
    budget = max(changes.get("n_prefs", old.n_prefs), now.labels)
    settings = {**changes, "n_prefs": budget} if old.has_labels else dict(changes)
    if "n_prefs" in changes and old.stops_early:
        settings.setdefault("stops_early", False)
    if old.mode in (GATHER, PRETRAIN):
        count = budget if old.mode == GATHER else now.labels
        settings.update(n_prefs=count, n_initial_prefs=count)
    elif old.has_labels and budget < old.n_initial_prefs:
        settings["n_initial_prefs"] = budget

    is_over = now.step >= old.total_steps or (old.mode == PRETRAIN and now.pairs >= lesson.pairs)
    asks_more = is_asked_for or ("n_prefs" in changes and budget > max(planned, now.labels))
    asks_more = asks_more and old.learns_reward
    has_news = asks_more or (
        old.learns_reward and is_over and (now.is_behind or now.labels > old.n_prefs)
    )
    length = changes.get("million_timesteps", old.million_timesteps)
    if has_news and now.step and "million_timesteps" not in changes:
        share = min(
            max((budget - now.labels) / max(1, lesson.usual_labels), LaterLessons.SHORTEST), 1.0
        )
        length = settings["million_timesteps"] = max(
            length, round(now.step + share * lesson.usual_steps) / 1e6
        )
    begins = bool(now.step or is_over or is_new_goal) and (
        has_news or length > old.million_timesteps
    )
    start = now.step if begins else lesson.step
    if old.lr_zero_million_timesteps and (begins or length > old.million_timesteps):
        reach = (old.lr_zero_million_timesteps * 1e6 - lesson.step) / max(
            1, old.total_steps - lesson.step
        )
        if begins or reach >= 1:  # or the added steps would learn nothing
            zero_at = (start + max(reach, 1) * (length * 1e6 - start)) / 1e6
            settings.setdefault("lr_zero_million_timesteps", zero_at)

    metadata = metadata.changed(settings, now.step, now.labels)
    if not begins:
        return metadata
    config = metadata.config
    first_share = max(
        LaterLessons.LEAST_FIRST_SHARE, old.n_initial_prefs / max(1, lesson.usual_labels)
    )
    if start >= config.total_steps:
        first_share = 1.0
    to_come = (config.n_prefs - now.labels) * asks_more
    first = now.labels + math.ceil(min(1.0, first_share) * to_come)
    epochs = max(config.n_initial_epochs, LaterLessons.LEAST_EPOCHS) * has_news
    pairs = now.pairs + epochs * min(first, config.max_prefs)
    focus = now.next_position if asks_more else lesson.focus
    later = Lesson(start, now.labels, first, pairs, focus, lesson.usual_steps, lesson.usual_labels)
    return dataclasses.replace(metadata, later_lesson=later)
