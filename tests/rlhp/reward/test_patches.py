"""Format 3's stored reward for games, which reads the patches that change."""

import dataclasses
import itertools

import numpy as np
import pytest

from rlhp.core.specs import EnvSpec
from rlhp.reward.network.ensemble import Ensemble
from tests.rlhp.fakes import (
    architecture,
    random_clip,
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
    ensemble = Ensemble(
        spec, architecture(spec, {"reward_torso": "patches", "knows_endings": True}, n_preds=1)
    )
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
