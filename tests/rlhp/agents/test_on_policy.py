import dataclasses

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rlhp.agents.a2c import A2C
from rlhp.agents.actor_critic import ActorCritic, Decision
from rlhp.agents.on_policy import Targets, advantages_of
from rlhp.agents.ppo import PPO
from rlhp.core.specs import select
from rlhp.core.trajectory import Trajectory
from rlhp.system.errors import RunError, UsageError
from tests.rlhp import reference
from tests.rlhp.fakes import DOT, PONG, agent_settings, random_frames, random_steps
from tf1compat import tf


@given(st.integers(0, 10**6), st.floats(0, 1), st.floats(0, 1))
def test_advantages_match_the_definition(seed, gamma, lam):
    rng = np.random.default_rng(seed)
    (rewards, values, following), breaks = rng.normal(size=(3, 3, 6)), rng.random((3, 6)) < 0.2
    advantages = advantages_of(rewards, values, following, breaks, gamma, lam)
    errors = rewards + gamma * following - values
    for env, start in np.ndindex(3, 6):
        last = next((t for t in range(start, 6) if breaks[env, t]), 5)
        expected = sum(
            (gamma * lam) ** (t - start) * errors[env, t] for t in range(start, last + 1)
        )
        assert advantages[env, start] == pytest.approx(expected, abs=1e-4)


def test_lambda_one_gives_discounted_returns():
    values, rewards = np.array([[5.0, 6, 7, 8]]), np.array([[1.0, 2, 3]])
    advantages = advantages_of(rewards, values[:, :3], values[:, 1:], rewards < 0, 0.5, 1.0)
    assert (advantages + values[:, :3]).tolist() == [[3.75, 5.5, 7.0]]


@pytest.mark.parametrize(
    "ending, endless, following",
    [
        ("truncated", False, 4),
        ("truncated", True, 4),
        ("terminated", False, 0),
        ("terminated", True, 9),
    ],
)
def test_an_exact_critic_has_no_advantage_at_an_episodes_end(ending, endless, following):
    """The value of a state is its first feature: 2, then 3, ending on 4; the next episode starts on 9."""
    learner = A2C(DOT, agent_settings(gamma=0.5, gae_lambda=0.9))
    learner.outputs = lambda seen: [None, seen["vector"][:, -1, 0]]
    ends = {"terminated": np.zeros((1, 3), bool), "truncated": np.zeros((1, 3), bool)}
    ends[ending][0, 1] = True
    states = np.float32([2, 3, 9, 10])[None, :, None].repeat(2, 2)
    rewards = np.float32([[2 - 3 / 2, 3 - following / 2, 9 - 10 / 2]])  # Bellman's equation
    final = {"vector": np.float32([[4, 4]])}
    steps = Trajectory(
        {"vector": states}, np.zeros((1, 3), int), **ends, final=final, rewards=rewards
    )
    targets = learner.targets(
        steps.endless() if endless else steps,
        Decision(steps.actions[0], np.zeros(3), np.float32([2, 3, 9]), []),
    )
    assert targets.advantages.tolist() == [0, 0, 0] and targets.returns.tolist() == [2, 3, 9]


def targets_of(spec, rng, count=6):
    """For one step of `count` environments."""
    taken = Decision(spec.action.sample(rng, count), np.zeros(count), np.zeros(count), [])
    return Targets(
        random_frames(spec, rng, 1, count, spec.stack), taken, *rng.normal(size=(2, count))
    )


@pytest.mark.parametrize("spec", [DOT, PONG], ids=lambda spec: spec.kind)
def test_losses_match_numpy(spec):
    learner, targets = A2C(spec, agent_settings()), targets_of(spec, np.random.default_rng(0))
    weights = learner.weights()
    weights["pi/kernel"] *= 100  # far from uniform
    learner.load(weights)
    logits, values = reference.policy(weights, select(targets.observations, 0))
    log_p = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))

    metrics = learner._update(targets, 1e-3)

    taken = log_p[np.arange(6), targets.taken.actions]
    assert metrics["loss"] == pytest.approx(-(taken * targets.advantages).mean(), rel=1e-3)
    assert metrics["value_loss"] == pytest.approx(
        ((values - targets.returns) ** 2).mean(), rel=1e-3
    )
    assert metrics["entropy"] == pytest.approx(
        -(np.exp(log_p) * log_p).sum(axis=1).mean(), rel=1e-3
    )


