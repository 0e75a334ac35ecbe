"""`gym.spaces.prng`: the one generator that all spaces shared until gym 0.10.

Once a program has asked for it, every space that was not given a seed of its own draws from it.
"""

from __future__ import annotations

import numpy as np

from tf1compat.legacy.gym.spaces import Space

np_random = Space.shared_generator = np.random.RandomState(0)


def seed(seed: int | None = None) -> None:
    np_random.seed(seed)
