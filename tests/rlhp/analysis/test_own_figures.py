"""Judging a policy by the numbers in `info`, and beside the user's controller."""

import contextlib
import json
import logging

import numpy as np
import pytest
from scipy import stats

import rlhp
from rlhp import envs
from rlhp.analysis import evaluation, playing
from rlhp.core.progress import Progress
from rlhp.envs.player import Player
from rlhp.training.rollouts.returns import Episodes
from rlhp.training.status.display import plain_line
from tests.rlhp.envs.samples import spaces
from tests.rlhp.fakes import spec_of


class Tap:
    """It has no reward. How many numbers a step draws depends on its action."""

    observation_space = spaces.Dict(price=spaces.Box(0, 1, (1,), np.float64))
    action_space = spaces.Box(0, 4, (1,))

    def reset(self, seed=None, options=None):
        self.rng = self.rng if seed is None else np.random.default_rng(seed)
        self.price, self.left = self.rng.random(1), 5
        return {"price": self.price}, {}

    def step(self, action):
        self.left -= 1
        self.rng.random(int(action[0] * 100))
        info = {"price": self.price, "cost": self.price * action[0], "note": "text"}
        info.update({"full": True} if action[0] == 4 else {})
        return {"price": self.price}, 0.0, False, not self.left, info


class Thrift:
    """Opens the tap for an episode's first two steps, if the price is low."""

    def reset(self):
        self.steps = 0

    def __call__(self, seen):
        self.steps += 1
        return [4.0 * (self.steps <= 2 and seen["price"][0] < 0.5)]


class Forever(Tap):
    def step(self, action):
        return {"price": self.price}, 0.5, False, False, {"wear": 2}


@pytest.fixture(scope="module")
def tap(tmp_path_factory):
    settings = {"teacher": "coin", "test_mode": True, "million_timesteps": 3e-4, "n_envs": 1}
    folder = tmp_path_factory.mktemp("tap")
    return rlhp.train(Tap, algo="ppo", memory=False, log_dir=folder, **settings)


def test_the_curves_have_each_figures_sum_and_the_display_no_empty_return(tap):
    metrics = tap.summary["metrics"]
    assert 1 < metrics["info/price"] < 4 and "info/note" not in metrics
    line = plain_line(Progress("training", metrics=metrics))
    assert f"price {metrics['info/price']:.3g}" in line and "true" not in line


def test_a_controller_gets_the_agents_episodes_and_is_compared_pair_by_pair(tap, rlhp):
    words = "--episodes", 6, "--seed", 2, "--policy", f"{__name__}:Thrift", "--json"
    result = json.loads(rlhp("evaluate", tap.folder, *words).splitlines()[0])
    prices = np.array([np.random.default_rng(2 + k).random() for k in range(6)])
    opened = 2 * (prices < 0.5)
    expected = {
        "price": 5 * prices.mean(),
        "cost": np.mean(4 * opened * prices),
        "full": opened.mean(),
    }
    assert result["controller"]["info"] == pytest.approx(expected)
    assert result["info"]["price"] == pytest.approx(expected["price"]) and result["same_starts"]
    interval = stats.t.interval(0.95, 5, -opened.mean(), stats.sem(opened))
    assert result["difference"]["info"]["full"]["interval"] == pytest.approx(interval)
    seen = {"price": np.repeat(prices, 5)[:, None]}
    done = 4.0 * (np.arange(5) < opened[:, None]).reshape(-1, 1)
    learned = tap.reward(seen, done, seen).mean(axis=0).sum() / 6
    assert result["controller"]["learned_return"] == pytest.approx(learned, abs=1e-3)
    text = evaluation.as_text(result)
    assert "\nreturn" not in text and "was 0 at every step" in text and "\ninfo: cost" in text


def test_a_task_that_never_ends_is_told_by_the_step_and_says_how_long_it_plays(caplog, monkeypatch):
    monkeypatch.setattr(playing, "FIRST_REMINDER_SECONDS", 0)
    monkeypatch.setattr(logging.getLogger("rlhp"), "propagate", True)
    caplog.set_level(logging.INFO, "rlhp")

    def act(_):
        return np.zeros((1, 1), np.float32)

    with contextlib.closing(envs.make(spec_of(f"{__name__}:Forever"), 1, 0)) as env:
        player, episodes = Player([env]), Episodes(1)
        figures = playing.play_episodes(player, act, 2, max_steps=30).figures
        played, _ = player.play(act, 501)
    assert figures["return/true"].tolist() == [15, 15] and figures["info/wear"].tolist() == [60, 60]
    assert "no episode has ended. Each is cut off after 30, so it may play for" in caplog.text
    for expected in ({}, {"info/wear_per_step": 2}):
        assert episodes.follow(played, played.rewards, played.rewards) == []
        assert episodes.per_step(played) == expected
    assert "true reward 0.50 a step" in plain_line(
        Progress("training", metrics={"reward/true": 0.5})
    )
