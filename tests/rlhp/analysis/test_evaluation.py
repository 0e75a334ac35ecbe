import contextlib

import numpy as np

from rlhp import envs
from rlhp.analysis.playing import play_episodes
from rlhp.envs.player import Player
from rlhp.training.rollouts.returns import Episodes
from tests.rlhp.envs import samples
from tests.rlhp.fakes import spec_of


class Passing(samples.Registered):
    """It is at its goal at the second of four steps."""

    def step(self, action):
        self.left -= 1
        return self.observe(), 0.0, False, self.left == 16, {"success": self.left == 18}


def test_passing_through_the_goal_is_a_success_at_some_step_and_none_at_the_end():
    def act(_):
        return np.zeros(1, int)

    with contextlib.closing(envs.make(spec_of(f"{__name__}:Passing"), 1, 0)) as env:
        player = Player([env])
        played, _ = player.play(act, 8)
        (followed,) = Episodes(1).follow(played, played.rewards, played.rewards)
        scored = play_episodes(player, act, 2).figures
    for name, expected in (("return/success_rate", 1), ("return/end_success_rate", 0)):
        assert followed[name] == expected and scored[name].tolist() == [expected] * 2
