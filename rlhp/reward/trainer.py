"""Where labels become a reward: what every reward trainer has in common."""

from __future__ import annotations

import abc
from typing import Any, Callable, Iterator, NamedTuple, Sequence

import numpy as np

from rlhp.config import RewardSettings
from rlhp.core.bundle import Bundle
from rlhp.core.parts import Part
from rlhp.core.specs import EnvSpec
from rlhp.feedback.answers import AnswerModel
from rlhp.feedback.labels import Label
from rlhp.feedback.schedule import Lesson
from rlhp.feedback.store.label_store import LabelStore
from rlhp.reward.model import Architecture, Predictors, RewardVersion


class Margins(NamedTuple):
    """For each label, the log odds that its left clip is the better. `unseen` is by a reward that
    never trained on it, or NaN."""

    unseen: np.ndarray
    seen: np.ndarray


class RewardTrainer(Part, abc.ABC):
    """Labels from the store's position `focus` on belong to the current lesson. `revision` and `goal`
    are the store's when it last trained. Of `batches_due` pieces of work, each on `batch_pairs` pairs,
    `batches` are done. Its settings' defaults are those of the built-in one that it is `like`."""

    like: str
    needs_tensorflow = uses_memory = False
    reads: tuple[str, ...] = ("n_preds", "max_prefs", "reward_std")
    SCORED_LABELS = 600  # the newest ones

    answers: AnswerModel
    architecture: Architecture
    ensemble: Predictors

    def __init__(
        self,
        store: LabelStore,
        settings: RewardSettings,
        saved: Bundle | None = None,
        seed: int = 0,
        device: Any = "cpu",
        debug: bool = False,
    ) -> None:
        self.store, self.settings = store, settings
        self.seed, self.device, self.debug = seed, device, debug
        meta = saved.meta if saved else {}
        self.focus, self.revision = meta.get("focus", 0), meta.get("revision", 0)
        store.note_older_goal(meta.get("since", 0))
        self.goal = meta.get("goal", store.goal)
        pairs = meta.get("batches", 0) * meta.get("batch_pairs", 0)
        self.batches = self.batches_due = pairs // self.batch_pairs
        self._begin(saved)

    @abc.abstractmethod
    def _begin(self, saved: Bundle | None) -> None:
        """Make the `answers`, the `architecture` and the `ensemble`, as `saved` left them."""

    @classmethod
    @abc.abstractmethod
    def predictors(cls, spec: EnvSpec, architecture: Architecture, device: Any) -> Predictors:
        """What turns a version's weights into rewards, in any process."""

    @property
    def batch_pairs(self) -> int:
        return 1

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

    def unseen_margins(self, labels: Sequence[Label]) -> np.ndarray:
        """As `margins` gives them, or a quicker estimate. Only their signs count."""
        return self.margins(labels).unseen

    def metrics(self) -> dict[str, float]:
        """For the curves."""
        return {}

    @property
    def may_settle(self) -> bool:
        """Whether members that agree show that more answers would tell little."""
        return True

    def labels_per_fit(self) -> int:
        """After so many answers within a sitting, a new fit pays for itself in better questions."""
        return 10**9

    def about(self) -> dict[str, Any]:
        """What a checkpoint says of its training."""
        names = "batches", "batch_pairs", "revision", "focus", "goal"
        return {name: getattr(self, name) for name in names}

    def checkpoint(self) -> Bundle:
        checkpoint = self.version().as_checkpoint(self.store.spec, self.settings.reward_std)
        checkpoint.meta.update(self.about())
        return checkpoint

    def held_out_score(self) -> tuple[int, int]:
        """As `score`, on the newest labels of the current lesson."""
        window = self.store.window(self.SCORED_LABELS, given_only=True)
        labels = [label for label in window if label.position >= self.focus] or window
        return score(labels, self.margins(labels).unseen)

    def _window(self) -> list[Label]:
        """The labels to train on, newest first."""
        return self.store.window(self.settings.max_prefs)

    def returns_of(self, ids: Sequence[int], ensemble: Any = None) -> np.ndarray:
        """Each member's raw return for each of these clips, `[members, clips]`."""
        groups = ([*map(self.store.clip, ids[at : at + 64])] for at in range(0, len(ids), 64))
        return np.hstack([*map((ensemble or self.ensemble).clip_returns, groups)])


def differences(
    labels: Sequence[Label], returns_of: Callable[[list[int]], np.ndarray]
) -> np.ndarray:
    """By how much each member prefers each label's left clip, `[members, labels]`."""
    if not labels:
        return np.zeros((1, 0))
    ids, places = np.unique([(x.left, x.right) for x in labels], return_inverse=True)
    returns = returns_of(ids.tolist())[:, places.reshape(-1, 2)]
    return returns[:, :, 0] - returns[:, :, 1]


def score(labels: Sequence[Label], margins: np.ndarray) -> tuple[int, int]:
    """Of the held-out labels that name a winner: how many were predicted, and how many there are."""
    sides = np.array([label.side for label in labels])
    counted = (sides != 0) & ~np.isnan(margins)
    return int((sides[counted] * margins[counted] > 0).sum()), int(counted.sum())
