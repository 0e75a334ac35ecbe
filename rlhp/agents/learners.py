"""Each `--algo`: its learner, and the network that acts on its weights."""

from __future__ import annotations

from typing import Any

from rlhp.agents.a2c import A2C
from rlhp.agents.actor_critic import ActorCritic
from rlhp.agents.dqn import DQN, GreedyPolicy
from rlhp.agents.ppo import PPO
from rlhp.agents.q_lambda import QLambda, QLambdaPolicy
from rlhp.agents.sac import SAC, SoftPolicy

LEARNERS: dict[str, Any] = {"a2c": A2C, "ppo": PPO, "sac": SAC, "dqn": DQN, "qlambda": QLambda}
POLICIES: dict[str, Any] = {
    "a2c": ActorCritic,
    "ppo": ActorCritic,
    "sac": SoftPolicy,
    "dqn": GreedyPolicy,
    "qlambda": QLambdaPolicy,
}
