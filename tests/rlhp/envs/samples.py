"""Environments as users write them, sound and faulty, on whichever gym library is installed."""

import ctypes
import multiprocessing
import os
import time

import numpy as np

try:
    import gymnasium as gym
except ImportError:
    import gym
spaces = gym.spaces


class Guess:
    """The newer API. Each step shows a side, and naming it scores 1."""

    observation_space = spaces.Discrete(2)
    action_space = spaces.Discrete(2)
    metadata = {"render_fps": 4}

    def __init__(self):
        self.steps = 0

    def reset(self, seed=None, options=None):
        self.left = 20
        return self.deal(), {}

    def deal(self):
        self.side = np.random.randint(2)
        return self.observe()

    def observe(self):
        return self.side

    def score(self, action):
        assert self.action_space.contains(action), action
        return float(action == self.side)

    def step(self, action):
        self.steps, self.left, reward = self.steps + 1, self.left - 1, self.score(action)
        return self.deal(), reward, False, self.left == 0, {}

    def render(self):
        picture = np.zeros((30, 40, 3), np.uint8)
        picture[:, 20 * self.side : 20 * self.side + 20] = (255, 128, 0)
        return picture


class Ledge:
    """Action 1 falls off, which ends the episode. Every step scores 1, and twenty are a success."""

    observation_space = spaces.Box(-1, 1, (2,))
    action_space = spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.left = 20
        return np.random.uniform(-1, 1, 2), {}

    def step(self, action):
        self.left -= 1
        info = {"is_success": np.float32(not self.left)}
        return np.random.uniform(-1, 1, 2), 1.0, action == 1, not self.left, info


class Corridor:
    """Only every other action leads on; the wrong one leads a step back. Nothing is ever scored."""

    observation_space = spaces.Box(0, 100, (2,))
    action_space = spaces.Discrete(3)

    def reset(self, seed=None, options=None):
        self.place, self.left = 0, 60
        return np.zeros(2), {}

    def step(self, action):
        self.place = max(0, self.place + (1 if action == self.place % 2 else -1))
        self.left -= 1
        return np.array([self.place, self.place % 2]), 0.0, False, not self.left, {}


class OldGuess(Guess):
    def reset(self):
        return super().reset()[0]

    def step(self, action):
        observation, reward, _, over, _ = super().step(action)
        return observation, reward, over, {"TimeLimit.truncated": over}

    def render(self, mode="human"):
        assert mode == "rgb_array"
        return super().render()


class PixelGuess(Guess):
    observation_space = spaces.Box(0, 255, (40, 40), np.uint8)

    def observe(self):
        return np.tile(np.repeat([self.side, 1 - self.side], 20) * 255, (40, 1)).astype(np.uint8)


class Chase:
    """Only the picture shows a white square, and the green one that it should stay on."""

    observation_space = spaces.Box(0, 255, (32, 32, 3), np.uint8)
    action_space = spaces.Box(-1, 1, (2,), np.float32)
    metadata = {"render_fps": 6}

    def reset(self, seed=None, options=None):
        self.corners, self.left = np.random.uniform(0, 28, (2, 2)), 20
        return self.render(), {}

    def step(self, action):
        self.corners[0] = np.clip(self.corners[0] + 3 * np.asarray(action), 0, 28)
        self.left -= 1
        gap = np.linalg.norm(self.corners[0] - self.corners[1])
        return self.render(), -gap, False, not self.left, {}

    def render(self):
        picture = np.full((32, 32, 3), 40, np.uint8)
        for (x, y), side, colour in zip(
            self.corners[::-1].astype(int), (4, 3), ((50, 200, 50), 255)
        ):
            picture[y : y + side, x : x + side] = colour
        return picture


class Sparks:
    """Green and red squares come and go all over. A green one that goes from the left half earns 1, and a
    red one that goes from there costs 1. Another comes at once, so their number says nothing."""

    observation_space = spaces.Box(0, 255, (32, 32, 3), np.uint8)
    action_space = spaces.Discrete(2)
    metadata = {"render_fps": 4}
    colours = [(50, 200, 50), (220, 50, 50)] * 4

    def reset(self, seed=None, options=None):
        self.rng = np.random.default_rng(seed) if seed is not None else self.rng
        self.places, self.left = self.rng.permutation(16), 20
        return self.render(), {}

    def step(self, action):
        which, free, self.left = self.rng.integers(24), self.rng.integers(8, 16), self.left - 1
        reward = (which < 8 and self.places[which] % 4 < 2) * (-1.0) ** which
        if which < 8:
            self.places[[which, free]] = self.places[[free, which]]
        return self.render(), reward, False, not self.left, {}

    def render(self):
        picture = np.full((32, 32, 3), 40, np.uint8)
        for y, x, colour in zip(*np.divmod(self.places, 4), self.colours):
            picture[8 * y + 2 : 8 * y + 6, 8 * x + 2 : 8 * x + 6] = colour
        return picture


