"""What the built-in learners do beyond `rlhp.parts.conformance`."""

import dataclasses

import numpy as np
import pytest

from rlhp.agents.exploration import Holds
from rlhp.agents.learners import LEARNERS
from rlhp.core.specs import EnvSpec, select
from tests.rlhp.fakes import DOT, agent_settings, random_steps

ACTIONS = {
    "choice": {"n_actions": 2},
    "numbers": {"n_actions": 2, "continuous": True},
    "mixture": {"n_actions": 6, "choices": (2, 3), "unbounded": True},
}
ACTIONS["choices"] = {"n_actions": 5, "choices": (2, 3)}
ROWS = [(algo, kind) for algo in ("a2c", "ppo") for kind in ("choice", "numbers", "mixture")]
ROWS += [("sac", "choice"), ("sac", "numbers"), ("dqn", "choice"), ("dqn", "choices")]
ROWS += [("qlambda", "choice"), ("qlambda", "choices")]
SIZES = {"n_envs": 32, "n_steps": 2, "gamma": 0.0, "hidden_units": 32}
SETTINGS = agent_settings(**SIZES, batch_size=64, updates_per_step=1 / 16)


def is_right(observations, actions):
    """The first part of the action must follow the sign of the first feature."""
    first = actions.reshape(*observations.shape[:-1], -1)[..., 0]
    return (first > 0) == (observations[..., 0] > 0)


def play(agent, spec, rng):
    act = getattr(agent, "explore", agent.act)
    steps = random_steps(spec, rng, 32, 2)
    actions = np.stack([act(select(steps.stacks(), np.s_[:, t])) for t in range(2)], 1)
    rewards = is_right(steps.frames["vector"][:, :-1], actions).astype(np.float32)
    return dataclasses.replace(steps, actions=actions, rewards=rewards)


@pytest.mark.parametrize(
    "algo, kind, optimizer",
    [*((*row, "adam") for row in dict(ROWS).items()), ("ppo", "mixture", "muon")],
)
def test_its_state_carries_on_elsewhere_to_the_bit(algo, kind, optimizer):
    settings = dataclasses.replace(SETTINGS, optimizer=optimizer)
    spec, rng = EnvSpec("signs", "other", vector_size=3, **ACTIONS[kind]), np.random.default_rng(0)
    agent, seen = LEARNERS[algo](spec, settings, seed=1), []
    for _ in range(20):
        seen.append(play(agent, spec, rng))
        agent.observe(seen[-1])
        metrics = agent.learn(3e-3)
    assert seen[-1].actions.dtype == spec.action.dtype and "value_loss" in metrics

    other = LEARNERS[algo](spec, settings, seed=2)
    for steps in seen * agent.replays:
        other.observe(steps)
    for learner in (agent, other):
        learner.observe(seen[0].with_rewards(None).cut(0, 0, 1))
    other.load(agent.state())
    for learner in (agent, other):
        learner.rng = np.random.default_rng(4)
        learner._holds = Holds(spec.action, 32)
        learner._is_untrained = False
        learner.observe(play(learner, spec, np.random.default_rng(5)))
        learner.learn(3e-3)
    np.testing.assert_equal(other.state(), agent.state())


@pytest.mark.parametrize("algo, kind", ROWS)
def test_it_imitates(algo, kind):
    spec, rng = EnvSpec("signs", "other", vector_size=3, **ACTIONS[kind]), np.random.default_rng(0)
    shown = random_steps(spec, rng, 1, 300)
    side = shown.frames["vector"][0, :-1, 0] > 0
    shown.actions.reshape(300, -1)[:, 0] = side if spec.action.choices else side * 1.6 - 0.8
    agent = LEARNERS[algo](spec, SETTINGS, imitates=True, explores=False)
    agent.imitate([shown], 200, 3e-3)
    assert play(agent, spec, rng).rewards.mean() > 0.85


@pytest.mark.parametrize("spec", [DOT, EnvSpec("arm", "other", 1, vector_size=2, continuous=True)])
def test_held_actions_last_for_times_of_every_scale_and_leave_the_rest_to_the_policy(spec):
    holds, rng = Holds(spec.action, 4000), np.random.default_rng(0)
    own = np.full((4000, *spec.action.shape), 9)
    held = np.array([holds(own, step == 0, rng) != 9 for step in range(101)]).reshape(101, -1)
    # The chance of a length of at least n is about 1 / n, up to 100.
    assert held.mean(axis=1)[[0, 1, 9, 100]] == pytest.approx([1, 0.495, 0.091, 0], abs=0.02)
