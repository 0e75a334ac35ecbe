"""Train the ensemble on the label store, with held-out validation and adaptive L2."""

from __future__ import annotations

import dataclasses
import math
from typing import Any, Sequence

import numpy as np

from rlhp.config import ARCHITECTURE, RewardSettings
from rlhp.core.bundle import Bundle
from rlhp.feedback.clips import Clip
from rlhp.feedback.labels import Label
from rlhp.feedback.store.label_store import LabelStore
from rlhp.reward import holdout
from rlhp.reward.batches import Batcher
from rlhp.reward.loss import Batch, TrainableEnsemble
from rlhp.reward.model import RewardVersion
from rlhp.reward.scale import Scale

L2_LIMITS = (1e-6, 1.0)
LOSS_RATIO = (1.1, 1.5)  # validation loss over training loss
VALIDATE_EVERY = 10  # batches
MEMORY = 0.9  # of the running means, per validation
SCALE_CLIPS = {True: 64, False: 256}  # the newest ones; by whether they are images
SCORED_LABELS = 600  # the newest ones
EARLIER_SHARE = 0.25  # of a batch, at most, for the labels of earlier lessons


def adapt_l2(
    l2: np.ndarray, training: np.ndarray, validation: np.ndarray, rate: float, steps: int
) -> np.ndarray:
    """Move each member's L2 weight towards keeping its loss ratio within `LOSS_RATIO`."""
    ratio = validation / training
    direction = (ratio > LOSS_RATIO[1]).astype(int) - (ratio < LOSS_RATIO[0])
    return np.clip(l2 * (1 + rate) ** (steps * direction), *L2_LIMITS) if rate else l2


