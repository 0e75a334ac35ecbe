"""Seeds that several episodes share, so that what the agent did in them can be compared."""

from __future__ import annotations

import itertools
import random
from typing import Iterator

from rlhp.core.parts import Part


class SharedSeeds(Part):
    """About `repeats` episodes start from each. Most are played at about the same time by several
    copies, and some long after, so that the present policy can be set against an earlier one."""

    NEAR_EPISODES = 2
    OLD_SHARE, LONGEST_LAG = 0.25, 0.4  # of the episodes; and of those so far

    def __init__(self, repeats: int) -> None:
        self._repeats = repeats

    def of_a_copy(self, first: int, copies: int, own: int) -> Iterator[int]:
        """For its episodes. All the `copies` have the same `first` seed, and each has its `own`."""
        rng = random.Random(own)
        for episode in itertools.count():
            lag = (
                self.LONGEST_LAG * episode if rng.random() < self.OLD_SHARE else self.NEAR_EPISODES
            )
            yield (first + int((episode - lag * rng.random()) * copies / self._repeats)) % 2**31
