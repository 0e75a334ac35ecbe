"""A reward and a policy that read the past give the same by every road."""

import numpy as np
import pytest

import rlhp
from rlhp.system.errors import UsageError
from tests.rlhp.envs.samples import gym

pytestmark = pytest.mark.slow
STEPS = 30


class Lever(gym.Env):
    """Up is good until it has once been high, and from then on down is."""

    observation_space = action_space = gym.spaces.Box(-1, 1, (1,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at = self.highest = self.np_random.uniform(-0.5, 0.3)
        self.time = 0
        return np.float32([self.at]), {}

    def step(self, action):
        self.at = np.clip(self.at + 0.2 * np.clip(action[0], -1, 1), -1, 1)
        reward = self.at * (1 if self.highest < 0.5 else -1)
        self.highest, self.time = max(self.highest, self.at), self.time + 1
        return np.float32([self.at]), reward, False, self.time >= STEPS, {}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    if gym.__name__ != "gymnasium":
        pytest.skip("the task has Gymnasium's interface")
    size = {"million_timesteps": 0.003, "n_prefs": 150, "n_initial_prefs": 150, "clip_steps": 10}
    return rlhp.train(Lever, teacher="perfect", log_dir=tmp_path_factory.mktemp("past"), **size)


@pytest.fixture(scope="module")
def episode(run):
    env, agent = run.wrap(Lever()), run.policy(Lever())
    (first, info), actions, rewards = env.reset(seed=0), [], []
    seen, chosen = [first], []
    assert info["past"].size
    for t in range(STEPS):
        chosen.append(agent.act(seen[-1], deterministic=True))
        actions.append(chosen[-1] if t < 15 else np.float32([np.sin(t / 2)]))
        observation, reward, *_ = env.step(actions[-1])
        seen.append(observation)
        rewards.append(reward)
    return np.array(seen), np.array(actions), np.array(rewards)


def test_the_reward_tells_the_same_step_apart_by_what_came_before(run):
    def last_reward(*places):
        seen = np.float32(places)[:, None]
        actions = np.diff(seen, axis=0) / 0.2
        return run.reward(seen[:-1], actions, seen[1:], memory=run.memory(seen, actions))[
            :, -1
        ].mean()

    there_and_back, stayed = (
        [*np.r_[0:0.9:0.2], *np.r_[0.6:-0.7:-0.2]],
        [0] * 9 + [-0.2, -0.4, -0.6],
    )
    assert last_reward(*there_and_back) > 0 > last_reward(*stayed)


def test_a_batch_needs_its_memory_and_then_agrees_with_the_wrapper(run, episode):
    seen, actions, rewards = episode
    with pytest.raises(UsageError, match=r"Run\.memory"):
        run.reward(seen[:-1], actions, seen[1:])
    found = run.reward(seen[:-1], actions, seen[1:], memory=run.memory(seen, actions))
    assert found.mean(axis=0) == pytest.approx(rewards, abs=1e-4)


def test_score_agrees_with_the_wrapper(run, episode, tmp_path):
    seen, actions, rewards = episode
    np.savez(tmp_path / "one.npz", observations=seen, actions=actions)
    scores = run.score(tmp_path / "one.npz", per_step=True)
    assert np.array(scores["score"]) == pytest.approx(rewards, abs=1e-4)


def test_the_onnx_files_agree_with_the_wrapper_and_the_agent(run, episode, tmp_path):
    onnxruntime, (seen, actions, rewards) = pytest.importorskip("onnxruntime"), episode
    files = {x.stem: onnxruntime.InferenceSession(str(x)) for x in run.export(tmp_path)}
    (memory,) = files["first_memory"].run(None, {"observation": seen[:1]})
    for t in range(STEPS):
        step = {"action": actions[[t]], "next_observation": seen[[t + 1]], "memory": memory}
        (reward,) = files["reward"].run(["reward"], {"observation": seen[[t]], **step})
        assert reward == pytest.approx(rewards[[t]], abs=1e-3)
        if t < 15:  # so far, the actions were the agent's
            (action,) = files["policy"].run(
                ["action"], {"observation": seen[[t]], "memory": memory}
            )
            assert action == pytest.approx(actions[[t]], abs=1e-4)
        (memory,) = files["next_memory"].run(None, step)
