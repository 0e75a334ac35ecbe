"""Ask about what is plain to see in the images, and about what the labelled clips have seldom shown.

In games most pairs are ties, and a tie takes a person as long as any answer.
"""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from rlhp.core.specs import EnvSpec
from rlhp.feedback.choosing.chooser import Chooser, Question
from rlhp.feedback.choosing.disagreement import disagreement
from rlhp.feedback.clips import Clip
from rlhp.system.errors import UsageError


class Events(Chooser):
    CANDIDATES = 30
    RARE_SHARE, RARE_CLIPS = 0.25, 400  # of the questions; the newest clips, to seek the rarest in
    PLAIN_SHARE = 0.85  # of the other questions; the rest seek a lead that is only just seen
    VISIBILITY = 0.04  # the weight of either, beside disagreement
    REUSE = (
        0.7  # of its worth that a pair keeps for each question that one of its clips has been in
    )
    LEAST_CHANGE, LEVELS = 4, 16  # grey levels; and how many of those are told apart

    @classmethod
    def require_fit(cls, settings: Any, spec: EnvSpec) -> None:
        if not spec.image_shape:
            raise UsageError(
                f"--pair_selection {settings.pair_selection} reads images, and {spec.name} has "
                "none. Leave it out."
            )

    def __init__(self, *parts: Any) -> None:
        super().__init__(*parts)
        self._uncounted = list(self.uses)
        self._changes: dict[int, np.ndarray] = {}
        self._counts = np.zeros(sum(self.store.spec.image_shape[:2]) + self.LEVELS**2)

    def pick(self) -> Question | None:
        is_rare = self.members and self.rng.random() < self.RARE_SHARE
        pair = (self._about_a_rare_clip() if is_rare else None) or super().pick()
        self._uncounted += pair or ()
        return pair

    def best_of(self, candidates: list[Question]) -> Question:
        leads = self.leads_of(candidates) / self.answers.slight_lead
        sizes, is_plain = np.abs(leads), self.rng.random() < self.PLAIN_SHARE
        visibility = np.minimum(sizes / 2, 1) if is_plain else sizes * np.exp(1 - sizes)
        worths = disagreement(leads) + self.VISIBILITY * visibility.mean(axis=0)
        uses = np.array([self.uses[left] + self.uses[right] for left, right in candidates])
        return candidates[(worths * self.REUSE**uses).argmax()]

    def _about_a_rare_clip(self) -> Question | None:
        """Beside one in which nothing seems to happen, so that the answer is about its event alone."""
        unused = [clip_id for clip_id, _ in self.pool if not self.uses[clip_id]][-self.RARE_CLIPS :]
        if not unused:
            return None
        rare, drawn = self.rarest(unused), self.draw((self.CANDIDATES, 1))[:, 0].tolist()
        others = [other for other in drawn if self.may_ask(rare, other)]
        if not others:
            return None
        quiet = others[np.abs(self.returns_of(others)).mean(axis=0).argmin()]
        return (rare, quiet) if self.rng.random() < 0.5 else (quiet, rare)

    def rarest(self, ids: Sequence[int]) -> int:
        """Each of a clip's changes counts the less, the more of the clips that were asked about had
        it. This needs no reward, so it also finds events that the reward takes for nothing."""
        while self._uncounted:
            self._counts += self._changes_of(self._uncounted.pop())
        self._changes = {clip_id: self._changes_of(clip_id) for clip_id in ids}
        return ids[int(np.argmax(np.array([*self._changes.values()]) @ (5 + self._counts) ** -2))]

    def _changes_of(self, clip_id: int) -> np.ndarray:
        found = self._changes.get(clip_id)
        return self.changes_in(self.store.clip(clip_id)) if found is None else found

    @classmethod
    def changes_in(cls, clip: Clip) -> np.ndarray:
        """Whether a pixel changes in each row, in each column, and from each grey level to each other."""
        # A maximum over a short last axis would take many times as long.
        planes = np.moveaxis(clip.trajectory.frames["image"][0, -len(clip) - 1 :], 3, 0)
        grey = planes.astype(np.int16, "C").max(axis=0)
        moved = np.abs(grey[1:] - grey[:-1]) > cls.LEAST_CHANGE
        moved[-1] &= not clip.trajectory.ends[0, -1]  # that frame is the next episode's
        before, after = (x[moved] * cls.LEVELS // 256 for x in (grey[:-1], grey[1:]))
        levels = np.bincount(before * cls.LEVELS + after, minlength=cls.LEVELS**2) > 0
        return np.concatenate([moved.any(axis=(0, 2)), moved.any(axis=(0, 1)), levels])
