"""Random actions that are held for a while (Dabney et al. 2021). Jitter alone goes nowhere, and all
its clips look alike."""

from __future__ import annotations

import numpy as np

from rlhp.core.specs import ActionSpec

LONGEST = 100  # steps


class Holds:
    """Interrupts a policy. Groups of environments must ask in turn, as `Player` has them do."""

    def __init__(self, action: ActionSpec, n_envs: int) -> None:
        self._action = action
        # A body with several joints is only thrown over by an action that lasts.
        self._longest = max(1.0, LONGEST / max(1, action.reals) ** 3)
        self._held, self._left = (
            np.zeros((n_envs, *action.shape), action.dtype),
            np.zeros(n_envs, int),
        )
        self._next = 0

    def __call__(
        self, actions: np.ndarray, chance: float | np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """With that chance, each environment that is not holding an action begins to."""
        rows = np.s_[self._next : self._next + len(actions)]
        self._next = rows.stop % len(self._left)
        held, left = self._held[rows], self._left[rows]
        begin = np.flatnonzero((left <= 0) & (rng.random(len(left)) < chance))
        if len(begin):
            held[begin] = self._action.sample(rng, len(begin))
            # The chance of a length falls as its square, so every scale gets about as many steps.
            left[begin] = 1 / rng.uniform(1 / (self._longest + 1), 1, len(begin))
        actions = actions.astype(held.dtype)
        actions[left > 0] = held[left > 0]
        left -= left > 0
        return actions
