"""Retry what went wrong.

A policy that has found one way to score repeats it, and then hardly meets the situations in which it
still fails. So one copy of a game plays on, and another starts again and again from just before the
first one's setbacks.
"""

from __future__ import annotations

import random
from collections import deque
from typing import Any, NamedTuple

import numpy as np

from rlhp.core.specs import Frames
from rlhp.envs.base import Rewindable

SAVE_EVERY = 4  # steps
REMEMBERED = 256  # steps; a setback that is reported later is not retried
LEAD = 12, 40  # a try starts this many steps before the setback
TRIES = 2  # from each moment; without a limit, a stray setback would take over the run
WAITING = 64  # the most tries that are kept
SETBACK = 2.5  # deviations of the reward below zero


class Moment(NamedTuple):
    step: int
    saved: Any
    frame: Frames


def setbacks_in(rewards: np.ndarray, deviation: float) -> np.ndarray:
    """How many steps ago each of `[envs, steps]` had its worst setback, counting that step; or 0."""
    has_one = rewards.min(axis=1) < -SETBACK * deviation
    return has_one * (rewards.shape[1] - rewards.argmin(axis=1))


class Practice:
    """The tries that `game` has earned. Each lasts `try_steps` or more."""

    def __init__(self, game: Rewindable, try_steps: int, seed: int) -> None:
        self._game, self._try_steps, self._rng = game, try_steps, random.Random(seed)
        self._recent: deque[Moment] = deque(maxlen=REMEMBERED // SAVE_EVERY)
        self._tries: deque[Moment] = deque(maxlen=WAITING)
        self._step = self._next_try = 0

    def follow(self, frame: Frames) -> None:
        """Call it after each of the game's steps."""
        self._step += 1
        if self._step % SAVE_EVERY == 0:
            self._recent.append(Moment(self._step, self._game.save(), frame))

    def report(self, ago: int) -> None:
        """Take in the setback since the last report, as `setbacks_in` gives it."""
        if ago:
            latest, earliest = (self._step - ago - lead for lead in LEAD)
            self._tries.extend([m for m in self._recent if earliest <= m.step <= latest] * TRIES)

    def next_try(self) -> Moment | None:
        if not self._tries or self._step < self._next_try:
            return None
        self._next_try = self._step + self._try_steps
        chosen = self._rng.randrange(len(self._tries))
        moment = self._tries[chosen]
        del self._tries[chosen]
        return moment
