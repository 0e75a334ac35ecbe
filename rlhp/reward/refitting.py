"""Rewards that are fitted anew to all the labels each time, so that no early mistake lingers."""

from __future__ import annotations

import abc
from typing import Any, Callable, Iterator, Sequence

import numpy as np

from rlhp.config import LINEAR
from rlhp.core.bundle import Arrays, Bundle
from rlhp.core.specs import EnvSpec
from rlhp.core.trajectory import Transitions
from rlhp.feedback.answers import AnswerModel, Habits
from rlhp.feedback.labels import Label, labelled_clips
from rlhp.feedback.schedule import Lesson
from rlhp.reward.model import Architecture, Predictors, RewardVersion
from rlhp.reward.scale import Scale
from rlhp.reward.trainer import Margins, RewardTrainer, differences
from rlhp.system.processes import give_back_memory


class RefittingTrainer(RewardTrainer):
    """A subclass gives `weights_for` and `predictors`. This scales, stores and cross-validates them."""

    like = LINEAR
    HABITS = Habits(slips=0.1)
    SCALE_CLIPS = 200  # of the newest
    LARGEST_REWARD = (
        100  # times the usual size; a rare goal must not become too large to learn from
    )
    FOLDS = 5
    FEWEST_NEW_LABELS, NEW_SHARE = 10, 0.1  # that are worth another fit within a sitting

    def _begin(self, saved: Bundle | None) -> None:
        self.architecture = Architecture.of(self.settings, self.store.spec)
        self.answers, self.ensemble = AnswerModel(self.HABITS), self._new_predictors()
        self._version: RewardVersion | None = None
        self._judged: dict[str, float] | None = None
        if saved and saved.meta["architecture"]["reward_model"] == self.settings.reward_model:
            self._restore(saved)

    def _restore(self, saved: Bundle) -> None:
        scale = Scale.stored_in(saved, self.settings.reward_std)
        assert scale is not None
        weights = {
            k: x for k, x in saved.arrays.items() if not k.startswith(("evidence/", "scale/"))
        }
        self._publish(weights, lambda _: scale)

    @abc.abstractmethod
    def weights_for(self, labels: Sequence[Label], rng: np.random.Generator) -> Arrays:
        """Those of all the members, from these labels alone. There may be none."""

    def _new_weights(self, labels: Sequence[Label], rng: np.random.Generator) -> Arrays:
        """For the next version, where `weights_for` also serves to cross-validate."""
        return self.weights_for(labels, rng)

    def _new_predictors(self) -> Predictors:
        return self.predictors(self.store.spec, self.architecture, self.device)

    def _loaded(self, weights: Arrays) -> Predictors:
        ensemble = self._new_predictors()
        ensemble.load(weights)
        return ensemble

    def _is_fitted(self, lesson: Lesson) -> bool:
        return self.has_scale and (self.revision, self.focus) == (self.store.revision, lesson.focus)

    @property
    def has_scale(self) -> bool:
        return self._version is not None

    def labels_per_fit(self) -> int:
        return max(self.FEWEST_NEW_LABELS, int(self.NEW_SHARE * self.store.n_labels))

    def fit(self, lesson: Lesson, step: int) -> Iterator[bool]:
        if self._is_fitted(lesson):
            return
        self.revision, self.focus, labels = self.store.revision, lesson.focus, self._window()
        self.goal = self.store.goal
        weights = self._new_weights(labels, np.random.default_rng([self.seed, 1, self.revision]))
        self.batches = self.batches_due = max(self.batches + 1, lesson.pairs)
        self._publish(weights, lambda ensemble: self._scale(ensemble, labels))
        give_back_memory()
        yield True

    def _publish(self, weights: Arrays, scale_of: Callable[[Any], Scale]) -> None:
        """With new predictors, since the page's threads may be using the old ones."""
        ensemble = self._loaded(weights)
        version = RewardVersion(self.batches, self.architecture, weights, scale_of(ensemble))
        self.ensemble, self._version, self._judged = ensemble, version, None

    def _usual_rewards(self, ensemble: Any) -> tuple[np.ndarray, np.ndarray]:
        """Of the newest clips' steps: the raw rewards, `[members, steps]`, and which terminate."""
        clips = [*map(self.store.clip, self.store.typical_clips(self.SCALE_CLIPS))]
        return ensemble.clip_rewards(clips), np.concatenate([clip.terminated for clip in clips])

    def _knows_an_ending(self, labels: Sequence[Label]) -> bool:
        return any(self.store.undecoded(i).terminated.any() for i in labelled_clips(labels))

    def _scale(self, ensemble: Predictors, labels: Sequence[Label]) -> Scale:
        """The members' root mean square becomes `reward_std`, so their mean is small while they differ.

        Zero is what follows a termination, so a reward is centred only if nothing has terminated.
        """
        raw, ends = self._usual_rewards(ensemble)
        zeros = raw.mean(axis=1, dtype=float) * (not (ends.any() or self._knows_an_ending(labels)))
        raw = raw - zeros[:, None]
        usual = np.sqrt(np.square(raw if ends.all() else raw[:, ~ends]).mean())
        size = max(usual, np.abs(raw.mean(axis=0)).max() / self.LARGEST_REWARD, 1e-6)
        return Scale.shared(self.settings.reward_std, size, zeros)

    def version(self) -> RewardVersion:
        assert self._version, "it is fitted before it is asked"
        return self._version

    def _log_odds(self, leads: np.ndarray) -> np.ndarray:
        """That the left clip is the better, from `[members, labels]`."""
        return leads.mean(axis=0)

    def _leads(self, ensemble: Any, labels: Sequence[Label]) -> np.ndarray:
        return differences(labels, lambda ids: self.returns_of(ids, ensemble))

    @staticmethod
    def _folds(labels: Sequence[Label], count: int) -> np.ndarray:
        """Answers about the same two clips share one."""
        return np.unique([label.first for label in labels], return_inverse=True)[1] % count

    def margins(self, labels: Sequence[Label]) -> Margins:
        """Every label is judged by a reward that saw no answer about the same two clips."""
        if self._judged is None:
            window = self._window()
            judged: dict[str, float] = {}
            folds = self._folds(window, self.FOLDS)
            for fold in np.unique(folds):
                inside = [label for label, its in zip(window, folds) if its == fold]
                others = [label for label, its in zip(window, folds) if its != fold]
                rng = np.random.default_rng([self.seed, 6, self.revision, fold])
                odds = self._log_odds(
                    self._leads(self._loaded(self.weights_for(others, rng)), inside)
                )
                judged.update(zip((label.pair_id for label in inside), odds))
            self._judged = judged
        seen = self._log_odds(self._leads(self.ensemble, labels))
        unseen = [self._judged.get(label.pair_id, odds) for label, odds in zip(labels, seen)]
        return Margins(np.array(unseen), seen)


class _Function(Predictors):
    def __init__(self, rewards: Callable[[Arrays, Transitions], np.ndarray]) -> None:
        self._rewards = rewards

    def load(self, arrays: Arrays) -> None:
        self._weights = arrays

    def rewards(self, steps: Transitions) -> np.ndarray:
        return np.asarray(self._rewards(self._weights, steps), np.float32)


class SimpleReward(RefittingTrainer):
    """The shortest way to a reward model of one's own: give `weights_for` and `rewards`."""

    @classmethod
    @abc.abstractmethod
    def rewards(cls, weights: Arrays, steps: Transitions) -> np.ndarray:
        """Each member's raw rewards, `[members, runs, steps]`, for `[runs, steps]` transitions."""

    @classmethod
    def predictors(cls, spec: EnvSpec, architecture: Architecture, device: Any) -> Predictors:
        return _Function(cls.rewards)
