"""Step environments with whatever chooses the actions."""

from __future__ import annotations

import itertools
from typing import Callable, Dict, Sequence, Tuple

import numpy as np

from rlhp.core.specs import Frames, join
from rlhp.core.trajectory import Trajectory
from rlhp.envs.base import VecEnv
from rlhp.system.errors import RunError

Act = Callable[[Frames], np.ndarray]
# Told which environments are about to step, and which of those begin an episode, says which to film.
Director = Callable[[slice, np.ndarray], np.ndarray]
StepPictures = Dict[Tuple[int, int], np.ndarray]  # pictures, by environment and step


class Player:
    """Each rollout takes up where the last one stopped.

    With several groups of environments, it acts for one while the others are stepping. `check` is
    called at every step, and may raise to abandon the rollout. A random legal pick replaces any that a
    mask rules out, unless the player is to play `as_told`.
    """

    def __init__(
        self,
        groups: Sequence[VecEnv],
        check: Callable[[], None] = lambda: None,
        as_told: bool = False,
    ) -> None:
        self._groups, self._check, self._as_told = groups, check, as_told
        self._rng = np.random.default_rng(0)
        self._starts = np.cumsum([0, *(group.n_envs for group in groups)]).tolist()
        self.n_envs = self._starts[-1]
        self._ended = np.zeros(self.n_envs, bool)
        for group in groups:
            group.reset()
        self._action = groups[0].spec.action

    def restart(self, seed: int) -> Frames:
        """Drop the episodes that are under way. Return the first observations of the new ones, which
        depend on the seed alone."""
        self._ended[:], seed = True, seed % (2**31 - self.n_envs)
        return join(
            [group.restart(seed + start) for group, start in zip(self._groups, self._starts)]
        )

    def to_an_end(self, act: Act, most: int) -> Trajectory:
        """At most so many steps. It stops where an episode ends, so that nothing is played of the next."""
        pieces = [self.play(act, 1)[0]]
        while len(pieces) < most and not pieces[-1].ends.any():
            pieces.append(self.play(act, 1)[0])
        return Trajectory.in_turn(pieces)

    def play(
        self, act: Act, steps: int, film: Director | None = None
    ) -> tuple[Trajectory, StepPictures]:
        self._check()
        pieces: list[list[Trajectory]] = [[] for _ in self._groups]
        pictures: StepPictures = {}
        for t, (index, group) in itertools.product(range(steps + 1), enumerate(self._groups)):
            envs = slice(*self._starts[index : index + 2])
            if t > 0:
                piece, taken = group.receive()
                pieces[index].append(piece)
                pictures.update({(envs.start + env, t - 1): p for env, p in taken.items()})
                self._ended[envs] = piece.ends[:, 0]
                self._check()
            if t < steps:
                filmed = film(envs, self._ended[envs]) if film else np.zeros(group.n_envs, bool)
                actions = act(group.observations)
                if not self._as_told:
                    actions = self._action.made_legal(actions, group.observations, self._rng)
                group.send(actions, filmed)
        whole = Trajectory.side_by_side([Trajectory.in_turn(some) for some in pieces])
        if whole.rewards is None or not np.isfinite(whole.rewards).all():
            raise RunError(f"{self._groups[0].spec.name} gave a reward that is NaN or infinite.")
        return whole, pictures
