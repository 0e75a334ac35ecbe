"""Fit a linear reward. Every fit starts from nothing but the labels, so no early mistake lingers."""

from __future__ import annotations

import functools
import math
from typing import Iterator, Sequence

import numpy as np

from rlhp.config import RewardSettings
from rlhp.core.bundle import Bundle
from rlhp.feedback.answers import AnswerModel, Habits
from rlhp.feedback.labels import LEFT_BETTER, Label, labelled_clips
from rlhp.feedback.schedule import Lesson
from rlhp.feedback.store.label_store import LabelStore
from rlhp.reward.linear import posterior
from rlhp.reward.linear.basis import GROUPS, Basis, Steps
from rlhp.reward.linear.posterior import Evidence, Posterior
from rlhp.reward.linear.predictors import LinearPredictors, in_parts, joined
from rlhp.reward.model import Architecture, RewardVersion
from rlhp.reward.scale import Scale
from rlhp.reward.trainer import Margins, RewardTrainer, score

PASSES = 40  # over the labels, in all fits but a run's first
BASIS_CLIPS, BASIS_STEPS, BASIS_NUMBERS = 1500, 8000, 2 * 10**6
SCALE_CLIPS, SCALE_STEPS = 200, 20_000  # of the newest
LARGEST_REWARD = 100  # times the usual size; a rare goal must not become too large to learn from
KEPT_LABELS = 1000  # in a checkpoint, for a run that loads it without them
ANOTHER_GOAL = 5.0  # nats by which two rewards, one for a lesson's labels, must fit better than one
FOLDS = 5


