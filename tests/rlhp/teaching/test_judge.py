"""Single rules of the verdict, each on a store that is made to meet it."""

import numpy as np
import pytest

from rlhp.config import RewardSettings
from rlhp.core.specs import EnvSpec
from rlhp.core.trajectory import Trajectory
from rlhp.feedback.clips import Clip
from rlhp.feedback.store.label_store import LabelStore
from rlhp.reward.kinds import make_trainer
from rlhp.teaching.answer_problems import AnswerProblems
from rlhp.teaching.verdict import Course, Judge, Ways
from tests.rlhp.fakes import fitted

PLANE, STEPS = EnvSpec("plane", "other", 2, vector_size=2), 5


def standing(place, step=0):
    frames = {"vector": np.tile(np.float32(place), (STEPS + 1, 1))}
    return Clip(Trajectory.of_episode(frames, np.zeros(STEPS, int), None, False, False), step)


def judged(folder, count, reach, budget):
    """Further right is better. The answers are about a square, and the agent has this `reach` up and down."""
    rng = np.random.default_rng(0)
    store = LabelStore.create(folder, PLANE, STEPS, durable=False)
    places = rng.uniform(-1, 1, (count, 2, 2))
    for left, right in places:
        pair = store.add_pair(*store.add_clips([standing(left), standing(right)]))
        side = left[0] + rng.normal(0, 0.2) > right[0]
        store.put_label(pair.pair_id, "left" if side else "right", "synthetic")
    trainer = fitted(make_trainer(store, RewardSettings(reward_model="linear", n_preds=128)))
    store.add_clips([standing(x, 9000) for x in rng.uniform([0, -reach], [0.9, reach], (300, 2))])
    labels, ones = store.window(count), np.ones(128)
    problems = AnswerProblems.about(labels, trainer.unseen_margins(labels), 0)
    course = Course(0 * ones, ones, ones)
    return Judge(budget).judge(labels, problems, trainer, course, Ways(*"abcd"))


@pytest.mark.parametrize(
    "reach, budget, verdict", [(0.3, 80, "learned"), (12, 80, "unsure"), (12, 300, "learned")]
)
def test_few_labels_vouch_only_for_an_agent_that_stays_where_they_were_given(
    tmp_path, reach, budget, verdict
):
    found = judged(tmp_path, 80, reach, budget)
    assert found.verdict == verdict and ("ran out" in found.advice[0]) == (verdict == "unsure")


@pytest.mark.parametrize("count, verdict", [(59, "unsure"), (60, "learned")])
def test_under_60_labels_are_never_called_learned_however_well_they_fit(tmp_path, count, verdict):
    found = judged(tmp_path, count, 0.3, 300)
    assert found.verdict == verdict
    assert ("fewer than 60" in found.advice[0]) == (verdict == "unsure")


@pytest.mark.parametrize("middle, verdict", [(0.35, "learned"), (-0.55, "failed")])
def test_the_untrained_agent_is_judged_by_its_usual_clips_and_not_by_those_asked_about(
    tmp_path, middle, verdict
):
    """Further right is better. It began at -0.3 on average, and the questions showed it at 0.5."""
    rng = np.random.default_rng(0)
    store = LabelStore.create(tmp_path, PLANE, STEPS, durable=False)
    for left, right in rng.uniform(0, 1, (80, 2, 2)):
        pair = store.add_pair(*store.add_clips([standing(left), standing(right)]))
        store.put_label(pair.pair_id, "left" if left[0] > right[0] else "right", "synthetic")
    store.add_clips([standing(x) for x in rng.uniform([-1, 0], [0, 1], (640, 2))])
    trainer = fitted(make_trainer(store, RewardSettings(reward_model="linear", n_preds=128)))
    store.keep_first_play(100)
    places = rng.uniform([middle - 0.4, 0], [middle + 0.4, 1], (300, 2))
    store.add_clips([standing(x, 9000) for x in places], drop_before=10**6)
    store.keep_first_play(100)
    labels = store.window(80)
    problems = AnswerProblems.about(labels, trainer.unseen_margins(labels), 0)

    found = Judge(300).judge(labels, problems, trainer, None, Ways(*"abcd"))

    assert found.verdict == verdict and len(store.first_play()) == 100
