import dataclasses

import numpy as np
import pytest

from rlhp.agents.q_lambda import QLambda, QLambdaPolicy
from rlhp.core.interfaces import RewardModel
from rlhp.core.specs import EnvSpec
from rlhp.core.trajectory import Trajectory
from tests.rlhp.fakes import agent_settings

SPEC, PLACES = EnvSpec("corridor", "other", 2, vector_size=3), np.eye(3, dtype=np.float32)


class Constant(RewardModel):
    def __init__(self, version):
        self.version = version

    def __call__(self, steps):
        return np.full(steps.shape, self.version / 10)


def rounds(rng, ending):
    """Of a corridor of three places, which ends in that way after the third."""
    places = (np.arange(8)[:, None] + np.arange(8)) % 3
    ends = {kind: (places[:, :-1] == 2) & (kind == ending) for kind in ("terminated", "truncated")}
    final = {"vector": PLACES[[0] * np.count_nonzero(places[:, :-1] == 2)]}
    return Trajectory({"vector": PLACES[places]}, rng.integers(2, size=(8, 7)), final=final, **ends)


@pytest.mark.parametrize(
    "endings, endless, expected",
    [
        (["terminated"], False, [0.35, 0.3, 0.2]),
        (["terminated"], True, [0.4, 0.4, 0.4]),
        (["terminated", "truncated"], False, [0.35, 0.3, 0.2]),  # a cut-off step teaches nothing
    ],
)
def test_values_are_the_discounted_sums_of_the_newest_reward(endings, endless, expected):
    sizes = {"n_envs": 8, "n_steps": 7, "batch_size": 56, "updates_per_step": 1 / 14}
    settings = agent_settings(**sizes, gamma=0.5, gae_lambda=0.8, hidden_units=16, ent_coef=0.0)
    agent, rng = QLambda(SPEC, settings), np.random.default_rng(0)
    for update in range(80):
        steps = rounds(rng, endings[update % len(endings)])
        agent.observe(steps.endless() if endless else steps)
        agent.learn(0.01 * (1 - update / 80), [Constant(9 if update < 20 else 2)])
    agent.state()
    (values,) = agent.run_rows([agent._best], agent.inputs, {"vector": PLACES[:, None]})
    assert values == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize("lead, gap", [(0.03, 0.03 / (1 - 0.8)), (1, 1 + 0.8 * 0.25)])
def test_a_small_gap_between_options_is_widened_fivefold_and_a_large_one_little(lead, gap):
    sizes = {"n_envs": 8, "n_steps": 7, "batch_size": 56, "updates_per_step": 1 / 14}
    settings = agent_settings(**sizes, gamma=0.0, hidden_units=16, ent_coef=0.0)
    agent, rng = QLambda(SPEC, settings), np.random.default_rng(0)
    for update in range(150):
        steps = rounds(rng, "terminated")
        agent.observe(dataclasses.replace(steps, rewards=np.float32(lead * steps.actions)))
        agent.learn(0.01 * (1 - update / 150))
    agent.state()
    fetches = [agent._best, *agent._advantages]
    best, options = agent.run_rows(fetches, agent.inputs, {"vector": PLACES[:, None]})
    assert best == pytest.approx(lead, abs=0.015)
    assert options[:, 1] - options[:, 0] == pytest.approx(gap, abs=0.02)


@pytest.mark.parametrize("scale", [0.01, 10])
def test_near_best_options_get_their_turns_whatever_the_scale_of_the_values(scale):
    values = np.array([1.0, 0.9, -0.9, -1.0])
    policy = QLambdaPolicy(EnvSpec("four", "other", 4, vector_size=3), agent_settings(ent_coef=0.0))
    kernel = 0 * policy.weights()["out/kernel"]
    policy.assign({"out/kernel": kernel, "out/bias": scale * np.array([5, *values])})
    actions = policy.act({"vector": np.zeros((4000, 1, 3), np.float32)})
    chances = np.exp(values / (0.2 * values.std()))
    shares = np.bincount(actions, minlength=4) / 4000
    assert shares == pytest.approx(chances / chances.sum(), abs=0.025)


def test_replay_gives_the_newest_rollout_and_then_favours_new_ones():
    agent, rng = QLambda(SPEC, agent_settings(n_envs=8, n_steps=7)), np.random.default_rng(0)
    for _ in range(100):
        agent.observe(rounds(rng, "terminated"))
    rollouts = np.array(agent._draw(1008)) // 56
    assert (rollouts == rollouts[:, :1]).all() and (rollouts[:8] == 99).all() and rollouts.min() < 5
    assert (rollouts[8:] >= 75).mean() == pytest.approx(0.5, abs=0.05)
