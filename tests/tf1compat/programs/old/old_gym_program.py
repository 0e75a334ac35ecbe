"""An old-gym program. It prints what it sees as JSON, for a comparison between the runtimes."""

import collections
import copy
import inspect
import json
import pickle
import random
import tempfile
import time
import zlib

import atari_py
import gym
import numpy as np
from gym import spaces, wrappers
from gym.envs.classic_control import CartPoleEnv
from gym.envs.registration import register
from gym.utils import seeding


def play(env, steps, see=lambda observation: observation):
    env.action_space.seed(5)
    seen = [env.seed(3), see(env.reset())]
    for _ in range(steps):
        observation, reward, done, info = env.step(env.action_space.sample())
        seen.append([see(observation), float(reward), bool(done), sorted(info)])
        if done:
            seen.append(see(env.reset()))
    env.close()
    return seen


def digest(array):
    return [array.shape, str(array.dtype), zlib.crc32(array.tobytes())]


def classic_control():
    ids = ["CartPole-v0", "MountainCar-v0", "MountainCarContinuous-v0", "Acrobot-v1"]
    seen = {name: play(gym.make(name), 30) for name in ids}
    return [seen, play(gym.make("Pendulum-v0"), 5), str(gym.make("CartPole-v1").reset().dtype)]


def toy_text():
    lake = gym.make("FrozenLake-v0", is_slippery=False)
    return [lake.nS, lake.nA, lake.P[14][2], play(lake, 20), play(gym.make("FrozenLake-v0"), 30)]


def time_limit():
    env = gym.make("MountainCar-v0")
    env._max_episode_steps = 2
    env.reset()
    return [str(env), env.spec.max_episode_steps, [env.step(0)[2:] for _ in range(2)]]


def changed_physics():
    class Heavy(CartPoleEnv):
        def __init__(self):
            super().__init__()
            self.gravity = 30.0

        def step(self, action):
            observation, reward, done, info = super().step(action)
            return observation, 2 * reward, done, info

    env = gym.make("CartPole-v0")
    env.reset()
    env.unwrapped.state = np.array([0.0, 0.1, 0.0, 0.1])
    return [play(Heavy(), 10), env.step(1)[0], env.x_threshold, env.env.force_mag]


def copies():
    env = gym.make("CartPole-v0")
    env.seed(1)
    twins = [pickle.loads(pickle.dumps(env)), copy.deepcopy(env), env]
    return [twins[0].reset(), [type(twin.np_random.randint(9)).__name__ for twin in twins]]


def registry():
    ids = ["CartPole-v0", "Pendulum-v0", "Pong-v0", "Pong-ram-v4", "SpaceInvadersDeterministic-v4"]
    ids += ["SpaceInvadersNoFrameskip-v4", "BreakoutNoFrameskip-v0", "LunarLander-v2"]
    specs = {spec.id: spec for spec in gym.envs.registry.all()}
    errors = []
    for name in ("CartPole-v9", "Nothing-v0"):
        try:
            gym.make(name)
        except gym.error.Error as error:
            errors.append(type(error).__name__)
    described = [[specs[name].entry_point, specs[name].max_episode_steps] for name in ids]
    return [errors, described, [gym.spec(name)._kwargs for name in ids]]


class Walk(gym.Env):
    """Written with the hooks of early gym."""

    action_space = spaces.Discrete(3)
    observation_space = spaces.Box(-9, 9, shape=(1,))

    def __init__(self, stride):
        self.stride = stride

    def _seed(self, seed=None):
        self.np_random, seed = seeding.np_random(seed)
        return [seed]

    def _reset(self):
        self.place = self.np_random.randint(-3, 3)
        return np.array([self.place])

    def _step(self, action):
        self.place += (action - 1) * self.stride
        return np.array([self.place]), -abs(self.place), False, {}

    def _render(self, mode="human", close=False):
        return mode


def own_environment():
    register("Walk-v0", entry_point="__main__:Walk", kwargs={"stride": 2}, max_episode_steps=4)
    env = gym.make("Walk-v0")
    return [play(env, 10), env.stride, env.place, env.render("ansi"), env.unwrapped.spec.id]


