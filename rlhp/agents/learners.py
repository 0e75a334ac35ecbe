"""Each `--algo`."""

from __future__ import annotations

from typing import Any, cast

from rlhp.agents.a2c import A2C
from rlhp.agents.actor_critic import ActorCritic
from rlhp.agents.dqn import DQN, GreedyPolicy
from rlhp.agents.ppo import PPO
from rlhp.agents.q_lambda import QLambda, QLambdaPolicy
from rlhp.agents.sac import SAC, SoftPolicy
from rlhp.core.interfaces import Learner
from rlhp.core.trajectory import Trajectory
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


class _Endless:
    def __init__(self, learner: Learner) -> None:
        self._learner = learner

    def __getattr__(self, name: str) -> Any:
        return getattr(self._learner, name)

    def observe(self, trajectory: Trajectory) -> None:
        self._learner.observe(trajectory.endless())


def endless(learner: Learner) -> Learner:
    """The same learner, never told of a termination. Clips and curves still need the true ends, so
    they cannot be hidden in the environment."""
    return cast(Learner, _Endless(learner))