class Everything(Guess):
    observation_space = spaces.Dict(
        {
            "camera": spaces.Box(0, 1, (3, 48, 64), np.float32),
            "joints": spaces.Box(-np.inf, np.inf, (2, 2), np.float32),
            "flags": spaces.Tuple(
                [spaces.Discrete(3), spaces.MultiDiscrete([2, 4]), spaces.MultiBinary(2)]
            ),
        }
    )
    action_space = spaces.Box(np.float32([0, -5]), np.float32([1, 5]))

    def observe(self):
        camera = np.zeros((3, 48, 64), np.float32)
        camera[0, :24] = 1
        return {
            "camera": camera,
            "joints": np.eye(2) * self.side,
            "flags": (2, np.array([0, 3]), np.int8([1, 0])),
        }

    def score(self, action):
        assert self.action_space.contains(action), action
        return -abs(action[0] - self.side)


def variant(**members):
    return type("Variant", (Guess,), members)


BOX = spaces.Box(-1, 1, (3,), np.float32)
WrongShape = variant(observation_space=BOX, observe=lambda self: np.zeros(4))
WrongType = variant(
    observation_space=PixelGuess.observation_space, observe=lambda self: np.zeros((40, 40))
)
OutOfRange = variant(observe=lambda self: 7)
MissingKey = variant(observation_space=spaces.Dict({"goal": BOX}), observe=lambda self: {})
NanObservation = variant(observation_space=BOX, observe=lambda self: np.full(3, np.nan))
NanReward = variant(score=lambda self, action: np.nan)
StrangeObservations = variant(observation_space=gym.Space())
StrangeActions = variant(action_space=spaces.Tuple([BOX, gym.Space()]))
Mixed = variant(
    action_space=spaces.Dict(
        {
            "side": spaces.Discrete(2),
            "rest": spaces.Tuple(
                [spaces.MultiDiscrete([30, 40]), spaces.Box(-np.inf, np.inf, (2,))]
            ),
        }
    ),
    score=lambda self, action: float(action["side"] == self.side),
)
Blind = variant(render=lambda self: None)


def failing(fault):
    return variant(score=lambda self, action: fault() if self.steps > 310 else 0.0)


Raises = failing(lambda: 1 / 0)
Crashes = failing(lambda: ctypes.string_at(0))
Exits = failing(lambda: os._exit(3))
Hangs = failing(lambda: time.sleep(600))


def prefers_action_one(left, right):
    margin = left.actions.sum() - right.actions.sum()
    return "left" if margin > 0 else "right" if margin < 0 else "equal"


def mumbles(left, right):
    return 0.5


class Registered(Guess, gym.Env):
    metadata = {"render_modes": []}


class NeedsArguments(Guess):
    def __init__(self, sides, fee=0.0):
        super().__init__()
        self.action_space = spaces.Discrete(sides)


WithText = variant(
    observation_space=spaces.Dict({"side": spaces.Discrete(2), "mission": gym.Space()}),
    observe=lambda self: {"side": self.side, "mission": "guess"},
)
StuckAtStart = variant(__init__=lambda self: time.sleep(600))
StuckInC = variant(score=lambda self, action: ctypes.PyDLL(None).sleep(600))


def takes_any_keyword(**keywords):
    return Guess() if keywords.get("render_mode") == "rgb_array" else Blind()


def tiring(fault):
    answers = []
    return lambda left, right: answers.append(1) or ("left" if len(answers) <= 5 else fault())


class NotesItsClosing(Guess):
    def __init__(self, file):
        super().__init__()
        self.file = file

    def close(self):
        with open(self.file, "a") as file:
            file.write("x")


class WithSimulator(Guess):
    """Runs a process of its own, which it ends as it closes."""

    def __init__(self, file):
        super().__init__()
        self.file, self.simulator = file, multiprocessing.Process(target=time.sleep, args=(600,))
        self.simulator.start()

    def close(self):
        self.simulator.terminate()
        self.simulator.join()
        NotesItsClosing.close(self)


class Alone(Guess):
    is_open = False

    def __init__(self):
        super().__init__()
        if Alone.is_open:
            raise RuntimeError("already open")
        Alone.is_open = True


class KeywordReset(Guess):
    def reset(self, **options):
        self.rng = np.random.default_rng(options.get("seed"))
        return super().reset(**options)

    def score(self, action):
        return self.rng.random()


class OptionalMode(Registered):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}

    def __init__(self, render_mode=None):
        super().__init__()
        self.render_mode = render_mode

    def render(self, mode=None):
        return super().render() if (mode or self.render_mode) == "rgb_array" else None


Blank = variant(render=lambda self: np.full((8, 8, 3), (0, 0, 90), np.uint8))
DarkAtFirst = variant(render=lambda self: Guess.render(self) * (self.steps > 30))
StackedColour = variant(
    observation_space=spaces.Box(0, 255, (2, 40, 48, 3), np.uint8),
    observe=lambda self: (
        np.uint8([[1, 2, 3], [4, 5, 6]])[:, None, None].repeat(40, 1).repeat(48, 2)
    ),
)
