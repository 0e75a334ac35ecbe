"""The algorithm: gather, ask, fit, train, repeat. It is the same in one process and in a cluster.

Every amount follows from the policy step, so the result does not depend on which part is faster.
"""

from __future__ import annotations

from rlhp.run.metadata import Metadata
from rlhp.training.fitting import Fitting
from rlhp.training.questions import Questions
from rlhp.training.rollouts.dispatch import Actors, Aim
from rlhp.training.status.monitor import Monitor


def learn_from_preferences(
    metadata: Metadata, actors: Actors, questions: Questions, fitting: Fitting, monitor: Monitor
) -> None:
    """One lesson."""

    def fit() -> None:
        if fitting.fit(metadata.lesson, actors.step):
            questions.choose_by(fitting.ensemble, fitting.members)

    def ask() -> None:
        questions.ask(actors.step, monitor.before_waiting, fitting.labels_per_fit(), fit)

    def aim(step: int) -> Aim:
        sitting, share = metadata.schedule.next_sitting(step), questions.share_to_record(step)
        return Aim(fitting.reward(), sitting, share, questions.began_with_ties())

    while questions.lacks_first_labels() or questions.clips_to_gather(fitting.needs_clips):
        count = questions.clips_to_gather(fitting.needs_clips)
        if count:
            questions.add_clips(actors.gather(count))
        else:
            ask()
    fit()
    monitor.record([])

    # While the actors play one round, the clips of the round before are labelled and learned from.
    for reports in actors.train(metadata, aim, monitor):
        questions.add_clips([clip for report in reports for clip in report.clips])
        ask()
        fit()
        monitor.record(reports)
    fitting.save()


def learn_from_true_reward(metadata: Metadata, actors: Actors, monitor: Monitor) -> None:
    for reports in actors.train(metadata, lambda step: Aim(), monitor):
        monitor.record(reports)
