"""Where labels become a reward: what every reward trainer has in common."""

from __future__ import annotations

import abc
from typing import Any, Iterator, NamedTuple, Sequence

import numpy as np

from rlhp.config import RewardSettings
from rlhp.core.bundle import Bundle
from rlhp.feedback.answers import AnswerModel
from rlhp.feedback.labels import Label
from rlhp.feedback.schedule import Lesson
from rlhp.feedback.store.label_store import LabelStore
from rlhp.reward.model import Architecture, Predictors, RewardVersion

SCORED_LABELS = 600  # the newest ones


class Margins(NamedTuple):
    """For each label, the log odds that its left clip is the better. `unseen` is by a reward that
    never trained on it, or NaN."""

    unseen: np.ndarray
    seen: np.ndarray


class RewardTrainer(abc.ABC):
    """Labels from the store's position `focus` on belong to the current lesson. Those before the
    position `since` taught another goal, and are not trained on. `revision` is the store's when it
    last trained. Of `batches_due` pieces of work, each on `batch_pairs` pairs, `batches` are done."""

    answers: AnswerModel
    architecture: Architecture
    ensemble: Predictors
    batch_pairs = 1

    def __init__(
        self, store: LabelStore, settings: RewardSettings, saved: Bundle | None = None
    ) -> None:
        self._store, self._settings = store, settings
        meta = saved.meta if saved else {}
        self.focus, self.since = meta.get("focus", 0), meta.get("since", 0)
        self.revision = meta.get("revision", 0)
        pairs = meta.get("batches", 0) * meta.get("batch_pairs", 0)
        self.batches = self.batches_due = pairs // self.batch_pairs

    @abc.abstractmethod
    def fit(self, lesson: Lesson, step: int) -> Iterator[bool]:
        """Do the training that is due at this policy step. It yields after each piece of it, and
        says whether that is worth a checkpoint."""

    @property
    @abc.abstractmethod
    def has_scale(self) -> bool:
        """If not, `version` needs clips in the store."""

    @property
    def has_weights(self) -> bool:
        return self.has_scale or self.batches > 0

    @abc.abstractmethod
    def version(self) -> RewardVersion: ...

    @abc.abstractmethod
    def margins(self, labels: Sequence[Label]) -> Margins: ...

    @abc.abstractmethod
    def metrics(self) -> dict[str, float]: ...

    def labels_per_fit(self) -> int:
        """After so many answers within a sitting, a new fit pays for itself in better questions."""
        return 10**9

    def about(self) -> dict[str, Any]:
        """What a checkpoint says of its training."""
        names = "batches", "batch_pairs", "revision", "focus", "since"
        return {name: getattr(self, name) for name in names}

    def checkpoint(self) -> Bundle:
        checkpoint = self.version().as_checkpoint(self._store.spec, self._settings.reward_std)
        checkpoint.meta.update(self.about())
        return checkpoint

    def held_out_score(self) -> tuple[int, int]:
        """As `score`, on the newest labels of the current lesson."""
        window = self._store.window(SCORED_LABELS, given_only=True)
        labels = [label for label in window if label.position >= self.focus] or window
        return score(labels, self.margins(labels).unseen)

    def _window(self) -> list[Label]:
        """The labels to train on, newest first."""
        newest = self._store.window(self._settings.max_prefs)
        return [label for label in newest if label.position >= self.since]

    def returns_of(self, ids: Sequence[int]) -> np.ndarray:
        """Each member's raw return for each of these clips, `[members, clips]`."""
        groups = ([*map(self._store.clip, ids[at : at + 64])] for at in range(0, len(ids), 64))
        return np.hstack([*map(self.ensemble.clip_returns, groups)])

    def _differences(self, labels: Sequence[Label]) -> np.ndarray:
        """By how much each member prefers each label's left clip, `[members, labels]`."""
        if not labels:
            return np.zeros((self.architecture.n_preds, 0))
        ids, places = np.unique([(x.left, x.right) for x in labels], return_inverse=True)
        returns = self.returns_of(ids.tolist())[:, places.reshape(-1, 2)]
        return returns[:, :, 0] - returns[:, :, 1]


def score(labels: Sequence[Label], margins: np.ndarray) -> tuple[int, int]:
    """Of the held-out labels that name a winner: how many were predicted, and how many there are."""
    sides = np.array([label.side for label in labels])
    counted = (sides != 0) & ~np.isnan(margins)
    return int((sides[counted] * margins[counted] > 0).sum()), int(counted.sum())
