"""Clips cut from the recorded episodes of a store."""

from __future__ import annotations

import numpy as np

from rlhp.feedback.clips import Clip
from rlhp.feedback.store.clip_store import ClipStore


class EpisodeClips:
    """Every place in every episode that is long enough is as likely as any other. A task gets at least
    two clips or none, since only clips of one task are compared."""

    def __init__(self, store: ClipStore, rng: np.random.Generator) -> None:
        self._store, self._rng = store, rng
        episodes, tasks = store.episodes(), store.tasks()
        self._ids, steps = np.reshape(list(episodes.values()), (-1, 2)).T
        self._tasks = np.unique([tasks[name] for name in episodes], return_inverse=True)[1]
        self._counts = np.maximum(steps - store.clip_steps + 1, 0)
        self._ends = np.cumsum(self._counts)

    def clips(self, count: int) -> list[Clip]:
        total = int(self._ends[-1]) if len(self._ends) else 0
        places = self._rng.choice(max(1, total), min(count, total), replace=False)
        tasks = self._tasks[self._episodes_at(places)]
        lone = places[np.bincount(tasks)[tasks] == 1] if len(places) else []
        places = np.array([*places, *(x for place in lone for x in self._partner(place))], int)
        episodes, clips = self._episodes_at(places), []
        for episode in np.unique(episodes):
            whole = self._store.undecoded(int(self._ids[episode]))
            starts = places[episodes == episode] - (self._ends - self._counts)[episode]
            clips += [whole.part(int(start), self._store.clip_steps) for start in starts]
        return [clips[index] for index in self._rng.permutation(len(clips))]

    def _episodes_at(self, places: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._ends, places, "right")

    def _partner(self, place: np.ndarray) -> list[int]:
        """Another place of its task, if there is one."""
        episodes = np.flatnonzero(self._tasks == self._tasks[self._episodes_at(place)])
        own = np.concatenate([self._ends[x] - 1 - np.arange(self._counts[x]) for x in episodes])
        others = own[own != place]
        return [self._rng.choice(others)] if len(others) else []
