import collections
import contextlib

import numpy as np
import pytest

from rlhp import envs
from rlhp.envs.player import Player
from rlhp.envs.seeds import SharedSeeds
from rlhp.feedback.cutter import ClipCutter
from rlhp.feedback.store.label_store import LabelStore
from tests.rlhp.envs.samples import gym
from tests.rlhp.fakes import chooser_for, spec_of

STEPS, CLIP = 23, 10
pytestmark = pytest.mark.skipif(gym.__name__ != "gymnasium", reason="the task's interface")


class Day(gym.Env):
    """It shows the weather, which is drawn once, the hour, and the last action."""

    observation_space = gym.spaces.Box(0, 100, (3,), np.float32)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.weather, self.hour = self.np_random.random(), 0
        return np.float32([self.weather, 0, 0]), {}

    def step(self, action):
        self.hour += 1
        return np.float32([self.weather, self.hour, action]), 0.0, False, self.hour == STEPS, {}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    spec, rng = spec_of(f"{__name__}:Day"), np.random.default_rng(0)
    store = LabelStore.create(tmp_path_factory.mktemp("days"), spec, CLIP, durable=False)
    cutter = ClipCutter(8, CLIP, rng)
    with contextlib.closing(envs.make(spec, 8, 5, shared=SharedSeeds(4))) as env:
        player = Player([env])
        for _ in range(60):
            steps, _ = player.play(
                lambda _: rng.integers(2, size=8), 7, lambda *at: cutter.follow(1, *at) & False
            )
            store.add_clips(cutter.cut(steps, {}, 0))
    return store


def situation(store, clip_id):
    return tuple(store.clip(clip_id).frames["vector"][0, :2])


def test_a_clip_knows_how_its_episode_began_and_a_few_episodes_share_each_seed(store):
    clips = [store.clip(clip_id) for clip_id, _ in store.newest_clips(1000)]
    assert all(x.start == x.frames["vector"][0, 1] for x in clips)
    weathers = collections.Counter(x.frames["vector"][0, 0] for x in clips if not x.start)
    assert len({(x.origin, x.frames["vector"][0, 0]) for x in clips}) == len(weathers)
    assert len({x.origin for x in clips}) == len(weathers)
    assert 3 < np.mean([*weathers.values()]) < 5


@pytest.mark.parametrize("members", [0, 32])
def test_questions_show_the_same_hours_and_mostly_the_same_day(store, members):
    def returns(clips):
        sums = np.array([x.frames["vector"].sum(axis=0) for x in clips])
        return np.random.default_rng(0).normal(size=(members, 3)) @ sums.T

    chooser = chooser_for(store)
    chooser.score_by(returns if members else None, members)
    pairs = chooser.choose(40)
    left, right = np.array([[situation(store, x) for x in pair] for pair in pairs]).swapaxes(0, 1)
    assert (left[:, 1] == right[:, 1]).all() and 0.55 < np.mean(left[:, 0] == right[:, 0]) < 0.95
    assert members or all(len(store.clip(x)) == CLIP for x, _ in pairs)
