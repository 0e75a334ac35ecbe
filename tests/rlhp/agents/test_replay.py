import numpy as np
import pytest

from rlhp.agents.replay import Replay
from rlhp.agents.sac import SAC
from rlhp.core.interfaces import RewardModel
from rlhp.core.specs import EnvSpec
from rlhp.core.trajectory import Trajectory
from tests.rlhp.fakes import DOT, SMALL_PONG, agent_settings, random_steps


class Scaled(RewardModel):
    def __init__(self, version):
        self.version = version

    def __call__(self, observations, actions, next_observations):
        return self.version * next_observations["vector"][..., -1, 0]


@pytest.mark.parametrize("endless, goes_on", [(False, [1, 0, 1]), (True, [1, 1, 1])])
def test_ends_and_relabelling(endless, goes_on):
    """1 -> 2 -> 3 (terminated); 7 -> 8 (cut off); the next episode starts on 20."""
    states, final = (np.float32(x)[..., None].repeat(2, -1) for x in ([[1, 2, 7, 20]], [3, 8]))
    ends = np.array([[0, 1, 0]], bool), np.array([[0, 0, 1]], bool)
    replay, rows = Replay(DOT, 1, endless), np.arange(3)
    replay.add(Trajectory({"vector": states}, np.zeros((1, 3), int), *ends, {"vector": final}))
    for version in (1, 10):
        replay.relabel(rows, Scaled(version))
        sample = replay.sample(rows)
        assert sample.rewards.tolist() == [2 * version, 3 * version, 8 * version]
    assert (
        sample.following["vector"][:, 0, 0].tolist() == [2, 7, 8]
        and sample.goes_on.tolist() == goes_on
    )


def test_the_buffer_keeps_to_its_megabytes_and_drops_the_oldest():
    replay, rng = Replay(SMALL_PONG, 1, False), np.random.default_rng(0)
    parts = [
        x
        for value in vars(replay).values()
        for x in (value.values() if isinstance(value, dict) else [value])
    ]
    assert 0.95e6 < sum(getattr(part, "nbytes", 0) for part in parts) <= 1e6
    for number in range(30):
        replay.add(random_steps(SMALL_PONG, rng, 2, 5).with_rewards(np.full((2, 5), number)))
    rewards = replay.sample(replay.draw(rng, 1, 2000, 0.0)[0]).rewards
    assert (rewards.min(), rewards.max()) == ((300 - replay.capacity) // 10, 29)


def test_sacs_critics_reach_the_discounted_sum():
    """A reward of 1 for ever, with a discount of a half, is worth 2."""
    spec, rng = (
        EnvSpec("flat", "other", 1, vector_size=2, continuous=True),
        np.random.default_rng(0),
    )
    sizes = {"sac_units": 16, "sac_batch": 32, "sac_warmup_steps": 0, "n_envs": 1, "n_steps": 1500}
    learner = SAC(spec, agent_settings(gamma=0.5, sac_entropy=-50.0, **sizes))
    learner.load({**learner.weights(), "log_temperature": np.float32(-20)})
    learner.observe(random_steps(spec, rng, 1, 500).with_rewards(np.ones((1, 500))))
    assert -learner.learn(3e-3)["loss"] == pytest.approx(2, abs=0.15)
