"""Step environments with whatever chooses the actions."""

from __future__ import annotations

import itertools
from typing import Callable, Dict, Sequence, Tuple

import numpy as np

from rlhp.core.specs import ActionSpec, Frames
from rlhp.core.trajectory import Trajectory
from rlhp.envs.base import VecEnv
from rlhp.system.errors import RunError

Act = Callable[[Frames], np.ndarray]
Film = Dict[Tuple[int, int], np.ndarray]  # pictures, by environment and step


class Player:
    """Each rollout takes up where the last one stopped.

    With several groups of environments, it acts for one while the others are stepping. `check` is
    called at every step, and may raise to abandon the rollout.
    """

    def __init__(self, groups: Sequence[VecEnv], check: Callable[[], None] = lambda: None) -> None:
        self._groups, self._check = groups, check
        self._starts = np.cumsum([0, *(group.n_envs for group in groups)]).tolist()
        self.n_envs = self._starts[-1]
        self.plays_whole = np.concatenate([group.plays_whole() for group in groups])
        for group in groups:
            group.reset()

    def practise(self, setbacks: np.ndarray, free: np.ndarray) -> None:
        """As `VecEnv.practise`."""
        for group, start, end in zip(self._groups, self._starts, self._starts[1:]):
            group.practise(setbacks[start:end], free[start:end])

    def play(self, act: Act, steps: int, film: np.ndarray | None = None) -> tuple[Trajectory, Film]:
        """`film`, `[envs, steps]`, marks the steps to take a picture after."""
        self._check()
        film = np.zeros((self.n_envs, steps), bool) if film is None else film
        pieces: list[list[Trajectory]] = [[] for _ in self._groups]
        pictures: Film = {}
        for t, (index, group) in itertools.product(range(steps + 1), enumerate(self._groups)):
            start = self._starts[index]
            if t > 0:
                piece, taken = group.receive()
                pieces[index].append(piece)
                pictures.update({(start + env, t - 1): p for env, p in taken.items()})
                self._check()
            if t < steps:
                group.send(act(group.observations), film[start : start + group.n_envs, t])
        whole = Trajectory.side_by_side([Trajectory.in_turn(some) for some in pieces])
        if whole.rewards is None or not np.isfinite(whole.rewards).all():
            raise RunError(f"{self._groups[0].spec.name} gave a reward that is NaN or infinite.")
        return whole, pictures


class RandomPlay:
    """Holds each random action for a while. Jitter alone goes nowhere, so all its clips look alike;
    holds of every length up to `longest` give slow and quick behaviour to tell apart."""

    def __init__(
        self, action: ActionSpec, n_envs: int, longest: int, rng: np.random.Generator
    ) -> None:
        self._action, self._longest, self._rng = action, longest, rng
        self._held, self._left = action.sample(rng, n_envs), np.zeros(n_envs, int)
        self._next = 0

    def __call__(self, observations: Frames) -> np.ndarray:
        """Groups of environments must ask in turn, as `Player` has them do."""
        rows = np.s_[self._next : self._next + len(next(iter(observations.values())))]
        self._next = rows.stop % len(self._left)
        held, left = self._held[rows], self._left[rows]
        over = np.flatnonzero(left <= 0)
        held[over] = self._action.sample(self._rng, len(over))
        # The chance of a length falls as its square, so every scale gets about as many steps.
        left[over] = 1 / self._rng.uniform(1 / (self._longest + 1), 1, len(over))
        left -= 1
        return held.copy()
