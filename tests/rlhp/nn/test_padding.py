"""A card is given batches of few sizes. Here the CPU plays its part."""

import numpy as np

from rlhp.agents.q_lambda import QLambda
from tests.rlhp.fakes import SMALL_PONG, agent_settings, random_steps
from tf1compat import Device


def test_padded_batches_learn_what_plain_ones_do(monkeypatch):
    monkeypatch.setattr(Device, "path", "/device:CPU:0")
    sizes = {"n_envs": 3, "n_steps": 7, "batch_size": 19, "updates_per_step": 1 / 19}
    settings = agent_settings(policy_torso="small", hidden_units=16, **sizes)
    steps = random_steps(SMALL_PONG, np.random.default_rng(0), 3, 7, end_chance=0.1)

    def learned(device):
        agent = QLambda(SMALL_PONG, settings, device)
        agent.observe(steps)
        agent.learn(1e-3)
        return agent.learn(0.0), agent.state()["d1/kernel"]

    (metrics, kernel), (plain_metrics, plain_kernel) = learned("gpu"), learned("cpu")
    np.testing.assert_allclose(metrics["value_loss"], plain_metrics["value_loss"], rtol=1e-5)
    np.testing.assert_allclose(kernel, plain_kernel, atol=1e-5)