class LinearTrainer(RewardTrainer):
    """A checkpoint carries its evidence. What of that is `inherited` from another run's labels counts
    in every fit, and then the basis that it was measured in is kept."""

    ensemble: LinearPredictors
    # In deviations that the prior expects of a pair's difference.
    HABITS = Habits(noise=0.1, tie=0.05, slips=0.1, false_ties=0.05, guesses=0.3)

    def __init__(
        self, store: LabelStore, settings: RewardSettings, saved: Bundle | None, seed: int
    ) -> None:
        super().__init__(store, settings, saved)
        self.architecture, self._seed = Architecture.of(settings, store.spec), seed
        self.answers = AnswerModel(self.HABITS, is_gaussian=True)
        self.ensemble = self._new_predictors()
        self._steps = functools.lru_cache(4096)(self._read_steps)
        self._version: RewardVersion | None = None
        self._inherited: Evidence | None = None
        self._judged: tuple[list[Label], Margins] | None = None
        if saved and saved.meta["architecture"]["reward_model"] == settings.reward_model:
            self._restore(saved)

    def _restore(self, saved: Bundle) -> None:
        scale = Scale.stored_in(saved, self._settings.reward_std)
        assert scale is not None
        self._evidence, self._pairs = Evidence(**saved.group("evidence")), saved.meta["pairs"]
        weights = {k: x for k, x in saved.arrays.items() if not k.startswith(("evidence", "scale"))}
        self._publish(RewardVersion(self.batches, self.architecture, weights, scale))
        is_foreign = [not (pair and self._store.pair(pair)) for pair in self._pairs]
        self._inherited = self._evidence.only(is_foreign) if any(is_foreign) else None

    def _new_predictors(self) -> LinearPredictors:
        return LinearPredictors(self._store.spec)

    def _read_steps(self, clip_id: int) -> Steps:
        return self.ensemble.read(self._store.clip(clip_id).trajectory.transitions())

    def _typical_clips(self, count: int) -> list[int]:
        return self._store.typical_clips(count)

    def _is_fitted(self, lesson: Lesson) -> bool:
        is_current = self.revision == self._store.revision and self.focus == lesson.focus
        return self.has_scale and is_current

    @property
    def has_scale(self) -> bool:
        return self._version is not None

    def labels_per_fit(self) -> int:
        return max(10, self._store.n_labels // 10)

    def fit(self, lesson: Lesson, step: int) -> Iterator[bool]:
        if self._is_fitted(lesson):
            return
        self.revision, self.focus = self._store.revision, lesson.focus
        passes = PASSES if step else self._settings.n_initial_epochs or PASSES * self.has_scale
        labels, rng = self._window(), np.random.default_rng([self._seed, 1, self.revision])
        basis = self.ensemble.basis if self._inherited else self._new_basis(labels, rng)
        own = self._measured(basis, labels)
        found = self._infer(basis, own.followed_by(self._inherited), passes)
        newer = sum(label.position >= self.focus for label in labels)
        if 0 < newer < len(labels):
            earlier = self._infer(basis, own.only(np.s_[newer:]).followed_by(self._inherited))
            alone = self._infer(basis, own.only(np.s_[:newer]))
            if alone.fit + earlier.fit - found.fit > ANOTHER_GOAL:
                self.since, self._inherited = self.focus, None
                labels, own, found = labels[:newer], own.only(np.s_[:newer]), alone
        self.batches = self.batches_due = max(self.batches + 1, lesson.pairs)
        self._keep(basis, labels, own, found)
        yield True

    def _infer(self, basis: Basis, evidence: Evidence, passes: int = PASSES) -> Posterior:
        groups = basis.arrays["sizes"], np.array([*GROUPS.values()])
        rng = np.random.default_rng([self._seed, 6, self.revision])
        return posterior.infer(
            evidence, self.answers.usual, *groups, self.architecture.n_preds, passes, rng
        )

    def _new_basis(self, labels: Sequence[Label], rng: np.random.Generator) -> Basis:
        ids = {*self._typical_clips(BASIS_CLIPS), *labelled_clips(labels)}
        most = min(BASIS_STEPS, BASIS_NUMBERS // max(1, self._store.spec.vector_size))
        order = rng.permutation(sorted(ids)).tolist()
        last_states = [x.after[x.ends[:, 0] > 0] for x in map(self._steps, order[:BASIS_CLIPS])]
        steps = self._some_steps(order, most)
        return Basis.made_for(steps, np.concatenate(last_states), self._store.clip_steps, rng)

    def _some_steps(self, ids: Sequence[int], most: int) -> Steps:
        """Of the first clips. A whole recorded episode gives only as many as a clip, evenly spread."""
        pieces, count = [], 0
        for steps in map(self._steps, ids):
            every = math.ceil(len(steps.ends) / self._store.clip_steps)
            pieces.append(Steps(*(array[::-every] for array in steps)))
            count += len(pieces[-1].ends)
            if count >= most:
                break
        return joined(pieces)

    def _measured(self, basis: Basis, labels: Sequence[Label]) -> Evidence:
        sums = {
            clip_id: sum(map(basis.summed, in_parts(self._steps(clip_id))))
            for clip_id in labelled_clips(labels)
        }
        rows = [sums[x.left] - sums[x.right] for x in labels]
        return Evidence(
            np.reshape(rows, (-1, basis.arrays["sizes"].sum())),
            np.array([round(2 * LEFT_BETTER[label.choice]) for label in labels], int),
        )

    def _keep(
        self, basis: Basis, labels: Sequence[Label], evidence: Evidence, found: Posterior
    ) -> None:
        weights = Bundle({}, {"members": found.samples.astype(np.float32)})
        weights.put("basis", basis.arrays)
        ensemble = self._new_predictors()
        ensemble.load(weights.arrays)
        scale = self._scale(ensemble, labels)
        self._publish(RewardVersion(self.batches, self.architecture, weights.arrays, scale))
        self._evidence = evidence.followed_by(self._inherited).only(np.s_[:KEPT_LABELS])
        pairs = [label.pair_id for label in labels]
        self._pairs = [*pairs, *[""] * KEPT_LABELS][: len(self._evidence.answers)]

    def _publish(self, version: RewardVersion) -> None:
        """With new predictors, since the page's threads may be using the old ones."""
        ensemble = self._new_predictors()
        ensemble.load(version.weights)
        self.ensemble, self._version, self._judged = ensemble, version, None

    def _scale(self, ensemble: LinearPredictors, labels: Sequence[Label]) -> Scale:
        """The members' root mean square becomes `reward_std`, so their mean is small while they differ.

        Zero is what follows a termination, so a reward is centred only if nothing has terminated.
        """
        steps = self._some_steps(self._typical_clips(SCALE_CLIPS)[::-1], SCALE_STEPS)
        raw, ends = ensemble.of_steps(steps), steps.ends[:, 0] > 0
        has_ended = ends.any() or any(self._steps(i).ends.any() for i in labelled_clips(labels))
        has_ended = has_ended or bool(self._inherited and self._inherited.differences[:, -2:].any())
        zeros = raw.mean(axis=1, dtype=float) * (not has_ended)
        raw = raw - zeros[:, None]
        usual = np.sqrt(np.square(raw if ends.all() else raw[:, ~ends]).mean())
        size = max(usual, np.abs(raw.mean(axis=0)).max() / LARGEST_REWARD, 1e-6)
        return Scale.shared(self._settings.reward_std, size, zeros)

    def version(self) -> RewardVersion:
        assert self._version, "it is fitted before it is asked"
        return self._version

    def _cross_validated(self) -> tuple[list[Label], Margins]:
        """Every label is judged by a reward that saw no answer about the same two clips."""
        if self._judged is None:
            basis, labels = self.ensemble.basis, self._window()
            evidence, unseen = self._measured(basis, labels), np.zeros(len(labels))
            folds = np.unique([label.first for label in labels], return_inverse=True)[1] % FOLDS
            for inside in (folds == fold for fold in np.unique(folds)):
                others = self._infer(basis, evidence.only(~inside).followed_by(self._inherited))
                unseen[inside] = posterior.log_odds(others.samples @ evidence.differences[inside].T)
            seen = posterior.log_odds(self.ensemble.members @ evidence.differences.T)
            self._judged = labels, Margins(unseen, seen)
        return self._judged

    def margins(self, labels: Sequence[Label]) -> Margins:
        judged, margins = self._cross_validated()
        known = {label.pair_id: margin for label, margin in zip(judged, margins.unseen)}
        seen = posterior.log_odds(self._differences(labels))
        unseen = [known.get(label.pair_id, margin) for label, margin in zip(labels, seen)]
        return Margins(np.array(unseen), seen)

    def metrics(self) -> dict[str, float]:
        if not (self._version and self._cross_validated()[0]):
            return {}
        labels, (unseen, seen) = self._cross_validated()
        right, judged = score(labels, unseen)
        found = {"loss": self._loss(labels, seen), "validation_loss": self._loss(labels, unseen)}
        found.update({"validation_accuracy": right / judged} if judged else {})
        return {f"predictor/{name}": value for name, value in found.items()}

    def checkpoint(self) -> Bundle:
        checkpoint = super().checkpoint()
        checkpoint.put("evidence", self._evidence._asdict())
        checkpoint.meta.update(pairs=self._pairs)
        return checkpoint

    def _loss(self, labels: Sequence[Label], margins: np.ndarray) -> float:
        plain = AnswerModel(Habits(slips=self.answers.usual.slips))
        return -float(plain.log_likelihoods(labels, margins).mean())
