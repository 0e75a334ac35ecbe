"""A vector environment gives the steps that its copies would give one by one, in each autoreset mode."""

import contextlib
import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_equal

import rlhp
from rlhp import envs
from rlhp.agents.learners import LEARNERS
from rlhp.core.specs import select
from rlhp.envs import gyms
from rlhp.envs.player import Player
from rlhp.training.rollouts.returns import Episodes
from tests.rlhp.fakes import DOT, agent_settings, config_for, random_frames, random_steps

gym = pytest.importorskip("gymnasium", "1.1")


class Count(gym.Env):
    """Each step adds 1 or 2, and 2 only to an even count. It terminates from 5 on, or after 4 steps."""

    observation_space = gym.spaces.Dict(count=gym.spaces.Box(0, 9, (1,)))
    action_space = gym.spaces.Discrete(2, start=1)
    metadata, render_mode = {"render_modes": ["rgb_array"]}, "rgb_array"

    def seen(self, **info):
        return {"count": np.float32([self.count])}, {**info, "action_mask": self.legal()}

    def legal(self):
        return np.int8([1, self.count % 2 == 0])

    def reset(self, seed=None, options=None):
        self.count = self.steps = 0
        return self.seen(cost=100.0)

    def step(self, action):
        assert self.legal()[action - 1] and self.count < 5 and self.steps < 4
        self.count, self.steps = self.count + action, self.steps + 1
        seen, info = self.seen(cost=float(action), odd=np.bool_(self.count % 2))
        return seen, float(action), self.count >= 5, self.steps == 4, info

    def render(self):
        return np.full((8, 8, 3), self.count, np.uint8)


def counts(mode="NextStep", copies=3):
    return gym.vector.SyncVectorEnv([Count] * copies, autoreset_mode=mode)


@pytest.mark.parametrize("mode, used", [("NextStep", 2), ("SameStep", 4), ("Disabled", 2)])
def test_episodes_are_whole_whatever_the_mode_and_the_number_of_copies(mode, used):
    """Even copies count 1, 2, 3, 4 and run out of time. Odd ones count 2, 4, 6 and terminate."""
    trial = gyms.start("counts", counts, {"mode": mode}, (), None, False, 0)
    trial.reset()
    spec = dataclasses.replace(trial.spec, name=f"{__name__}:counts")
    assert (spec.copies, spec.masked) == (3, True)
    with contextlib.closing(envs.make(spec, used, 0)) as env:
        played, pictures = Player([env]).play(
            lambda _: np.arange(used) % 2, 15, lambda *_: np.arange(used) == 1
        )
    steps = played.transitions()
    for copy, episode in zip(range(used), [[1, 2, 3, 4], [2, 4, 6]] * 2):
        acted = np.flatnonzero(played.acted[copy])[:12]
        reached = np.resize(episode, 12)
        before, after = (select(x, (copy, acted, 0)) for x in steps[::2])
        assert_equal(after["vector"][:, 0], reached)
        assert_equal(before["vector"][:, 0], reached - episode[0])
        assert_equal(before["mask"][:, 1], (reached - episode[0]) % 2 == 0)
        assert_equal(played.terminated[copy, acted], reached == 6)
        assert_equal(played.ends[copy, acted], reached == episode[-1])
        assert_equal(played.info["odd"][copy, acted], reached % 2)
    assert [pictures[1, t][0, 0, 0] for t in range(3)] == [2, 4, 4 if mode == "SameStep" else 6]
    ended = Episodes(used).follow(played, played.rewards, played.rewards)
    assert {(x["return/true"], x["info/cost"]) for x in ended} == {(4, 4), (6, 6)}


def test_many_copies_each_play_as_long_as_a_few_would_for_as_many_updates():
    few, many = (config_for(dataclasses.replace(DOT, copies=n)) for n in (0, 800))
    assert many.n_envs == 800 and many.total_steps / 800 == pytest.approx(
        few.total_steps / few.n_envs
    )
    assert many.total_steps * many.updates_per_step == pytest.approx(
        few.total_steps * few.updates_per_step
    )


@pytest.mark.slow
def test_a_run_on_one_asks_about_no_idle_step_and_scores_whole_episodes(tmp_path):
    settings = {"teacher": "perfect", "test_mode": True, "million_timesteps": 0.0012}
    run = rlhp.train(counts, log_dir=tmp_path, memory=False, **settings)
    assert run.config.n_envs == 3
    assert all(len(clip) >= 3 for x in run.preferences() for clip in (x.left, x.right))
    scored = run.evaluate(7, policy=lambda seen: 1)["controller"]
    assert (scored["mean_return"], scored["info"]) == (4, {"cost": 4, "odd": 2})


@pytest.mark.parametrize("algo", ["a2c", "dqn", "qlambda"])
def test_what_an_idle_step_seems_to_earn_changes_no_weight(algo):
    steps = random_steps(DOT, np.random.default_rng(0), 128, 8, end_chance=0.2)
    steps = dataclasses.replace(steps, idle=steps.truncated & ~steps.terminated)
    ended = steps.ends | np.roll(steps.idle, -1, 1)  # an idle step follows an end
    final = random_frames(DOT, np.random.default_rng(1), np.count_nonzero(ended))
    steps = dataclasses.replace(steps, terminated=ended & ~steps.idle, final=final)
    settings, states = (
        agent_settings(n_envs=128, n_steps=8, updates_per_step=0.004, hidden_units=16),
        [],
    )
    for seeming in (0, 100):
        with contextlib.closing(LEARNERS[algo](DOT, settings)) as learner:
            for t in range(steps.steps):
                learner.explore(select(steps.stacks(), np.s_[:, t]))
            learner.observe(steps.with_rewards(steps.rewards + seeming * steps.idle))
            before = learner.weights()
            learner.learn(1e-3)
            states.append(learner.state())
    assert any((states[1][name] != x).any() for name, x in before.items())
    assert_equal(*states)