def sampling():
    box = spaces.Box(np.array([-1, 0, -np.inf]), np.array([1, np.inf, np.inf]))
    kinds = [box, spaces.Box(0, 255, (2,), np.uint8), spaces.Discrete(7), spaces.MultiBinary(4)]
    kinds += [spaces.MultiDiscrete([3, 9]), spaces.Tuple([spaces.Discrete(4), box])]
    kinds += [spaces.Dict({"b": spaces.Discrete(4), "a": box})]
    seen = [type(kinds[2].n).__name__, np.zeros(3) in box, repr(box), list(kinds[-1].spaces)]
    for space in kinds:
        space.seed(11)
        value = space.sample()
        seen.append([value, value in space, isinstance(space, gym.Space), spaces.flatdim(space)])
    return seen


def seeds():
    return [
        seeding.np_random(7)[0].rand(),
        str(seeding.hash_seed(7)),
        str(seeding.create_seed("a")),
    ]


def stock_wrappers():
    env = wrappers.ClipAction(wrappers.RescaleAction(gym.make("MountainCarContinuous-v0"), 0, 5))
    env = wrappers.TransformReward(wrappers.TimeLimit(env, 3), lambda reward: reward + 1)
    env = wrappers.FrameStack(wrappers.TransformObservation(env, np.negative), 2)
    env = wrappers.RecordEpisodeStatistics(wrappers.FlattenObservation(env))
    return [play(env, 7), list(env.length_queue), env.observation_space.shape]


def monitor():
    with tempfile.TemporaryDirectory() as folder:
        env = wrappers.Monitor(gym.make("CartPole-v0"), folder, video_callable=False)
        play(env, 80)
        return [env.get_episode_rewards(), env.get_episode_lengths(), env.get_total_steps()]


def atari():
    env = gym.make("Pong-ram-v4")
    seen = [env.unwrapped.get_action_meanings(), env.unwrapped.ale.lives(), play(env, 40, digest)]
    env = gym.make("BreakoutDeterministic-v4")
    seen.append(play(env, 20, np.shape))
    state, first = env.clone_full_state(), env.step(1)
    env.restore_full_state(state)
    return [seen, first[3], bool((env.step(1)[0] == first[0]).all()), env.render("rgb_array").shape]


def emulator():
    ale = atari_py.ALEInterface()
    ale.setInt(b"random_seed", 1)
    ale.setFloat(b"repeat_action_probability", 0.0)
    ale.loadROM(atari_py.get_game_path("pong"))
    actions = ale.getMinimalActionSet()
    rewards = [ale.act(actions[2]) for _ in range(300)]
    screens = [ale.getScreenRGB(), ale.getScreenRGB2(), ale.getScreenGrayscale(), ale.getScreen()]
    return [actions, sum(rewards), ale.getScreenDims(), [digest(screen) for screen in screens]]


def numpy_leniency():
    one = np.array([2.0])
    arrays = [np.array([1, 2], copy=False), np.array([[1], [2, 3]]), np.array([1.0, one])]
    arrays += [np.asarray([one, 1.0]), np.array([one, 1], np.float32), np.zeros(1, np.float)]
    arrays += [np.array([(np.zeros(4), 1, False)] * 2), np.vstack(one for _ in range(2))]
    return [[array.shape, str(array.dtype), array] for array in arrays]


def python_names():
    found = inspect.getargspec(lambda a, b=1, *c, **d: None)
    random.seed(1)
    sample = random.sample({1, 2, 3, 4}, 2)
    return [found, found.keywords, isinstance({}, collections.Mapping), time.clock() > 0, sample]


PARTS = [classic_control, toy_text, time_limit, changed_physics, copies, registry, own_environment]
PARTS += [sampling, seeds, stock_wrappers, monitor, atari, emulator, numpy_leniency, python_names]

if __name__ == "__main__":
    print(json.dumps({part.__name__: part() for part in PARTS}, default=lambda x: x.tolist()))
