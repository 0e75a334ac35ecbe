"""Each `--algo`."""

from __future__ import annotations

from rlhp.agents.a2c import A2C
from rlhp.agents.actor_critic import ActorCritic
from rlhp.agents.dqn import DQN, GreedyPolicy
from rlhp.agents.ppo import PPO
from rlhp.agents.q_lambda import QLambda, QLambdaPolicy
from rlhp.agents.sac import SAC, SoftPolicy
from rlhp.core.interfaces import Learner
from rlhp.system import user_code

LEARNERS: dict[str, type[Learner]] = {kind.like: kind for kind in (A2C, PPO, SAC, DQN, QLambda)}
_POLICIES: dict[str, type] = {
    "a2c": ActorCritic,
    "ppo": ActorCritic,
    "sac": SoftPolicy,
    "dqn": GreedyPolicy,
    "qlambda": QLambdaPolicy,
}


def learner_named(name: str) -> type[Learner]:
    return LEARNERS.get(name) or user_code.find_class(name, Learner)


def policy_named(name: str) -> type:
    """What acts on that learner's weights. Ours do so without the graph that trains them."""
    return _POLICIES.get(name) or learner_named(name)