@pytest.mark.parametrize("weight", [0.5, 30.0])
def test_the_critics_loss_has_its_weight(weight):
    """With no hidden unit awake, only the critic's bias has a gradient: that of weight * (v - 3)^2."""
    learner = A2C(DOT, agent_settings(value_coef=weight, ent_coef=0.0))
    learner.load({name: np.zeros_like(array) for name, array in learner.weights().items()})
    targets = targets_of(DOT, np.random.default_rng(0))
    metrics = learner._update(targets._replace(advantages=np.zeros(6), returns=np.full(6, 3)), 0.0)
    assert metrics["gradient_norm"] == pytest.approx(6 * weight)


@pytest.mark.parametrize("fades, weight", [(False, 0.2), (True, 0.05)])
def test_the_entropy_bonus_fades_with_the_learning_rate(fades, weight):
    def gradient_norm(**how):
        learner = PPO(DOT, agent_settings(lr=0.004, ppo_epochs=1, ppo_minibatches=1, **how), seed=0)
        learner.load({**learner.weights(), "pi/bias": np.arange(5.0)})
        targets = targets_of(DOT, np.random.default_rng(0))
        values = learner.outputs(select(targets.observations, 0))[1]
        only_entropy = targets._replace(advantages=np.zeros(6), returns=values)
        return learner._update(only_entropy, 0.001)["gradient_norm"]

    expected = weight * gradient_norm(ent_coef=1.0)
    assert gradient_norm(ent_coef=0.2, ent_fades=fades) == pytest.approx(expected, rel=1e-3)


def test_each_choice_is_sampled_from_its_own_softmax():
    policy = ActorCritic(dataclasses.replace(DOT, n_actions=7, choices=(5, 2)))
    chances = np.array([0.5, 0.25, 0.15, 0.1, 1e-9, 0.2, 0.8])
    policy.load({**policy.weights(), "pi/bias": np.log(chances)})
    actions, log_p, *_ = policy.decide(DOT.empty_frames(20_000, 1))
    options = actions + np.array([0, 5])
    assert np.bincount(options.ravel(), minlength=7) / 20_000 == pytest.approx(chances, abs=0.015)
    assert log_p == pytest.approx(np.log(chances)[options].sum(axis=1), abs=1e-4)


@pytest.mark.parametrize("holds, drawn_anew", [(False, 1), (True, 1 / 30)])
def test_held_choices_last_and_are_still_draws_from_the_policy(holds, drawn_anew):
    policy, chances = ActorCritic(DOT), np.array([0.4, 0.3, 0.15, 0.1, 0.05])
    policy.load({**policy.weights(), "pi/bias": np.log(chances)})
    actions = np.array([policy.decide(DOT.empty_frames(5000, 1), holds).actions for _ in range(10)])
    assert np.bincount(actions[-1]) / 5000 == pytest.approx(chances, abs=0.02)
    changes = (actions[1:] != actions[:-1]).mean()
    assert changes == pytest.approx(drawn_anew * (1 - chances @ chances), rel=0.1)


def test_each_group_of_environments_holds_choices_of_its_own():
    policy = ActorCritic(DOT, agent_settings(n_envs=4000))
    first, second, again = (
        policy.decide(DOT.empty_frames(2000, 1), True).actions for _ in range(3)
    )
    assert (first == second).mean() == pytest.approx(1 / 5, abs=0.04)
    assert (first == again).mean() == pytest.approx(1 - 4 / 5 / 30, abs=0.02)


