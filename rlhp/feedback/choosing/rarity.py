"""Find the clip in which something happens that the labelled clips have seldom shown.

It needs no reward, so it also finds events that the reward takes for nothing.
"""

from __future__ import annotations

from typing import Sequence

import numpy as np

from rlhp.feedback.clips import Clip
from rlhp.feedback.store.clip_store import ClipStore

LEAST_CHANGE, LEVELS = 4, 16  # grey levels; and how many of those are told apart


def changes_in(clip: Clip) -> np.ndarray:
    """Whether a pixel changes in each row, in each column, and from each grey level to each other."""
    grey = clip.trajectory.frames["image"][0, -len(clip) - 1 :].max(axis=3).astype(np.int16)
    moved = np.abs(grey[1:] - grey[:-1]) > LEAST_CHANGE
    moved[-1] &= not clip.trajectory.ends[0, -1]  # that frame is the next episode's
    before, after = (x[moved] * LEVELS // 256 for x in (grey[:-1], grey[1:]))
    levels = np.bincount(before * LEVELS + after, minlength=LEVELS**2) > 0
    return np.concatenate([moved.any(axis=(0, 2)), moved.any(axis=(0, 1)), levels])


class Rarity:
    def __init__(self, store: ClipStore, asked: Sequence[int]) -> None:
        self._store, self._unseen = store, list(asked)
        self._changes: dict[int, np.ndarray] = {}
        self._counts = np.zeros(sum(store.spec.image_shape[:2]) + LEVELS**2)

    def asked(self, *ids: int) -> None:
        self._unseen += ids

    def _of(self, clip_id: int) -> np.ndarray:
        found = self._changes.get(clip_id)
        return changes_in(self._store.clip(clip_id)) if found is None else found

    def rarest(self, ids: Sequence[int]) -> int:
        """Each of a clip's changes counts the less, the more of the clips that were asked about had it."""
        while self._unseen:
            self._counts += self._of(self._unseen.pop())
        self._changes = {clip_id: self._of(clip_id) for clip_id in ids}
        return ids[int(np.argmax(np.array([*self._changes.values()]) @ (5 + self._counts) ** -2))]
