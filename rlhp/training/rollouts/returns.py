"""Add up the episodes that are under way, for the curves and for evaluation."""

from __future__ import annotations

import numpy as np

from rlhp.core.trajectory import Trajectory
from rlhp.run.curves import INFO, PER_STEP, PREDICTED, SUCCESS, SUCCESS_AT_END, TRUE, Figures

LONG_EPISODE = 1000  # steps, after which it may be that none ever ends


class Sums:
    """Each environment's figures since its episode began."""

    def __init__(self, n_envs: int) -> None:
        self._carried: dict[str, np.ndarray] = {}
        self._success = np.full(n_envs, np.nan)

    def add(
        self, steps: Trajectory, ends: np.ndarray, rewards: dict[str, np.ndarray]
    ) -> list[tuple[int, int, Figures]]:
        """For each of the `ends`: its environment, its step, and its episode's sums of the `rewards`
        and of the numbers in `info`, with its successes if it reported any."""
        info = {INFO + key: np.nan_to_num(x) for key, x in steps.info.items()}
        added, nothing = {**rewards, **info}, np.zeros(ends.shape)
        names = [*{**self._carried, **added}]
        totals = np.array(
            [
                self._carried.get(name, nothing[:, :1]) + added.get(name, nothing).cumsum(axis=1)
                for name in names
            ]
        )
        said, ended = np.column_stack([self._success, steps.success]), []
        for env, t in np.argwhere(ends).tolist():
            figures = dict(zip(names, totals[:, env, t].tolist()))
            best = np.fmax.reduce(said[env, : t + 2])
            if not np.isnan(best):
                figures.update(
                    {SUCCESS: float(best > 0), SUCCESS_AT_END: float(said[env, t + 1] == 1)}
                )
            ended.append((env, t, figures))
            said[env, : t + 2] = np.nan
            totals[:, env] -= totals[:, env, t, None].copy()
        self._carried = dict(zip(names, totals[:, :, -1:]))
        self._success = np.fmax.reduce(said, axis=1)
        return ended


class Episodes:
    """Each environment's first one does not count: it was cut short, or began with random play."""

    def __init__(self, n_envs: int) -> None:
        self._sums, self._counts = Sums(n_envs), np.zeros(n_envs, bool)
        self._ages, self._is_whole = np.zeros(n_envs, int), np.zeros(n_envs, bool)
        self.time_limit, self.can_terminate = 0, False  # as far as it has seen

    def disown(self) -> None:
        """Those that are under way are not the policy's own."""
        self._counts[:] = False

    def follow(self, steps: Trajectory, true: np.ndarray, learned: np.ndarray) -> list[Figures]:
        """The figures of each that ends in these steps."""
        ended, acted = [], steps.acted
        for env, t, figures in self._sums.add(steps, steps.ends, {TRUE: true, PREDICTED: learned}):
            if steps.terminated[env, t]:
                self.can_terminate = True
            elif self._is_whole[env] and acted[env, t]:
                self.time_limit = max(self.time_limit, int(self._ages[env] + t + 1))
            self._ages[env], self._is_whole[env] = -t - 1, True
            if self._counts[env] and acted[env, t]:
                ended.append(figures)
            self._counts[env] = True
        self._ages += steps.steps
        return ended

    def per_step(self, steps: Trajectory) -> Figures:
        """The means of the numbers in `info`, if there are no episodes to add them up over."""
        if self.time_limit or self.can_terminate or self._ages.max() <= LONG_EPISODE:
            return {}
        return {INFO + k + PER_STEP: float(np.nan_to_num(x).mean()) for k, x in steps.info.items()}
