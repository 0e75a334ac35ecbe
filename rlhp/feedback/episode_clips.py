"""Clips cut from the recorded episodes of a store."""

from __future__ import annotations

import numpy as np

from rlhp.feedback.clips import Clip
from rlhp.feedback.store.clip_store import ClipStore


class EpisodeClips:
    """Every place in every episode that is long enough is as likely as any other."""

    def __init__(self, store: ClipStore, rng: np.random.Generator) -> None:
        self._store, self._rng = store, rng
        self._ids, steps = np.reshape(list(store.episodes().values()), (-1, 2)).T
        self._ends = np.cumsum(np.maximum(steps - store.clip_steps + 1, 0))

    def clips(self, count: int) -> list[Clip]:
        total = int(self._ends[-1]) if len(self._ends) else 0
        places = self._rng.choice(max(1, total), min(count, total), replace=False)
        episodes, clips = np.searchsorted(self._ends, places, "right"), []
        for episode in np.unique(episodes):
            whole = self._store.outline(int(self._ids[episode]))
            starts = places[episodes == episode] - self._ends[episode - 1] * (episode > 0)
            clips += [whole.part(int(start), self._store.clip_steps) for start in starts]
        return [clips[index] for index in self._rng.permutation(len(clips))]
