"""Each finding on a run where it is true, and on one where it is not."""

import numpy as np
import pytest

from rlhp.config import RewardSettings
from rlhp.core.trajectory import Trajectory
from rlhp.feedback.clips import Clip
from rlhp.feedback.store.label_store import LabelStore
from rlhp.reward.kinds import make_trainer
from rlhp.teaching import advice
from tests.rlhp.fakes import DOT, fitted

SETTINGS = RewardSettings(reward_model="linear", n_preds=64, n_initial_epochs=40)


def clip_near(place, rng, step=0):
    frames = {"vector": np.float32(place + 0.02 * rng.normal(size=(5, 2)))}
    steps = Trajectory.lacking_results(frames, DOT.action.sample(rng, 5))
    return Clip(steps, step=step)


def findings(folder, now, labels=60, undecided=0, is_over=True):
    """Further right is better, and the labelled clips lie all over the unit square."""
    store, rng = LabelStore.create(folder, DOT, 5, durable=False), np.random.default_rng(0)
    for number in range(labels):
        places = rng.random((2, 2))
        choice = "left" if places[0, 0] > places[1, 0] else "right"
        choice = ["equal", "skip"][number % 2] if number >= labels - undecided else choice
        pair = store.add_pair(*store.add_clips([clip_near(place, rng) for place in places]))
        store.put_label(pair.pair_id, choice, "synthetic")
    store.add_clips([clip_near(now(rng), rng, step=900) for _ in range(40)])
    return advice.findings(store, fitted(make_trainer(store, SETTINGS)), 1000, is_over)


@pytest.mark.parametrize(
    "now, how, expected",
    [
        (lambda rng: rng.random(2), {}, []),
        (lambda rng: [0.95, 0.5], {}, []),  # one behaviour, but the best
        (lambda rng: [0.4, 0.5], {}, ["stuck"]),
        (lambda rng: 2 + rng.random(2), {}, ["unseen"]),
        (lambda rng: 2 + rng.random(2), {"is_over": False}, []),
        (lambda rng: rng.random(2), {"labels": 120, "undecided": 25}, ["ties"]),
        (lambda rng: rng.random(2), {"labels": 120, "undecided": 10}, []),
        (lambda rng: rng.random(2), {"labels": 6}, ["few"]),
    ],
)
def test_a_finding_is_made_only_where_it_is_true(tmp_path, now, how, expected):
    assert findings(tmp_path, now, **how) == expected


@pytest.mark.parametrize(
    "right, held_out, is_settled",
    [(68, 69, True), (23, 23, True), (22, 22, False), (60, 69, False), (0, 0, False)],
)
def test_predictors_that_differ_are_settled_only_by_a_proven_accuracy(right, held_out, is_settled):
    """With no miss in n, the exact interval begins at 0.025 ** (1 / n), which passes 0.85 at 23."""
    unrelated = np.random.default_rng(0).normal(size=(3, 300))
    assert advice.is_settled(unrelated, right, held_out) == is_settled
    assert advice.is_settled(unrelated[[0, 0, 0]], right, held_out)


def test_the_next_step_is_named():
    assert "run `more`" in advice.sentence("few", "more", has_page=False)
    assert "Not what I meant" in advice.sentence("stuck", "more", has_page=True)
