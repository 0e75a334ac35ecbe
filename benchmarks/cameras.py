"""Tasks that are seen through a camera. `lava_room` needs MiniGrid, and `SwingUp` needs dm_control."""

from __future__ import annotations

from typing import Any

import gymnasium as gym
import numpy as np

SIDE = 64
PICTURE = gym.spaces.Box(0, 255, (SIDE, SIDE, 3), np.uint8)
ROWS, COLUMNS = np.mgrid[:SIDE, :SIDE] + 0.5


def _disc(picture: np.ndarray, at: Any, radius: float, colour: Any) -> None:
    near = tuple(np.s_[max(0, int(x - radius - 1)) : max(0, int(x + radius + 2))] for x in at[::-1])
    gaps = np.hypot(COLUMNS[near] - at[0], ROWS[near] - at[1])
    picture[near] += (radius + 0.5 - gaps).clip(0, 1)[..., None] * (colour - picture[near])


class _Drawn(gym.Env):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}
    render_mode = "rgb_array"
    observation_space: Any = PICTURE
    action_space: Any = gym.spaces.Box(-1, 1, (2,), np.float32)
    STEPS = 100

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._age = 0
        self._begin()
        return self._seen(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        self._age += 1
        reward = float(self._move(action))
        return self._seen(), reward, False, self._age >= self.STEPS, {}

    def _begin(self) -> None:
        raise NotImplementedError

    def _move(self, action: Any) -> float:
        raise NotImplementedError

    def _seen(self) -> Any:
        return self.render()


class Fruit(_Drawn):
    """A white square should go to the green one and keep off the red. What it touches moves away."""

    COLOURS = (255, 255, 255), (50, 200, 50), (220, 50, 50)

    def _begin(self) -> None:
        self._at = self.np_random.uniform(6, 58, (3, 2))

    def _move(self, action: Any) -> float:
        me, others = self._at[0], self._at[1:]
        was = np.linalg.norm(others[0] - me)
        me[:] = (me + 3 * np.clip(action, -1, 1)).clip(4, 60)
        gaps = np.linalg.norm(others - me, axis=1)
        others[gaps < 6] = self.np_random.uniform(6, 58, (np.sum(gaps < 6), 2))
        return (was - gaps[0]) / 30 + (gaps < 6) @ [1, -1]

    def render(self) -> Any:
        picture = np.full(PICTURE.shape, 40, np.uint8)
        for (x, y), colour in zip(self._at[::-1].astype(int), self.COLOURS[::-1]):
            picture[y - 3 : y + 3, x - 3 : x + 3] = colour
        return picture


class Reach(_Drawn):
    """An arm of two joints knows their angles. Only a noisy camera, above a mottled table, shows the
    target. An episode succeeds if the hand ends on it."""

    STEPS, LINK, NEAR = 40, 14.0, 4.0
    observation_space = gym.spaces.Dict(
        camera=PICTURE, joints=gym.spaces.Box(-np.pi, np.pi, (2,), np.float32)
    )
    LIMITS = np.array([[-2.0, 0.2], [2.0, 2.7]])
    TABLE = np.random.default_rng(0).normal([150, 120, 90], 12, (16, 16, 3))

    def _begin(self) -> None:
        self._angles, goal = self.np_random.uniform(*self.LIMITS, (2, 2))
        self._target = self._joints(goal)[-1]

    def _joints(self, angles: np.ndarray) -> np.ndarray:
        turns = np.cumsum(angles)
        links = self.LINK * np.column_stack([np.cos(turns), np.sin(turns)])
        return SIDE / 2 + np.vstack([[0, 0], np.cumsum(links, axis=0)])

    def _move(self, action: Any) -> float:
        self._angles = (self._angles + 0.2 * np.clip(action, -1, 1)).clip(*self.LIMITS)
        self._gap = float(np.linalg.norm(self._joints(self._angles)[-1] - self._target))
        return -self._gap / SIDE

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        seen, reward, _, is_over, _ = super().step(action)
        return seen, reward, False, is_over, {"success": is_over and self._gap < self.NEAR}

    def render(self) -> Any:
        picture, joints = self.TABLE.repeat(4, 0).repeat(4, 1), self._joints(self._angles)
        _disc(picture, self._target, 3, (200, 40, 160))
        for place in np.arange(12) / 6:
            link = int(place)
            at = joints[link] + place % 1 * (joints[link + 1] - joints[link])
            _disc(picture, at, 1.6, (70, 75, 85))
        _disc(picture, joints[-1], 2.2, (240, 200, 30))
        return picture.round().astype(np.uint8)

    def _seen(self) -> Any:
        grain = 4 * self.np_random.standard_normal(PICTURE.shape, np.float32)
        camera = (self.render() + grain).clip(0, 255).astype(np.uint8)
        return {"camera": camera, "joints": self._angles.astype(np.float32)}


class Coins(_Drawn):
    """Five coins that all look alike, to be gathered with four moves. Each comes back somewhere else."""

    action_space = gym.spaces.Discrete(4)
    FLOOR = np.full(PICTURE.shape, (20, 60, 40), np.float32)
    MOVES = 3 * np.array([[1, 0], [-1, 0], [0, 1], [0, -1]])

    def _begin(self) -> None:
        self._me, *coins = self.np_random.uniform(5, 59, (6, 2))
        self._coins = np.array(coins)

    def _move(self, action: Any) -> float:
        self._me = (self._me + self.MOVES[action]).clip(4, 60)
        taken = np.linalg.norm(self._coins - self._me, axis=1) < 6
        self._coins[taken] = self.np_random.uniform(5, 59, (taken.sum(), 2))
        return taken.sum()

    def render(self) -> Any:
        picture = self.FLOOR.copy()
        for coin in self._coins:
            _disc(picture, coin, 2.2, (250, 210, 60))
        _disc(picture, self._me, 3, (80, 140, 250))
        return picture.round().astype(np.uint8)


class Dodge(_Drawn):
    """A ship should catch the blue drops and dodge the orange rocks, under stars that drift."""

    action_space = gym.spaces.Discrete(3)
    WORTHS = np.array([1, 1, -1, -1, -1])
    SKY = np.float32(90 * (np.random.default_rng(0).random((SIDE, SIDE, 1)) < 0.02) + [10, 10, 30])

    def _begin(self) -> None:
        self._me = 32.0
        self._things = self.np_random.uniform([4, -30], [60, 30], (5, 2))

    def _move(self, action: Any) -> float:
        self._me = float(np.clip(self._me + 3 * (action - 1), 4, 60))
        self._things[:, 1] += 2
        hit = np.linalg.norm(self._things - [self._me, 58], axis=1) < 6
        gone = hit | (self._things[:, 1] > SIDE)
        self._things[gone] = self.np_random.uniform([4, -10], [60, 0], (gone.sum(), 2))
        return hit @ self.WORTHS

    def render(self) -> Any:
        picture = np.roll(self.SKY, self._age, 0)
        for at, worth in zip(self._things, self.WORTHS):
            _disc(picture, at, 2.5, (70, 150, 255) if worth > 0 else (230, 130, 40))
        _disc(picture, (self._me, 58), 3.5, (120, 230, 120))
        return picture.round().astype(np.uint8)


def _rendered(name: str) -> gym.Env:
    return gym.wrappers.AddRenderObservation(gym.make(name, render_mode="rgb_array"))


def cart_pole() -> gym.Env:
    return _rendered("CartPole-v1")


def mountain_car() -> gym.Env:
    return _rendered("MountainCar-v0")


def lava_room() -> gym.Env:
    """A wall of lava, with a gap that moves, lies between the agent and the goal."""
    from minigrid import wrappers

    room = gym.make("MiniGrid-LavaGapS6-v0", render_mode="rgb_array")
    return _Success(wrappers.ImgObsWrapper(wrappers.RGBImgObsWrapper(room)))


class _Success(gym.Wrapper):
    def step(self, action: Any) -> tuple[Any, ...]:
        observation, reward, terminated, truncated, _ = self.env.step(action)
        return observation, reward, terminated, truncated, {"success": float(reward) > 0}


class SwingUp(_Drawn):
    """dm_control's cartpole-swingup. An action lasts for 8 of its steps, as in Kostrikov et al. 2021."""

    REPEAT, STEPS = 8, 125
    metadata = {"render_modes": ["rgb_array"], "render_fps": 12.5}
    action_space = gym.spaces.Box(-1, 1, (1,), np.float32)

    def __init__(self) -> None:
        from dm_control import suite

        self._task = suite.load("cartpole", "swingup")

    def _begin(self) -> None:
        self._task.task.random.seed(self.np_random.integers(2**31))
        self._task.reset()

    def _move(self, action: Any) -> float:
        return sum(self._task.step(action).reward for _ in range(self.REPEAT))

    def render(self) -> Any:
        return self._task.physics.render(SIDE, SIDE, camera_id=0)

    def close(self) -> None:
        self._task.physics.free()
