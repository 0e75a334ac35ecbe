"""Fit a linear reward. Every fit starts from nothing but the labels, so no early mistake lingers."""

from __future__ import annotations

import functools
import math
from typing import Any, Iterator, Sequence

import numpy as np

from rlhp.core.bundle import Arrays, Bundle
from rlhp.core.specs import EnvSpec
from rlhp.feedback.answers import AnswerModel, Habits
from rlhp.feedback.labels import LEFT_BETTER, Label, labelled_clips
from rlhp.feedback.schedule import Lesson
from rlhp.reward.linear import posterior
from rlhp.reward.linear.basis import GROUPS, Basis, Steps
from rlhp.reward.linear.posterior import Evidence
from rlhp.reward.linear.predictors import LinearPredictors, in_parts, joined
from rlhp.reward.model import Architecture
from rlhp.reward.refitting import RefittingTrainer
from rlhp.reward.trainer import score
from rlhp.system.errors import UsageError


class LinearTrainer(RefittingTrainer):
    """A checkpoint carries its evidence. What of that is `inherited` from another run's labels counts
    in every fit, and then the basis that it was measured in is kept."""

    reads = ("n_initial_epochs",)
    # In deviations that the prior expects of a pair's difference.
    HABITS = Habits(noise=0.1, tie=0.05, slips=0.1, false_ties=0.05, guesses=0.3)
    BASIS_CLIPS, BASIS_STEPS, BASIS_NUMBERS = 1500, 8000, 2 * 10**6
    SCALE_STEPS = 20_000
    KEPT_LABELS = 1000  # in a checkpoint, for a run that loads it without them
    PASSES = 40  # over the labels, unless --n_initial_epochs says otherwise for a run's first fit

    ensemble: LinearPredictors

    @classmethod
    def require_fit(cls, settings: Any, spec: EnvSpec) -> None:
        if spec.image_shape:
            raise UsageError(
                f"--reward_model {settings.reward_model} reads no images, and {spec.name} has some. "
                "Leave it out, or pick the vectors with --observation_keys."
            )

    @classmethod
    def predictors(cls, spec: EnvSpec, architecture: Architecture, device: Any) -> LinearPredictors:
        return LinearPredictors(spec)

    def _begin(self, saved: Bundle | None) -> None:
        self._steps = functools.lru_cache(4096)(self._read_steps)
        self._inherited: Evidence | None = None
        self._passes = self.PASSES
        self._metrics: tuple[int, dict[str, float]] = (-1, {})
        super()._begin(saved)
        self.answers = AnswerModel(self.HABITS, is_gaussian=True)

    def _restore(self, saved: Bundle) -> None:
        super()._restore(saved)
        self._basis = self.ensemble.basis
        self._evidence, self._pairs = Evidence(**saved.group("evidence")), saved.meta["pairs"]
        is_foreign = [not (pair and self.store.pair(pair)) for pair in self._pairs]
        self._inherited = self._evidence.only(is_foreign) if any(is_foreign) else None

    def _read_steps(self, clip_id: int) -> Steps:
        return self.ensemble.read(self.store.clip(clip_id).trajectory.transitions())

    def _typical_clips(self, count: int) -> list[int]:
        return self.store.typical_clips(count)

    def fit(self, lesson: Lesson, step: int) -> Iterator[bool]:
        if self._is_fitted(lesson):
            return
        if self.goal != self.store.goal:
            self._inherited = None
        if not self._inherited:
            rng = np.random.default_rng([self.seed, 7, self.store.revision])
            self._basis = self._new_basis(self._window(), rng)
        first = self.settings.n_initial_epochs or self.PASSES * self.has_scale
        self._passes = self.PASSES if step else first
        for is_worth_saving in super().fit(lesson, step):
            labels = self._window()
            evidence = self._measured(self.ensemble.basis, labels).followed_by(self._inherited)
            self._evidence = evidence.only(np.s_[: self.KEPT_LABELS])
            pairs = [label.pair_id for label in labels] + [""] * self.KEPT_LABELS
            self._pairs = pairs[: len(self._evidence.answers)]
            yield is_worth_saving

    def weights_for(self, labels: Sequence[Label], rng: np.random.Generator) -> Arrays:
        basis = self._basis
        evidence = self._measured(basis, labels).followed_by(self._inherited)
        groups = basis.arrays["sizes"], np.array([*GROUPS.values()])
        members = self.architecture.n_preds
        found = posterior.infer(evidence, self.answers.usual, *groups, members, self._passes, rng)
        weights = Bundle({}, {"members": found.samples.astype(np.float32)})
        weights.put("basis", basis.arrays)
        return weights.arrays

    def _new_basis(self, labels: Sequence[Label], rng: np.random.Generator) -> Basis:
        ids = {*self._typical_clips(self.BASIS_CLIPS), *labelled_clips(labels)}
        most = min(self.BASIS_STEPS, self.BASIS_NUMBERS // max(1, self.store.spec.vector_size))
        order = rng.permutation(sorted(ids)).tolist()
        last_states = [
            x.after[x.ends[:, 0] > 0] for x in map(self._steps, order[: self.BASIS_CLIPS])
        ]
        steps = self._some_steps(order, most)
        return Basis.made_for(steps, np.concatenate(last_states), self.store.clip_steps, rng)

    def _some_steps(self, ids: Sequence[int], most: int) -> Steps:
        """Of the first clips. A whole recorded episode gives only as many as a clip, evenly spread."""
        pieces, count = [], 0
        for steps in map(self._steps, ids):
            every = math.ceil(len(steps.ends) / self.store.clip_steps)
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

    def _usual_rewards(self, ensemble: LinearPredictors) -> tuple[np.ndarray, np.ndarray]:
        steps = self._some_steps(self._typical_clips(self.SCALE_CLIPS)[::-1], self.SCALE_STEPS)
        return ensemble.of_steps(steps), steps.ends[:, 0] > 0

    def _knows_an_ending(self, labels: Sequence[Label]) -> bool:
        is_inherited = bool(self._inherited and self._inherited.differences[:, -2:].any())
        return is_inherited or any(self._steps(i).ends.any() for i in labelled_clips(labels))

    def _log_odds(self, leads: np.ndarray) -> np.ndarray:
        return posterior.log_odds(leads)

    def returns_of(self, ids: Sequence[int], ensemble: Any = None) -> np.ndarray:
        of_steps = (ensemble or self.ensemble).of_steps
        return np.transpose([of_steps(self._steps(clip_id)).sum(axis=1) for clip_id in ids])

    def metrics(self) -> dict[str, float]:
        labels = self._window()
        if not (self._version and labels):
            return {}
        if self._metrics[0] != self.batches:
            (unseen, seen), plain = (
                self.margins(labels),
                AnswerModel(Habits(slips=self.HABITS.slips)),
            )
            found = {
                "loss": -plain.log_likelihoods(labels, seen).mean(),
                "validation_loss": -plain.log_likelihoods(labels, unseen).mean(),
            }
            right, judged = score(labels, unseen)
            found.update({"validation_accuracy": right / judged} if judged else {})
            self._metrics = (
                self.batches,
                {f"predictor/{name}": float(value) for name, value in found.items()},
            )
        return self._metrics[1]

    def checkpoint(self) -> Bundle:
        checkpoint = super().checkpoint()
        checkpoint.put("evidence", self._evidence._asdict())
        checkpoint.meta.update(pairs=self._pairs)
        return checkpoint
