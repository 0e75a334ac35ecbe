"""The reward for games: patches that change, and answers with ties."""

import dataclasses
import itertools

import numpy as np
import pytest
from scipy.special import expit

from rlhp.core.specs import EnvSpec
from rlhp.core.trajectory import Trajectory
from rlhp.feedback.clips import Clip
from rlhp.feedback.store.label_store import LabelStore
from rlhp.reward.network.ensemble import Ensemble
from rlhp.reward.network.loss import TrainableEnsemble
from rlhp.reward.network.trainer import NetworkTrainer
from tests.rlhp.fakes import (
    DOT,
    LESSON,
    architecture,
    batch_of,
    chooser_for,
    fitted,
    random_clip,
    reward_settings,
)

GAME = EnvSpec("game", "other", 2, (20, 20, 1), stack=3)


def leaky(x):
    return np.maximum(x, 0.05 * x)


def by_loops(weights, stack):
    """One step's reward, from `[3, height, width, channels]`."""
    old, last, new = stack - weights["background"]
    features = np.concatenate([(last - old) / 32, (new - last) / 32, new / 64], 2)
    w, total = {name[len("pred_0/") :]: x for name, x in weights.items()}, 0.0

    side = len(new) // 2
    for row, column in itertools.product(range(side), repeat=2):
        if np.abs(new - last)[2 * row : 2 * row + 2, 2 * column : 2 * column + 2].sum() >= 5:
            ys = np.arange(2 * row - 2, 2 * row + 4).clip(0, 2 * side - 1)
            xs = 2 * np.arange(column - 1, column + 2).clip(0, side - 1)[:, None] + [0, 1]
            x = features[np.ix_(ys, xs.ravel())].ravel() @ w["p1/kernel"]
            x = leaky(x + w["p1/bias"] + w["rows/kernel"][row, 0] + w["columns/kernel"][0, column])
            total += 0.1 * leaky(x @ w["p2/kernel"] + w["p2/bias"]) @ w["p3/kernel"][:, 0]
    return total + 0.1 * w["going_on"]


@pytest.mark.parametrize("shape", [(20, 20, 1), (9, 9, 3)])
def test_a_step_is_worth_the_sum_of_its_changed_patches(shape):
    spec, rng = dataclasses.replace(GAME, image_shape=shape), np.random.default_rng(0)
    ensemble = Ensemble(spec, architecture(spec, reward_torso="patches", n_preds=1))
    weights = {k: rng.normal(0, 0.3, x.shape) for k, x in ensemble.weights().items()}
    ensemble.load(weights)
    clip = random_clip(spec, rng, 11)  # which is padded to 12
    (frames,) = clip.trajectory.frames["image"]
    for at in range(1, len(frames)):
        frames[at] = np.where(rng.random(shape) < 0.05 * (at != 5), frames[at], frames[at - 1])
    expected = [by_loops(weights, frames[t + 1 : t + 4].astype(float)) for t in range(11)]
    assert ensemble.clip_rewards([clip])[0] == pytest.approx(expected, abs=1e-3)
    assert ensemble.clip_rewards([clip.part(2, 1)])[0, 0] == pytest.approx(
        0.1 * weights["pred_0/going_on"]
    )


def test_equal_is_an_answer_of_its_own():
    given, rng = {"n_preds": 1}, np.random.default_rng(0)
    ensemble = TrainableEnsemble(DOT, architecture(DOT, **given), reward_settings(**given), True)
    ensemble.load({k: v * (100 if "d2" in k else 1) for k, v in ensemble.weights().items()})
    clips = [random_clip(DOT, rng) for _ in range(2)]
    lead = -np.diff(ensemble.clip_returns(clips)[0])[0]
    left, right = expit(lead - 1), expit(-lead - 1)
    tie = 1 - left - right
    chances = {
        "left": 0.85 * left + 0.1 * right + 0.05 * tie,
        "right": 0.1 * left + 0.85 * right + 0.05 * tie,
        "equal": 0.05 * (left + right) + 0.9 * tie,
    }
    for answer, chance in chances.items():
        loss, _ = ensemble.judge(
            [batch_of(ensemble, clips, [answer], NetworkTrainer.RECIPES["patches"].habits)]
        )
        assert loss == pytest.approx(-np.log(chance), rel=1e-4)


def flashing(rng, bright, rows):
    """A clip in which a dim spot wanders, and a bright one appears so many times, in those rows."""
    frames = np.zeros((9, 20, 20, 1), np.uint8)
    frames[np.arange(9), rng.integers(20, size=9), rng.integers(20, size=9)] = 60
    for at in rng.choice([3, 5, 7], bright, replace=False):
        frames[at, rng.choice(rows), rng.integers(20)] = 250
    return Clip(Trajectory.lacking_results({"image": frames}, np.zeros(7, int)))


def test_an_event_is_known_in_places_where_it_was_never_labelled_despite_slips(tmp_path):
    store, rng = LabelStore.create(tmp_path, GAME, 7, durable=False), np.random.default_rng(0)
    for _ in range(150):
        counts = rng.integers(3, size=2)
        side = np.sign(counts[0] - counts[1]) * (-1 if rng.random() < 0.1 else 1)
        ids = store.add_clips([flashing(rng, count, range(10)) for count in counts])
        store.put_label(store.add_pair(*ids).pair_id, ("equal", "left", "right")[side], "synthetic")
    settings = reward_settings(
        reward_torso="patches", n_preds=1, batch_pairs=8, reward_predictor_learning_rate=0.004
    )
    trainer = fitted(NetworkTrainer(store, settings), LESSON)
    counts = np.arange(40) % 3
    returns = trainer.ensemble.clip_returns([flashing(rng, x, range(12, 20)) for x in counts])
    assert np.corrcoef(returns[0], counts)[0, 1] > 0.8


def test_questions_are_mostly_plain_and_still_reach_an_event_that_the_reward_does_not_know(
    tmp_path,
):
    store, rng = LabelStore.create(tmp_path, GAME, 7, durable=False), np.random.default_rng(0)
    kinds = rng.permutation(["known"] * 60 + ["quiet"] * 330 + ["new"] * 10)
    clips = [flashing(rng, int(kind != "quiet"), range(10)) for kind in kinds]
    for clip in (clip for clip, kind in zip(clips, kinds) if kind == "new"):
        frames = clip.trajectory.frames["image"]
        frames[frames == 250] = 150
    kind_of = dict(zip(store.add_clips(clips), kinds))
    chooser = chooser_for(store, pair_selection="events")
    chooser.score_by(
        lambda some: np.array([[3.0 * (kind_of[x.id] == "known") for x in some]] * 2), 2
    )
    asked = [tuple(sorted(map(kind_of.get, pair))) for pair in chooser.choose(80)]
    # Of uniform pairs, 21 and 3 would be so.
    assert asked.count(("known", "quiet")) > 45 and asked.count(("new", "quiet")) >= 7
