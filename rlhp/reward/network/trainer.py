"""Train the networks on the label store, with held-out validation and adaptive L2."""

from __future__ import annotations

import dataclasses
import math
from typing import Any, Iterator, NamedTuple, Sequence

import numpy as np

from rlhp.config import NETWORK
from rlhp.core.bundle import Bundle
from rlhp.core.specs import EnvSpec
from rlhp.feedback.answers import AnswerModel, Habits
from rlhp.feedback.clips import Clip
from rlhp.feedback.labels import Label
from rlhp.feedback.schedule import Lesson
from rlhp.reward.model import Architecture, RewardVersion
from rlhp.reward.network import holdout
from rlhp.reward.network.batches import Batcher
from rlhp.reward.network.ensemble import Ensemble, Layout
from rlhp.reward.network.loss import Batch, TrainableEnsemble
from rlhp.reward.scale import Scale
from rlhp.reward.trainer import Margins, RewardTrainer, differences


class Recipe(NamedTuple):
    """Training takes `batches_per_label` for each later label, and `pairs_per_step` for each policy
    step. The L2 weight starts at `l2`, and may move by the share `l2_rate` in a batch."""

    batches_per_label: float
    pairs_per_step: float
    l2: float
    l2_rate: float
    held_out_share: float | None


class NetworkTrainer(RewardTrainer):
    """The labels of the current lesson outweigh the others. Saved networks keep their architecture."""

    like, needs_tensorflow = NETWORK, True
    reads = (
        *("n_initial_epochs", "batch_pairs", "reward_predictor_learning_rate", "dropout"),
        "reward_predictor_ckpt_interval",
    )
    reads_for_images = ("batchnorm", "center_frames", "clips_on")
    FOR_IMAGES, FOR_VECTORS = Recipe(0, 1 / 16, 1e-4, 0.001, None), Recipe(10, 0, 1e-3, 0, 0.1)
    HABITS = Habits(slips=0.05)
    LAYOUT = Layout
    MOST_STEPS = 200  # of a whole episode; a longer one is stood in for by evenly spread steps
    L2_LIMITS = (1e-6, 1.0)
    LOSS_RATIO = (1.1, 1.5)  # validation loss over training loss
    VALIDATE_EVERY = 10  # batches
    MEMORY = 0.9  # of the running means, per validation
    SCALE_CLIPS = {True: 64, False: 256}  # the newest ones; by whether they are images
    WORTH_SAVING = 50  # batches in one go, as after a sitting
    EARLIER_SHARE = 0.25  # of a batch, at most, for the labels of earlier lessons

    ensemble: TrainableEnsemble

    @classmethod
    def predictors(cls, spec: EnvSpec, architecture: Architecture, device: Any) -> Ensemble:
        return Ensemble(spec, architecture, device, layout=cls.LAYOUT)

    @property
    def batch_pairs(self) -> int:
        return self.settings.batch_pairs

    def _begin(self, saved: Bundle | None) -> None:
        store, settings, seed = self.store, self.settings, self.seed
        meta, spec = saved.meta if saved else {}, store.spec
        self.architecture = (
            Architecture(**meta["architecture"]) if saved else Architecture.of(settings, spec)
        )
        self._recipe = recipe = self.FOR_IMAGES if spec.image_shape else self.FOR_VECTORS
        self.answers = AnswerModel(self.HABITS)
        self.ensemble = TrainableEnsemble(
            *(spec, self.architecture, settings, self.device, seed, self.debug),
            clip_steps=None if store.has_episodes() else store.clip_steps,
            layout=self.LAYOUT,
        )
        self._untrained = self.ensemble.state()
        # Recordings get no second round of labels, and a bootstrap shows best how they generalise.
        share = None if spec.kind == "recorded" else recipe.held_out_share
        split = holdout.Split(seed, settings.n_preds, share)
        self.split = dataclasses.replace(split, **meta.get("split", {}))
        self.epochs = self._saved_epochs = meta.get("epochs", 0.0)
        self.l2: np.ndarray = np.array(meta.get("l2", [recipe.l2] * settings.n_preds))
        # The pairs that later labels have added to the lesson that began with `_extra_since`.
        self._extra_pairs, self._extra_since = (
            meta.get(f"extra_{x}", 0) for x in ("pairs", "since")
        )
        self._batch = Batcher(store, self.ensemble, self.answers, self.MOST_STEPS)
        self._rng = np.random.default_rng([seed, 1, self.batches])
        self._scale: Scale | None = None  # of the weights as they are now
        self._seen: tuple[int, int] | None = None
        self._labels: list[Label] = []
        self._clips: dict[int, Clip] = {}
        self._means: dict[str, np.ndarray] = {}
        if saved:
            self.ensemble.load(saved.arrays)
            self._scale = Scale.stored_in(saved, settings.reward_std)

    def fit(self, lesson: Lesson, step: int) -> Iterator[bool]:
        recipe, news = self._recipe, max(0, self.store.revision - self.revision)
        if self._extra_since != lesson.pairs:
            self._extra_pairs, self._extra_since = 0, lesson.pairs
        if step > lesson.step or not lesson.pairs:  # else the lesson's own pairs cover them
            self._extra_pairs += news * recipe.batches_per_label * self.batch_pairs
        if self.goal != self.store.goal:
            self.ensemble.load(self._untrained)
            self._scale, self._labels, self._means = None, [], {}
        self.focus, self.goal = lesson.focus, self.store.goal
        self.revision += news
        steady = max(0, step - lesson.step) * recipe.pairs_per_step
        self.batches_due = int((lesson.pairs + self._extra_pairs + steady) // self.batch_pairs)
        is_much = self.batches_due - self.batches >= self.WORTH_SAVING
        while self.batches < self.batches_due:
            self.train_batch()
            unsaved = self.epochs - self._saved_epochs + 1e-6
            is_last = self.batches == self.batches_due
            yield unsaved >= self.settings.reward_predictor_ckpt_interval or (is_much and is_last)

    def train_batch(self) -> None:
        """One step for every member. Without labels (all were undone) the turn just passes."""
        self._refresh()
        self.batches += 1
        if not self._labels:
            return
        self.epochs += 1 / math.ceil(len(self._labels) / self.batch_pairs)
        self.ensemble.train(self._batches(self._draw(self._counts)), self.l2)
        self._scale = None
        if self.batches % self.VALIDATE_EVERY == 0 or not self._means:
            self._validate()

    def _refresh(self) -> None:
        """Follow new, changed and undone labels."""
        if self._seen == (self.store.revision, self.focus):
            return
        self._seen = self.store.revision, self.focus
        self._labels = self._window()
        self._counts = self.split.counts(self._labels)
        is_new = np.array([label.position >= self.focus for label in self._labels], bool)
        self._weights = np.ones(len(is_new))
        if is_new.any() and not is_new.all():
            odds = self.EARLIER_SHARE / (1 - self.EARLIER_SHARE)
            self._weights[~is_new] = min(1.0, odds * is_new.sum() / (~is_new).sum())

    def _draw(self, counts: np.ndarray) -> np.ndarray:
        """`[members, pairs]` places in the window, drawn in proportion to `[members, labels]`."""
        size = self.batch_pairs
        chances = (row / row.sum() if row.any() else None for row in counts * self._weights)
        return np.array([self._rng.choice(len(self._labels), size, p=p) for p in chances])

    def _batches(self, drawn: np.ndarray) -> list[Batch]:
        return [self._batch([self._labels[index] for index in row], self._rng) for row in drawn]

    def _validate(self) -> None:
        """Both losses are taken alike: from the same weights, on whole clips, without dropout."""
        self._blend("loss", self.ensemble.judge(self._batches(self._draw(self._counts)))[0])
        held_out = self._counts == 0
        if not (held_out.any(axis=1) & self._counts.any(axis=1)).all():
            return
        batches = self._batches(self._draw(held_out))
        losses, margins = self.ensemble.judge(batches)
        self._blend("validation_loss", losses)
        ratios = self._means["validation_loss"] / self._means["loss"]
        self.l2 = self.adapted_l2(
            self.l2, ratios, (1 + self._recipe.l2_rate) ** self.VALIDATE_EVERY
        )
        sides = np.array([batch.targets[2] - batch.targets[0] for batch in batches])
        if sides.any():
            self._blend("validation_accuracy", (margins * sides > 0)[sides != 0].mean())

    @classmethod
    def adapted_l2(cls, l2: np.ndarray, ratios: np.ndarray, factor: float) -> np.ndarray:
        """Move each member's L2 weight by that factor, towards keeping its loss ratio in bounds."""
        direction = (ratios > cls.LOSS_RATIO[1]).astype(int) - (ratios < cls.LOSS_RATIO[0])
        return l2 if factor == 1 else np.clip(l2 * factor**direction, *cls.L2_LIMITS)

    def _blend(self, name: str, value: np.ndarray) -> None:
        self._means[name] = self.MEMORY * self._means.get(name, value) + (1 - self.MEMORY) * value

    def metrics(self) -> dict[str, float]:
        means = {**self._means, "l2": self.l2}
        return {f"predictor/{name}": float(np.mean(value)) for name, value in means.items()}

    @property
    def has_scale(self) -> bool:
        return self._scale is not None

    def scale(self) -> Scale:
        """Measured on the newest clips, once for each set of weights."""
        if self._scale is None:
            ids = self.store.typical_clips(self.SCALE_CLIPS[bool(self.store.spec.image_shape)])
            self._clips = {i: self._clips.get(i) or self.store.clip(i) for i in ids}
            raw = self.ensemble.clip_rewards(list(self._clips.values()))
            # Zero has a meaning where most steps earn it, and where it is what follows an ending.
            has_zero = self.architecture.dead_zone or (
                self.architecture.knows_endings and self.ensemble.has_learned_an_ending()
            )
            self._scale = Scale.measured(raw, self.settings.reward_std, not has_zero)
            self._clips = {
                i: clip for i, clip in self._clips.items() if len(clip) <= self.store.clip_steps
            }
        return self._scale

    def version(self) -> RewardVersion:
        return RewardVersion(self.batches, self.architecture, self.ensemble.weights(), self.scale())

    def margins(self, labels: Sequence[Label]) -> Margins:
        each = differences(labels, self.returns_of)
        unseen = holdout.unseen_mean(each, self.split.counts(labels))
        return Margins(unseen, each.mean(axis=0))

    def about(self) -> dict[str, Any]:
        extra = {"extra_pairs": self._extra_pairs, "extra_since": self._extra_since}
        return {**super().about(), **extra, "epochs": self.epochs}

    def checkpoint(self) -> Bundle:
        checkpoint, self._saved_epochs = super().checkpoint(), self.epochs
        checkpoint.arrays.update(self.ensemble.state())
        checkpoint.meta.update(split=vars(self.split), l2=self.l2.tolist())
        return checkpoint
