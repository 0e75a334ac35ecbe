import numpy as np
import pytest

from rlhp.agents.learners import LEARNERS
from rlhp.agents.off_policy import REWARD_GAIN
from rlhp.agents.replay import Replay
from rlhp.core.interfaces import RewardModel
from rlhp.core.specs import EnvSpec
from rlhp.core.trajectory import Trajectory
from tests.rlhp.fakes import DOT, SMALL_PONG, agent_settings, random_steps


class Scaled(RewardModel):
    def __init__(self, version):
        self.version = version

    def __call__(self, steps):
        return self.version * steps.next_observations["vector"][..., -1, 0]


@pytest.mark.parametrize("middle", [1, 2, 3])
@pytest.mark.parametrize(
    "endless, returns, following, discounts",
    [
        (False, [2 + 3 / 2, 3, 8, 21], [3, 3, 8, 21], [0, 0, 1 / 2, 1 / 2]),
        (True, [2 + 3 / 2 + 8 / 4, 3 + 8 / 2, 8, 21], [8, 8, 8, 21], [1 / 8, 1 / 4, 1 / 2, 1 / 2]),
    ],
)
def test_returns_run_across_rollouts_up_to_an_ending_under_the_newest_reward(
    middle, endless, returns, following, discounts
):
    """1 -> 2 -> 3 (terminated); 7 -> 8 (cut off); 20 -> 21. A step earns the state that it reaches."""
    states, final = (np.float32(x)[..., None].repeat(2, -1) for x in ([[1, 2, 7, 20, 21]], [3, 8]))
    ends = np.array([[0, 1, 0, 0]], bool), np.array([[0, 0, 1, 0]], bool)
    steps = Trajectory({"vector": states}, np.zeros((1, 4), int), *ends, {"vector": final})
    replay = Replay(DOT, 1, 3, endless)
    replay.add(steps.cut(0, 0, middle))
    replay.add(steps.cut(0, middle, 4))
    replay.add(steps.cut(0, 0, 1))  # which does not take up where the last one stopped
    for version in (1, 10):
        sample = replay.sample(np.arange(4), 0.5, [Scaled(version), Scaled(2)])
        assert sample.returns.tolist() == [(version + 2) * x for x in returns]
    assert sample.following["vector"][:, 0, 0].tolist() == following
    assert sample.discounts.tolist() == discounts


def test_the_buffer_keeps_to_its_megabytes_and_drops_the_oldest():
    replay, rng = Replay(SMALL_PONG, 1, 1), np.random.default_rng(0)
    parts = [
        x
        for value in vars(replay).values()
        for x in (value.values() if isinstance(value, dict) else [value])
    ]
    assert 0.95e6 < sum(getattr(part, "nbytes", 0) for part in parts) <= 1e6
    for number in range(30):
        replay.add(random_steps(SMALL_PONG, rng, 2, 5).with_rewards(np.full((2, 5), number)))
    rewards = replay.sample(replay.draw(rng, 1, 2000)[0], 0.0).returns
    assert (rewards.min(), rewards.max()) == ((300 - replay.capacity) // 10, 29)


@pytest.mark.parametrize("algo, figure, sign", [("sac", "loss", -1), ("dqn", "value", 1)])
@pytest.mark.parametrize("end_chance, worth", [(0.0, 2), (1.0, 1)])
def test_values_reach_the_discounted_sum(algo, figure, sign, end_chance, worth):
    """A reward of 1 for ever, with a discount of a half, is worth 2."""
    spec, rng = EnvSpec("flat", "other", 2, (), 2, algo == "sac"), np.random.default_rng(0)
    sizes = {"hidden_units": 16, "batch_size": 32, "n_envs": 1, "n_steps": 1600}
    learner = LEARNERS[algo](spec, agent_settings(gamma=0.5, ent_coef=1e-9, **sizes))
    learner.observe(random_steps(spec, rng, 1, 1000, end_chance).with_rewards(np.ones((1, 1000))))
    assert sign * learner.learn(3e-3)[figure] / REWARD_GAIN == pytest.approx(worth, abs=0.2)
