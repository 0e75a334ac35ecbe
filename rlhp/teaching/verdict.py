"""Say whether teaching worked, and what to do next. A person's own task has no true reward, so this
goes by the answers, the reward that they gave, and what the agent makes of that reward."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np

from rlhp.core.parts import Part
from rlhp.feedback.choosing.disagreement import among_peers, situations
from rlhp.feedback.labels import Label, labelled_clips
from rlhp.reward.trainer import RewardTrainer
from rlhp.teaching.answer_problems import AnswerProblems

LEARNED, UNSURE, FAILED = "learned", "unsure", "failed"


class Judgement(NamedTuple):
    """`advice` has whole sentences, the decisive one first. Before the end there is no `verdict`."""

    verdict: str | None = None
    advice: Sequence[str] = ()


class Ways(NamedTuple):
    """What a user can do next, each as a phrase that holds a command. Without an agent, nothing can
    `train_longer`."""

    label_more: str
    look: str
    carry_on: str
    train_longer: str = ""
    new_goal: str = ""


class Course(NamedTuple):
    """Each member's mean return for the `untrained` agent, for the best that it became `early` in the
    lesson, and for the one that is `kept`."""

    untrained: np.ndarray
    early: np.ndarray
    kept: np.ndarray


def so_far(problems: AnswerProblems) -> Judgement:
    """While answers still come."""
    coin = (
        "So far the reward predicts the answers no better than a tossed coin. If they are not random, "
        'judge every pair by the same thing, and say "can\'t tell" when in doubt.'
    )
    return Judgement(None, problems.sentences() + [coin] * problems.tally.is_like_a_coin)


def unfinished(problems: AnswerProblems, ways: Ways) -> Judgement:
    sentence = f"The run ended before its teaching was done. To go on, {ways.carry_on}."
    return Judgement(UNSURE, [sentence, *so_far(problems).advice])


class Judge(Part):
    """Of a lesson that could have had `budget` labels."""

    ROUGH, SURELY = 0.7, 0.625  # the accuracy that it must have, and that luck must not explain
    AGREED = 0.85  # of the differences between clips, that the members have in common
    PROVEN = 0.85  # an accuracy that makes up for less of that
    SURE_GAIN = 2.0  # in the members' deviations
    LATE_GAIN = 0.3  # of the whole gain
    REACH = 0.5  # of the way from the first clips to the best labelled ones
    BEST_CLIPS = 0.97  # a quantile
    FEWEST_STEPS = 5000  # of an agent that is judged by its clips alone
    FEWEST_LABELS = 60
    SMALL_BUDGET, OPEN_DOUBT = (
        150,
        0.05,
    )  # labels; and the most that so few may leave of the newest clips
    RECENT_CLIPS, LABELLED_CLIPS, FEWEST_CLIPS = 40, 300, 10
    FIRST_CLIPS = 100  # that stand for the untrained agent, where no `Course` has its episodes
    NEWEST_CLIPS, LABELS_PER_CLIP = (
        300,
        5,
    )  # for each labelled clip that sets the scale of their doubts

    def __init__(self, budget: int) -> None:
        self._budget = budget

    @classmethod
    def newest_doubts(cls, trainer: RewardTrainer) -> np.ndarray:
        """The `doubt` about each of the newest clips that has one, the least first."""
        store, count = trainer.store, cls.NEWEST_CLIPS
        newest = [clip_id for clip_id, _ in store.newest_clips(count)]
        labelled = [label.left for label in store.window(count)][:: cls.LABELS_PER_CLIP]
        doubts = doubt(trainer, newest + labelled)[: len(newest)]
        return np.sort(doubts[~np.isnan(doubts)])

    def judge(
        self,
        labels: Sequence[Label],
        problems: AnswerProblems,
        trainer: RewardTrainer | None,
        course: Course | None,
        ways: Ways,
        tasks: int = 1,
    ) -> Judgement:
        """At the end of a lesson. The answers are judged first, then the reward, then the agent."""
        notes = problems.sentences()
        if problems.conflict:
            notes.append(
                "The newer answers conflict with those of earlier lessons. Both are kept, and the newer "
                f"count for more. If you now want something else, {ways.new_goal}."
            )
        if problems.one_sided and not problems.tally.judged:
            sentence = f"The answers do not depend on the clips. To give others, {ways.new_goal}."
            return Judgement(FAILED, [sentence, *notes])
        if trainer is None:
            sentence = f"No reward has been fitted to the answers yet. To go on, {ways.carry_on}."
            return Judgement(UNSURE, [sentence, *notes])
        ids = labelled_clips(labels)
        ids = ids[:: len(ids) // self.LABELLED_CLIPS + 1]
        verdict, sentence = (
            self._of_the_reward(trainer, ids, problems, ways, tasks)
            or (self._of_the_agent(trainer, ids, course, ways) if ways.train_longer else None)
            or self._of_the_count(len(labels), problems, ways)
            or _success(problems, ways)
        )
        return Judgement(verdict, [sentence, *notes])

    def _of_the_reward(
        self,
        trainer: RewardTrainer,
        ids: list[int],
        problems: AnswerProblems,
        ways: Ways,
        tasks: int,
    ) -> tuple[str, str] | None:
        tally, more = problems.tally, f"To give more, {ways.label_more}."
        if tasks > 1 and tally.accuracy < self.ROUGH:
            return (
                UNSURE,
                f"One reward does not fit all {tasks} tasks. To judge each by its own, {ways.look}.",
            )
        if tally.is_like_a_coin:
            return FAILED, (
                "The reward predicts the answers no better than a tossed coin. Either they are random, or "
                f"they depend on something that the agent does not observe. To answer afresh, {ways.new_goal}."
            )
        if tally.beats_a_coin and tally.accuracy < self.ROUGH:
            return (
                UNSURE,
                f"The reward predicts only {_in_ten(problems)}. Either it has only part of the goal, or "
                f"many answers are careless. {more}",
            )
        if not tally.is_above(self.SURELY):
            ties = " Prefer any small sign of progress to a tie." * (tally.judged < len(ids) / 4)
            return UNSURE, f"Too few answers bear the reward out so far.{ties} {more}"
        if not tally.is_above(self.PROVEN) and 1 - np.nanmean(doubt(trainer, ids)) < self.AGREED:
            return UNSURE, f"The answers still allow rewards that differ widely. {more}"
        return None

    def _of_the_agent(
        self, trainer: RewardTrainer, ids: list[int], course: Course | None, ways: Ways
    ) -> tuple[str, str] | None:
        store = trainer.store
        newest = [clip_id for clip_id, step in store.newest_clips(self.RECENT_CLIPS) if step]
        steps = np.array([store.undecoded(clip_id).step for clip_id in ids])
        practice = max((step for _, step in store.newest_clips(1)), default=0)
        if len(newest) < self.FEWEST_CLIPS or (not course and practice < self.FEWEST_STEPS):
            return (
                UNSURE,
                f"The agent has practised too little to be judged. To train it more, {ways.train_longer}.",
            )
        labelled, recent = (_per_clip(trainer, some) for some in (ids, newest))
        # The questions favour clips in which something happens, so those flatter the untrained agent.
        unchosen = store.first_play()
        first = _per_clip(trainer, unchosen) if unchosen else labelled[:, steps == steps.min()]
        # Clips show other situations each, so some of the gain in those may be luck.
        luck = 0 if course else sum(x.mean(axis=0).var() / x.shape[1] for x in (first, recent))
        course = course or Course(first.mean(axis=1), recent.mean(axis=1), recent.mean(axis=1))
        gains, more = course.kept - course.untrained, f"To teach it more, {ways.label_more}."
        if gains.mean() <= 0:
            return (
                FAILED,
                f"By the reward that you taught, the agent is no better than an untrained one. {more}",
            )
        if gains.mean() < self.SURE_GAIN * np.sqrt(gains.var() + luck):
            return (
                UNSURE,
                f"The answers do not settle whether the agent is better than an untrained one. {more}",
            )
        best = np.quantile(labelled.mean(axis=0), self.BEST_CLIPS)
        if recent.mean(axis=0).max() - first.mean() < self.REACH * (best - first.mean()):
            return (
                UNSURE,
                f"Even at its best, the agent falls far short of the clips that you liked most. {more}",
            )
        if (course.kept - course.early).mean() > self.LATE_GAIN * gains.mean():
            return UNSURE, f"The agent was still improving quickly at the end. {more}"
        # With a larger budget, the questions would have followed the agent there.
        if (
            self._budget < self.SMALL_BUDGET
            and self.newest_doubts(trainer).mean() > self.OPEN_DOUBT
        ):
            return UNSURE, f"The labels ran out before they covered what the agent now does. {more}"
        return None

    def _of_the_count(
        self, labels: int, problems: AnswerProblems, ways: Ways
    ) -> tuple[str, str] | None:
        """A reward whose best lies beside the goal predicts a few dozen answers as well as the right one."""
        if labels >= self.FEWEST_LABELS:
            return None
        return UNSURE, (
            f"The reward predicts {_in_ten(problems)}, but from fewer than {self.FEWEST_LABELS} labels "
            f"it may only be near what you meant. To give more, {ways.label_more}."
        )


def _in_ten(problems: AnswerProblems) -> str:
    tenths = round(10 * problems.tally.accuracy)
    share = f"about {tenths} in 10" if tenths < 10 else "nearly all"
    return f"{share} of the answers that it has not seen"


def _success(problems: AnswerProblems, ways: Ways) -> tuple[str, str]:
    agent = ", and the agent does well by it" * bool(ways.train_longer)
    return LEARNED, (
        f"The reward predicts {_in_ten(problems)}{agent}. Only you can tell whether that is all you "
        f"meant: {ways.look}."
    )


def _per_clip(trainer: RewardTrainer, ids: Sequence[int]) -> np.ndarray:
    """`[members, clips]`. A whole episode counts as much as its usual clip."""
    store = trainer.store
    lengths = [store.outline(clip_id).steps / store.clip_steps for clip_id in ids]
    return trainer.returns_of(ids) / np.maximum(1, lengths)


def doubt(trainer: RewardTrainer, ids: Sequence[int]) -> np.ndarray:
    """The members' variance on each clip, where each member's variance over the clips is 1. Where many
    clips have twins, each is set against those, and the others get NaN."""
    peers, twins = situations([*map(trainer.store.outline, ids)])
    counts = np.array(twins) >= 0
    groups, counts = (twins, counts) if counts.mean() > 0.5 else (peers, np.ones_like(counts))
    centred, doubts = (
        among_peers(trainer.returns_of(ids), groups)[:, counts],
        np.full(len(ids), np.nan),
    )
    spreads = centred.std(axis=1, keepdims=True)
    doubts[counts] = (centred / spreads).var(axis=0) if spreads.all() else 1
    return doubts
