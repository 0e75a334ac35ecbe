import contextlib

import numpy as np
from numpy.testing import assert_equal

from rlhp import envs
from rlhp.core.codec import Codec
from rlhp.core.trajectory import Trajectory
from rlhp.envs.info import InfoReader
from rlhp.envs.player import Player
from tests.rlhp.envs.samples import Guess
from tests.rlhp.fakes import spec_of

CODEC = Codec(Trajectory)


class Chatty(Guess):
    def step(self, action):
        info = {"step": self.steps, "text": "no", "pair": np.ones(2), "inner": {"x": 1}}
        if action:
            info.update(flag=np.bool_(True), cost=np.float32([0.5]), is_success=[True, False])
        return (*super().step(action)[:4], info)


def test_numbers_travel_with_their_steps_and_never_reach_a_learner():
    plan, nan = iter(np.array([[0, 0], [0, 1], [1, 0]])), np.nan
    with contextlib.closing(envs.make(spec_of(f"{__name__}:Chatty"), 2, 0)) as env:
        played, _ = Player([env]).play(lambda _: next(plan), 3)
    acted = np.array([[nan, nan, 1], [nan, 1, nan]])
    expected = {"step": [[0, 1, 2]] * 2, "flag": acted, "cost": acted / 2, "is_success": 0 * acted}
    assert_equal(CODEC.decode(CODEC.encode(played.endless())).info, expected)
    assert_equal(played.success, 0 * acted)
    assert_equal(played.cut(1, 1, 3).info["cost"], [[0.5, nan]])
    assert played.with_rewards(None).info == {}


def test_keys_that_never_repeat_are_bounded():
    read = InfoReader()
    rows = [read({"cost": 1, f"event {t}": t, "bad": np.inf, "success": 1}) for t in range(500)]
    assert len(set().union(*rows)) == 64 + 1 and rows[-1] == {"cost": 1, "success": 1}


def test_steps_that_were_stored_with_a_field_for_success_are_read():
    steps = Trajectory.of_episode({"vector": np.zeros((3, 1))}, np.arange(2), None, True, False)
    bundle = CODEC.encode(steps)
    fields = bundle.meta["value"]["Trajectory"]
    del fields["info"]
    fields["success"] = None
    assert CODEC.decode(bundle).actions.tolist() == [[0, 1]]
