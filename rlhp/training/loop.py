"""The algorithm: gather, ask, fit, train, repeat. It is the same in one process and in a cluster.

Every amount follows from the policy step, so the result does not depend on which part is faster.
"""

from __future__ import annotations

from rlhp.run.metadata import Metadata
from rlhp.teaching import Teaching
from rlhp.teaching.verdict import Course
from rlhp.training.finals import Finals
from rlhp.training.pacing import Pacing
from rlhp.training.rollouts.dispatch import Actors, RoundPlan
from rlhp.training.status.monitor import Monitor


def learn_from_preferences(
    metadata: Metadata,
    actors: Actors,
    teaching: Teaching,
    pacing: Pacing,
    finals: Finals,
    monitor: Monitor,
) -> Course | None:
    """One lesson."""

    def plan(step: int) -> RoundPlan:
        finals.note()
        sitting, share = metadata.schedule.next_sitting(step), pacing.share_to_record(step)
        return RoundPlan(teaching.reward, sitting, share, pacing.began_with_ties())

    while pacing.lacks_first_labels() or pacing.clips_to_gather():
        count = pacing.clips_to_gather()
        if count:
            teaching.add_clips(actors.gather(count))
            pacing.let_people_start()
        else:
            pacing.ask(actors.step, monitor.before_waiting)
    if not (actors.step or metadata.has_finals):
        teaching.store.keep_first_play(teaching.JUDGE.FIRST_CLIPS)
    teaching.fit(actors.step)
    monitor.record([])

    # While the actors play one round, the clips of the round before are labelled and learned from.
    for reports in actors.train(metadata, plan, monitor):
        teaching.add_clips([clip for report in reports for clip in report.clips])
        pacing.ask(actors.step, monitor.before_waiting)
        teaching.fit(actors.step)
        monitor.record(reports)
    course = None
    if metadata.config.trains_policy and monitor.goes_on():
        course = finals.hold(metadata.config.n_prefs)
        pacing.ask_last(actors.step)
        teaching.fit(actors.step)
        monitor.record([])
    teaching.save()
    return course


def learn_from_true_reward(metadata: Metadata, actors: Actors, monitor: Monitor) -> None:
    for reports in actors.train(metadata, lambda step: RoundPlan(), monitor):
        monitor.record(reports)
