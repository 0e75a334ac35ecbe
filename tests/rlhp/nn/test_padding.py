"""Networks that convolve are given batches of few sizes."""

import numpy as np

from rlhp.agents.q_lambda import QLambda
from tests.rlhp.fakes import SMALL_PONG, agent_settings, random_steps


def test_padded_batches_learn_what_plain_ones_do(monkeypatch):
    sizes = {"n_envs": 3, "n_steps": 7, "batch_size": 19, "updates_per_step": 1 / 19}
    settings = agent_settings(policy_torso="small", hidden_units=16, **sizes)
    steps = random_steps(SMALL_PONG, np.random.default_rng(0), 3, 7, end_chance=0.1)

    def learned():
        agent = QLambda(SMALL_PONG, settings)
        agent.observe(steps)
        agent.learn(1e-3)
        return agent.learn(0.0), agent.state()["d1/kernel"]

    metrics, kernel = learned()
    for module in ("rlhp.nn.model", "rlhp.agents.q_lambda"):
        monkeypatch.setattr(f"{module}.rounded", int)
    plain_metrics, plain_kernel = learned()
    np.testing.assert_allclose(metrics["value_loss"], plain_metrics["value_loss"], rtol=1e-5)
    np.testing.assert_allclose(kernel, plain_kernel, atol=1e-5)
