"""Whether a reward really reads a feature. On the run's own steps, another that goes with it fits as well."""

from __future__ import annotations

from typing import Callable

import numpy as np

from rlhp.core.specs import select
from rlhp.core.trajectory import Transitions
from rlhp.envs.names import Names

STEPS = 1500


class Probe:
    """`reward` gives `[runs, steps]`, and `steps` are one run."""

    def __init__(
        self, reward: Callable[[Transitions], np.ndarray], steps: Transitions, names: Names
    ) -> None:
        some = np.s_[:, np.random.default_rng(0).permutation(steps.shape[1])[:STEPS]]
        before, after = (select(frames, some) for frames in steps[::2])
        self._steps = Transitions(before, steps.actions[some], after, steps.terminated[some])
        self._reward, self._usual, self._names = reward, reward(self._steps), names

    def reliance(self, name: str) -> float:
        """The deviation of the reward's change, when each step has this feature from another step."""
        return float(np.std(self._reward(self._swapped(name)) - self._usual))

    def _swapped(self, name: str) -> Transitions:
        before, actions, after, terminated = self._steps
        for feature in (x for x in self._names.observed if x.name == name):
            before, after = (
                {**frames, "vector": _rolled(frames["vector"], [*feature.columns])}
                for frames in (before, after)
            )
        for at in (at for at, x in enumerate(self._names.actions) if x.name == name):
            # The parts of a joint choice cannot be told apart here.
            actions = _rolled(actions, [at]) if actions.ndim > 2 else np.roll(actions, 1, axis=1)
        return Transitions(before, actions, after, terminated)


def _rolled(array: np.ndarray, columns: list[int]) -> np.ndarray:
    copy = array.copy()
    copy[..., columns] = np.roll(array[..., columns], 1, axis=1)
    return copy