def test_nan_and_misfits_are_named():
    learner, targets = A2C(DOT, agent_settings()), targets_of(DOT, np.random.default_rng(0))
    with pytest.raises(UsageError, match=r"pi/bias needs shape \[5\], and it has \[6\]"):
        learner.load({**learner.weights(), "pi/bias": np.zeros(6)})
    with pytest.raises(RunError, match="NaN"):
        learner._update(targets._replace(returns=np.full(6, np.nan)), 1e-3)


def test_ppos_clipped_loss_on_continuous_actions_matches_numpy():
    spec, rng = dataclasses.replace(DOT, continuous=True, n_actions=2), np.random.default_rng(0)
    learner = PPO(spec, agent_settings(ppo_epochs=1, ppo_minibatches=1))
    targets, drift, std = targets_of(spec, rng, 20), rng.normal(size=20) / 3, np.exp(-0.5)
    means, _ = reference.policy(learner.weights(), select(targets.observations, 0))
    density = np.exp(-0.5 * ((targets.taken.actions - means) / std) ** 2) / (
        std * np.sqrt(2 * np.pi)
    )
    taken = targets.taken._replace(log_probabilities=np.log(density).sum(axis=1) - drift)

    metrics = learner._update(targets._replace(taken=taken), 1e-3)

    ratio, scaled = (
        np.exp(drift),
        (targets.advantages - targets.advantages.mean()) / targets.advantages.std(),
    )
    expected = -np.minimum(ratio * scaled, np.clip(ratio, 0.8, 1.2) * scaled).mean()
    assert metrics["loss"] == pytest.approx(expected, rel=1e-3)
    assert metrics["entropy"] == pytest.approx(np.log(2 * np.pi * np.e * std**2), rel=1e-4)


def act_and_learn(learner, steps, rate):
    stacks = steps.stacks()
    actions = np.stack(
        [learner.explore(select(stacks, np.s_[:, t])) for t in range(steps.steps)], 1
    )
    learner.observe(dataclasses.replace(steps, actions=actions))
    return learner.learn(rate)


@pytest.mark.parametrize("spec", [DOT, PONG], ids=lambda spec: spec.kind)
def test_a_plain_update_reuses_activations_and_an_overlapped_one_is_the_same_but_later(spec):
    steps = random_steps(spec, np.random.default_rng(0), 3, 2)
    plain, overlapped = (
        A2C(spec, agent_settings(optimizer="rmsprop", overlap=x)) for x in ("never", "always")
    )
    before = overlapped.weights()
    assert len(plain.decide(select(steps.stacks(), np.s_[:, 0])).layers) == 4 * bool(
        spec.image_shape
    )
    overlapped.decide(select(steps.stacks(), np.s_[:, 0]))
    assert act_and_learn(plain, steps, 0.1) and not act_and_learn(overlapped, steps, 0.1)
    np.testing.assert_equal(overlapped.weights(), before)
    later = overlapped.state()
    for name, value in plain.state().items():
        np.testing.assert_allclose(later[name], value, atol=1e-6)


def test_a_lone_image_gives_what_it_gives_among_others():
    learner = A2C(PONG, agent_settings())
    frames = random_frames(PONG, np.random.default_rng(0), 3, PONG.stack)
    alone, together = learner.decide(select(frames, np.s_[:1])), learner.decide(frames)
    assert alone.actions.shape == (1,)
    assert alone.values == pytest.approx(together.values[:1], abs=1e-4)
    for layer, among_others in zip(alone.layers, together.layers):
        assert layer == pytest.approx(among_others[:1], abs=1e-4)


def test_debugging_names_the_layer_that_first_gives_nan():
    learner = A2C(DOT, agent_settings(), debug=True)
    learner.load({**learner.weights(), "critic2/bias": np.full(64, np.nan)})
    with pytest.raises(tf.errors.InvalidArgumentError, match="layer critic2"):
        learner.act(DOT.empty_frames(1, 1))
