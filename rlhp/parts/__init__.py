"""What a chooser, a reward model or a learner of one's own builds on. See docs/parts.md."""

# ruff: noqa: F401

from rlhp.agents.a2c import A2C
from rlhp.agents.dqn import DQN
from rlhp.agents.ppo import PPO
from rlhp.agents.q_lambda import QLambda
from rlhp.agents.replay import Replay
from rlhp.agents.sac import SAC
from rlhp.core.interfaces import Learner
from rlhp.core.trajectory import Trajectory, Transitions
from rlhp.feedback.answers import Habits
from rlhp.feedback.choosing.chooser import Chooser
from rlhp.feedback.choosing.disagreement import Disagreement
from rlhp.feedback.choosing.events import Events
from rlhp.reward.images.trainer import ImageTrainer
from rlhp.reward.linear.trainer import LinearTrainer
from rlhp.reward.network.trainer import NetworkTrainer
from rlhp.reward.refitting import SimpleReward
from rlhp.reward.trainer import RewardTrainer