class RewardTrainer:
    """Labels from the position `focus` on belong to the current lesson, and outweigh the others.
    Those before the position `since` are not trained on."""

    def __init__(
        self,
        store: LabelStore,
        settings: RewardSettings,
        device: Any,
        seed: int = 0,
        debug: bool = False,
    ) -> None:
        steps = None if store.has_episodes() else store.clip_steps
        self.ensemble = TrainableEnsemble(
            store.spec, settings, device, seed, debug, clip_steps=steps
        )
        self._untrained = self.ensemble.state()
        self.split = holdout.Split(seed, settings.n_preds, settings.held_out_share)
        self.batches, self.epochs, self.focus, self.since = 0, 0.0, 0, 0
        self.l2: np.ndarray = np.full(settings.n_preds, settings.l2)
        self._store, self._settings, self._seed = store, settings, seed
        self._batch = Batcher(store, self.ensemble)
        self._rng = np.random.default_rng([seed, 1])
        self._scale: Scale | None = None  # of the weights as they are now
        self._seen: tuple[int, int, int] | None = None
        self._window: list[Label] = []
        self._surprises: np.ndarray = np.zeros((settings.n_preds, 0))  # at each label's last use
        self._clips: dict[int, Clip] = {}
        self._means: dict[str, np.ndarray] = {}

    def train_batch(self) -> None:
        """One step for every member. Without labels (all were undone) the turn just passes."""
        self._refresh()
        self.batches += 1
        if not self._window:
            return
        self.epochs += 1 / math.ceil(len(self._window) / self._settings.batch_pairs)
        share = self._settings.surprise_share
        mean = (self._counts * self._surprises).sum(axis=1) / np.maximum(
            self._counts.sum(axis=1), 1
        )
        drawn = self._draw(self._counts * ((1 - share) * mean[:, None] + share * self._surprises))
        _, surprises = self.ensemble.train(self._batches(drawn, self._settings.crops), self.l2)
        np.put_along_axis(self._surprises, drawn, surprises + 1e-6, 1)
        self._scale = None
        if self.batches % VALIDATE_EVERY == 0 or not self._means:
            self._validate()

    def forget(self) -> int:
        """Go back to the untrained weights. Return how many labels there are to learn from."""
        self.ensemble.load(self._untrained)
        self._scale, self._seen, self._window, self._means = None, None, [], {}
        self._refresh()
        return len(self._window)

    def start_over(self) -> None:
        """Forget what was learned, and train on the current lesson's labels alone."""
        self.since = self.focus
        self.forget()

    def _refresh(self) -> None:
        """Follow new, changed and undone labels."""
        if self._seen == (self._store.revision, self.focus, self.since):
            return
        self._seen = self._store.revision, self.focus, self.since
        known = {
            (x.position, x.choice): column for x, column in zip(self._window, self._surprises.T)
        }
        newest = self._store.window(self._settings.max_prefs)
        self._window = [label for label in newest if label.position >= self.since]
        unseen = np.full(self.split.members, 0.5)
        columns = [known.get((label.position, label.choice), unseen) for label in self._window]
        self._surprises = np.reshape(columns, (-1, self.split.members)).T
        self._counts = self.split.counts(self._window)
        is_new = np.array([label.position >= self.focus for label in self._window], bool)
        self._weights = np.ones(len(is_new))
        if is_new.any() and not is_new.all():
            odds = EARLIER_SHARE / (1 - EARLIER_SHARE)
            self._weights[~is_new] = min(1.0, odds * is_new.sum() / (~is_new).sum())
        if self._window:
            self.ensemble.learn_background(lambda: self._some_images(self._window))

    def _some_images(self, labels: Sequence[Label]) -> np.ndarray:
        clips = (self._store.clip(label.left) for label in labels[:200])
        return np.array([clip.next_frames["image"][len(clip) // 2] for clip in clips])

    def _draw(self, counts: np.ndarray) -> np.ndarray:
        """`[members, pairs]` places in the window, drawn in proportion to `[members, labels]`."""
        size = self._settings.batch_pairs
        chances = (row / row.sum() if row.any() else None for row in counts * self._weights)
        return np.array([self._rng.choice(len(self._window), size, p=p) for p in chances])

    def _batches(self, drawn: np.ndarray, crops: int = 0) -> list[Batch]:
        return [
            self._batch([self._window[index] for index in row], crops, self._rng) for row in drawn
        ]

    def _validate(self) -> None:
        """Both losses are taken alike: from the same weights, on whole clips, without dropout."""
        self._blend("loss", self.ensemble.judge(self._batches(self._draw(self._counts)))[0])
        held_out = self._counts == 0
        if not (held_out.any(axis=1) & self._counts.any(axis=1)).all():
            return
        batches = self._batches(self._draw(held_out))
        losses, margins = self.ensemble.judge(batches)
        self._blend("validation_loss", losses)
        both = self._means["loss"], self._means["validation_loss"]
        self.l2 = adapt_l2(self.l2, *both, self._settings.l2_rate, VALIDATE_EVERY)
        answers = np.array([batch.left_better for batch in batches])
        if (answers != 0.5).any():
            self._blend(
                "validation_accuracy", ((margins > 0) == (answers == 1))[answers != 0.5].mean()
            )

    def _blend(self, name: str, value: np.ndarray) -> None:
        self._means[name] = MEMORY * self._means.get(name, value) + (1 - MEMORY) * value

    def metrics(self) -> dict[str, float]:
        means = {**self._means, "l2": self.l2}
        return {f"predictor/{name}": float(np.mean(value)) for name, value in means.items()}

    def held_out_score(self) -> tuple[int, int]:
        """As `holdout.score`, on the newest labels of the current lesson."""
        window = self._store.window(SCORED_LABELS, given_only=True)
        labels = [label for label in window if label.position >= self.focus] or window
        return holdout.score(
            labels, holdout.held_out_margins(self.ensemble, self._store, labels, self.split)
        )

    @property
    def has_scale(self) -> bool:
        return self._scale is not None

    def scale(self) -> Scale:
        """Measured on the newest clips, once for each set of weights."""
        if self._scale is None:
            ids = self._store.typical_clips(SCALE_CLIPS[bool(self._store.spec.image_shape)])
            self._clips = {i: self._clips.get(i) or self._store.clip(i) for i in ids}
            raw = self.ensemble.clip_rewards(list(self._clips.values()))
            settings = self._settings
            self._scale = Scale.measured(
                raw, settings.reward_std, settings.center_rewards, settings.dead_zone
            )
            self._clips = {
                i: clip for i, clip in self._clips.items() if len(clip) <= self._store.clip_steps
            }
        return self._scale

    def version(self) -> RewardVersion:
        return RewardVersion(self.batches, self.ensemble.weights(), self.scale())

    def checkpoint(self) -> Bundle:
        meta = {
            "spec": vars(self._store.spec),
            "architecture": {name: getattr(self._settings, name) for name in ARCHITECTURE},
            "split": vars(self.split),
            "reward_std": self._settings.reward_std,
            "batches": self.batches,
            "batch_pairs": self._settings.batch_pairs,
            "epochs": self.epochs,
            "focus": self.focus,
            "since": self.since,
            "l2": self.l2.tolist(),
        }
        checkpoint = Bundle(meta, self.ensemble.state())
        checkpoint.put("scale", vars(self.scale()))
        return checkpoint

    def restore(self, checkpoint: Bundle) -> None:
        meta = checkpoint.meta
        self.ensemble.load(checkpoint.arrays)
        self._scale = Scale.stored_in(checkpoint, self._settings.reward_std)
        self.l2 = np.array(meta.get("l2", self.l2))
        self.focus, self.since = meta.get("focus", 0), meta.get("since", 0)
        self.split = dataclasses.replace(self.split, **meta.get("split", {}))
        pairs = meta["batches"] * meta.get("batch_pairs", 0)
        self.batches, self.epochs = pairs // self._settings.batch_pairs, meta["epochs"]
        self._rng = np.random.default_rng([self._seed, 1, self.batches])
