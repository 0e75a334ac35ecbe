"""A simulator that draws nothing, and whose every number can be worked out by hand."""

import dataclasses

import numpy as np

from rlhp.core.trajectory import info_columns
from rlhp.envs import spaces as translation
from rlhp.export.batches import BatchReader
from rlhp.feedback.clips import Clip
from tests.rlhp.envs.samples import gym

spaces = gym.spaces
STEPS = 8


class Kettle(gym.Env):
    """Each step adds `power` degrees and costs a tenth of that. At 60 degrees it boils over."""

    observation_space = spaces.Dict(
        {
            "water_c": spaces.Box(0, 100, (1,)),
            "air_pa": spaces.Box(9e4, 11e4, (1,)),
            "lid": spaces.Discrete(3),
        }
    )
    action_space = spaces.Dict({"power": spaces.Box(0, 10, (1,)), "lid": spaces.Discrete(3)})

    def reset(self, seed=None, options=None):
        self.steps, self.water, self.lid = 0, 20.0, 0
        return self.seen(), {}

    def seen(self):
        air = np.float32([101_300 + 5 * self.steps])
        return {"water_c": np.float32([self.water]), "air_pa": air, "lid": self.lid}

    def step(self, action):
        power = float(action["power"][0])
        self.steps, self.water, self.lid = self.steps + 1, self.water + power, int(action["lid"])
        info = {
            "cost": power / 10,
            "reward_heat": power,
            **({"rattle": 1} if self.lid == 2 else {}),
        }
        return self.seen(), power, self.water >= 60, self.steps == STEPS, info


def spec(name="kettle", kind="other"):
    described = translation.describe(Kettle.observation_space, Kettle.action_space)
    return translation.spec_of(name, kind, described)


def episode(power, lid=0):
    """With one action throughout: its observations, actions, rewards and infos, and if it boiled."""
    env, action = Kettle(), {"power": np.float32([power]), "lid": lid}
    seen, steps = [env.reset()[0]], []
    while not steps or not any(steps[-1][2:4]):
        steps.append(env.step(action))
    results, rewards, ends, _, infos = map(list, zip(*steps))
    return seen + results, [action] * len(steps), rewards, infos, ends[-1]


def clip(power, lid=0):
    seen, actions, rewards, infos, boiled = episode(power, lid)
    played = BatchReader(spec()).episode(seen, actions, rewards, boiled)
    info = {key: x[None] for key, x in info_columns(infos).items()}
    return Clip(dataclasses.replace(played, info=info))


def thrifty(left, right):
    """A teacher, which also checks that what it is given adds up."""
    for one in (left, right):
        rise = one.next_observations["water_c"] - one.observations["water_c"]
        np.testing.assert_allclose(rise, one.own_actions["power"], atol=1e-4)
        np.testing.assert_allclose(rise[:, 0], 10 * one.info["cost"], atol=1e-4)
        assert one.next_observations["lid"].tolist() == one.own_actions["lid"].tolist()
    return "left" if left.info["cost"].mean() < right.info["cost"].mean() else "right"
