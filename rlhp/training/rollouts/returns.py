"""Add up the episodes that are under way, for the curves."""

from __future__ import annotations

import numpy as np

from rlhp.core.trajectory import Trajectory


class Episodes:
    """Each environment's first one does not count: it was cut short, or began with random play."""

    def __init__(self, n_envs: int) -> None:
        self._returns, self._success = np.zeros((n_envs, 2)), np.full(n_envs, np.nan)
        self._counts = np.zeros(n_envs, bool)
        self._ages, self._is_whole = np.zeros(n_envs, int), np.zeros(n_envs, bool)
        self.time_limit, self.can_terminate = 0, False  # as far as it has seen

    def disown(self) -> None:
        """Those that are under way are not the policy's own."""
        self._counts[:] = False

    def follow(self, steps: Trajectory, true: np.ndarray, learned: np.ndarray) -> list[list[float]]:
        """For each that ends in these steps: its true and its learned return, and its success at some
        step and at the last, or NaN."""
        totals = self._returns[:, None] + np.stack([true, learned], 2).cumsum(axis=1)
        said, ended = np.column_stack([self._success, steps.success]), []
        for env, t in np.argwhere(steps.ends):
            if steps.terminated[env, t]:
                self.can_terminate = True
            elif self._is_whole[env]:
                self.time_limit = max(self.time_limit, int(self._ages[env] + t + 1))
            self._ages[env], self._is_whole[env] = -t - 1, True
            if self._counts[env]:
                successes = np.fmax.reduce(said[env, : t + 2]), said[env, t + 1]
                ended.append([*totals[env, t].tolist(), *map(float, successes)])
            self._counts[env], said[env, : t + 2] = True, np.nan
            totals[env] -= totals[env, t].copy()
        self._returns, self._success = totals[:, -1], np.fmax.reduce(said, axis=1)
        self._ages += steps.steps
        return ended
