"""The one place that says where a run stands. Each part keeps its own state, and this reads it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rlhp.core.progress import Progress
from rlhp.teaching import Teaching

if TYPE_CHECKING:
    from rlhp.training.pacing import Pacing
    from rlhp.training.status.monitor import Monitor


def progress_of(
    phase: str,
    teaching: Teaching | None = None,
    pacing: Pacing | None = None,
    monitor: Monitor | None = None,
    **known: Any,
) -> Progress:
    """What is `known` outweighs what the parts say."""
    fields: dict[str, Any] = {"phase": phase}
    if monitor:
        fields.update(step=monitor.step, metrics=monitor.metrics, curves=monitor.points)
    if teaching:
        fields.update(_of_teaching(phase, teaching))
    if teaching and pacing and monitor:
        fields.update(_of_sittings(teaching, pacing, monitor), clips_due=pacing.clips_due)
    return Progress(**{**fields, **known})


def _of_teaching(phase: str, teaching: Teaching) -> dict[str, Any]:
    trainer, activity = teaching.trainer, teaching.activity
    fields = {
        "labels": teaching.store.n_labels,
        "labels_due": teaching.due,
        "budget": teaching.budget,
        "clips": teaching.collector.n_clips,
        "held_out": teaching.held_out,
        "untrained_on": teaching.untrained_on,
        "verdict": teaching.judgement.verdict,
        "advice": list(teaching.judgement.advice),
        "goal": teaching.store.goal,
        "goal_changed": len({goal for _, goal in teaching.store.goals}) > 1,
    }
    if trainer:
        fields.update(batches=trainer.batches, batches_due=trainer.batches_due)
    if activity == "labelling" and phase in ("gathering", "training", "choosing"):
        fields["phase"] = "labelling"
    if activity == "fitting" and phase == "gathering":
        fields["phase"] = "pretraining"
    return fields


def _of_sittings(teaching: Teaching, pacing: Pacing, monitor: Monitor) -> dict[str, Any]:
    step, coming = monitor.step, pacing.schedule.next_sitting(monitor.step)
    fields: dict[str, Any] = {"likely_labels": pacing.likely_labels(step)}
    if teaching.store.n_labels < teaching.due:
        fields.update(sitting=pacing.sitting_size(step))
    elif coming is not None:
        fields.update(
            sitting=pacing.likely_size(coming), next_sitting=monitor.seconds_until(coming)
        )
    return fields
