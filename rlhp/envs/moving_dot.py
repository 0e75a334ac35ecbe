"""MovingDot: a white dot on a black field, rewarded for nearing the centre."""

from __future__ import annotations

import numpy as np

from rlhp.core.specs import EnvSpec, Frames
from rlhp.core.trajectory import Trajectory
from rlhp.envs.base import Pictures, VecEnv

NAMES = ("MovingDotNoFrameskip-v0", "MovingDot-v0")
SPEC = EnvSpec(NAMES[0], "moving_dot", n_actions=5, vector_size=2)
INSTRUCTIONS = (
    "Prefer the clip whose dot is nearer to the centre, or heading there. Any other goal will do "
    "too, such as a corner, as long as you keep to it."
)
SIZE = np.array([160, 210])
CENTRE = SIZE // 2
MOVES = np.array([(0, 0), (0, 1), (1, 0), (0, -1), (-1, 0)])  # stay, down, right, up, left
EPISODE_STEPS, FRAMES_PER_STEP = 250, 4
DOT_RADIUS = 2


def features(positions: np.ndarray) -> np.ndarray:
    """`[..., 2]` pixel positions (x, y) as the networks see them, from -1 to 1."""
    return (positions / CENTRE - 1).astype(np.float32)


def positions_of(features: np.ndarray) -> np.ndarray:
    return np.rint((features + 1) * CENTRE).astype(int)


def draw(position: np.ndarray) -> np.ndarray:
    picture = np.zeros((SIZE[1], SIZE[0], 3), np.uint8)
    (left, top), (right, bottom) = np.maximum(position - DOT_RADIUS, 0), position + DOT_RADIUS + 1
    picture[top:bottom, left:right] = 255
    return picture


def redraw(frames: Frames) -> list[np.ndarray]:
    return [draw(position) for position in positions_of(frames["vector"])]


class MovingDot(VecEnv):
    spec = SPEC

    def __init__(self, n_envs: int, seed: int, stagger: bool = False) -> None:
        self.n_envs, self._rng = n_envs, np.random.default_rng(seed)
        self._steps_left = np.full(n_envs, EPISODE_STEPS)
        if stagger:
            self._steps_left -= self._rng.integers(EPISODE_STEPS, size=n_envs)

    def reset(self) -> Frames:
        self.positions = self._rng.integers(SIZE, size=(self.n_envs, 2))
        return self._begin({"vector": features(self.positions)})

    def restart(self, seed: int) -> Frames:
        self._rng, self._steps_left[:] = np.random.default_rng(seed), EPISODE_STEPS
        return self.reset()

    def own_observations(self) -> list[np.ndarray]:
        return list(features(self.positions))

    def send(self, actions: np.ndarray, film: np.ndarray) -> None:
        frames = np.arange(FRAMES_PER_STEP + 1)[:, None, None]
        path = np.minimum(np.maximum(self.positions + frames * MOVES[actions], 0), SIZE - 1)
        distances = ((path - CENTRE) ** 2).sum(axis=2)
        rewards = np.sign(np.sign(distances[:-1] - distances[1:]).sum(axis=0)).astype(np.float32)
        self.positions = path[-1]
        pictures = {int(env): draw(self.positions[env]) for env in np.flatnonzero(film)}
        self._steps_left -= 1
        over = self._steps_left == 0
        final = {"vector": features(self.positions[over])}
        if len(final["vector"]):
            self.positions[over] = self._rng.integers(SIZE, size=final["vector"].shape)
            self._steps_left[over] = EPISODE_STEPS
        results = rewards, np.zeros_like(over), over
        step = self._advance(actions, {"vector": features(self.positions)}, final, *results)
        self._outcome = step, pictures

    def receive(self) -> tuple[Trajectory, Pictures]:
        return self._outcome
