"""Fit the reward for images: find their objects, and let the answers say whether it needs those, or events, or both."""

from __future__ import annotations

import copy
from typing import Any, Sequence

import numpy as np

from rlhp.config import OBJECTS
from rlhp.core.bundle import Arrays, Bundle
from rlhp.core.specs import EnvSpec
from rlhp.feedback.labels import Label, labelled_clips
from rlhp.nn import spots
from rlhp.nn.objects import Objects
from rlhp.reward.given import Given
from rlhp.reward.images.event_search import Events, EventSearch
from rlhp.reward.images.predictors import ImagePredictors
from rlhp.reward.images.quick_fit import QuickFit
from rlhp.reward.images.trial import Trial
from rlhp.reward.linear.basis import Basis, Steps
from rlhp.reward.linear.screening import Screen
from rlhp.reward.linear.search import Search, Widths
from rlhp.reward.linear.trainer import LinearTrainer
from rlhp.reward.model import Architecture
from rlhp.system.errors import UsageError


class ObjectScreen(Screen):
    STEPS = 6  # objects have many features, and the screen's time and memory grow with both


class ObjectSearch(Search):
    SCREEN = ObjectScreen


class ImageTrainer(LinearTrainer):
    """It keeps to the objects that it first found, until the clips show much that is none of them. Until
    a trial says otherwise, it reads a camera's objects, and a game's events."""

    like, needs_tensorflow, uses_memory = OBJECTS, True, False
    OBJECTS, SEARCH, EVENTS, QUICK_FIT, TRIAL = Objects, ObjectSearch, EventSearch, QuickFit, Trial
    LOOKED_AT = 150  # clips
    BASIS_STEPS = 4000  # objects have many terms

    ensemble: ImagePredictors

    @classmethod
    def require_fit(cls, settings: Any, spec: EnvSpec) -> None:
        if not spec.image_shape:
            raise UsageError(
                f"--reward_model {settings.reward_model} is for images, and {spec.name} has none. "
                "Leave it out."
            )
        Given(spec, settings.terms, settings.base_reward)

    @classmethod
    def predictors(cls, spec: EnvSpec, architecture: Architecture, device: Any) -> ImagePredictors:
        return ImagePredictors(spec, architecture.terms, architecture.base_reward)

    def _begin(self, saved: Bundle | None) -> None:
        self._next_trials: dict[int, float] = {}
        self._counts_choices, self._is_tried = True, False
        settings = self.settings
        self._reading = ImagePredictors(self.store.spec, settings.terms, settings.base_reward)
        self._no_objects = self._reading.objects
        self._reading.has_events = self.store.spec.is_game
        super()._begin(saved)
        self._reading = copy.copy(self.ensemble)
        self._objects = self._reading.objects

    def _new_predictors(self) -> ImagePredictors:
        return copy.copy(self._reading)

    def _read_steps(self, clip_id: int) -> Steps:
        return self._reading.read(self.store.clip(clip_id).trajectory.transitions())

    def _read(self, objects: Objects, has_events: bool) -> None:
        if (objects, has_events) != (self._reading.objects, self._reading.has_events):
            self._reading = self._reading.reading(objects, has_events)
            self._steps.cache_clear()

    def _frames(self, ids: Sequence[int], rng: np.random.Generator) -> np.ndarray:
        """Some of each of some of these clips, always with the last."""
        some = rng.permutation(ids)[: self.LOOKED_AT].tolist()
        each = 1 + self.OBJECTS.FRAMES // len(some)
        images = (self.store.clip(clip_id).next_frames["image"] for clip_id in some)
        return np.concatenate([x[:: -(1 + len(x) // each)].copy() for x in images])

    def _look_for_objects(self, labels: Sequence[Label], rng: np.random.Generator) -> None:
        objects, newest = self._objects, labelled_clips(labels[: self.labels_per_fit()])
        if not objects.count or (newest and objects.misses_much(self._frames(newest, rng))):
            self._objects = self.OBJECTS(self.store.spec)
            ids = {*self._typical_clips(self.LOOKED_AT), *labelled_clips(labels)}
            frames = [self._frames(x, rng) for x in (sorted(ids), newest) if x]
            self._objects.learn(np.concatenate(frames), rng)

    def _takes_a_trial(self, labels: Sequence[Label]) -> bool:
        """Each lesson counts its labels anew."""
        count = sum(label.position >= self.focus for label in labels)
        if len(labels) < self.TRIAL.FEWEST_LABELS or count < self._next_trials.get(self.focus, 0):
            return False
        self._next_trials[self.focus] = self.TRIAL.GROWTH * max(count, self.FEWEST_NEW_LABELS)
        return True

    def _new_basis(self, labels: Sequence[Label], rng: np.random.Generator) -> Basis:
        is_tried = self._is_tried = self._takes_a_trial(labels)
        is_early = len(labels) < self.TRIAL.FEWEST_LABELS
        has_events = self.store.spec.is_game if is_early else self._reading.has_events
        needs_objects = not has_events or self._reading.objects.count
        if is_tried or needs_objects:
            self._look_for_objects(labels, rng)
        if is_tried:
            self._hold_trial(labels[: self.TRIAL.MOST_LABELS], copy.deepcopy(rng))
        else:
            self._read(self._objects if needs_objects else self._no_objects, has_events)
        basis = super()._new_basis(labels, rng)
        if not (self._counts_choices or is_early):
            basis = basis.without(self._choices_in(basis))
        arrays = Bundle({}, dict(basis.arrays))
        arrays.put("objects", self._reading.objects.weights())
        had_events = self.has_scale and self.ensemble.has_events
        known = Events.stored_in(self.ensemble.basis.arrays) if had_events else None
        return self._with_events(Basis(arrays.arrays), labels, known, rng)

    def _with_events(
        self, basis: Basis, labels: Sequence[Label], known: Events | None, rng: np.random.Generator
    ) -> Basis:
        if not self._reading.has_events or self._inherited or not labels:
            return basis
        return basis.with_events(self._event_search(labels, rng).run(known))

    def weights_for(self, labels: Sequence[Label], rng: np.random.Generator) -> Arrays:
        basis = self._with_events(self._basis, labels, None, rng)
        return self._fitted(basis, labels, {}, rng).weights

    def unseen_margins(self, labels: Sequence[Label]) -> np.ndarray:
        """Leaving one answer out flatters events, which are chosen from thousands."""
        if self.ensemble.has_events:
            return self.margins(labels).unseen
        return super().unseen_margins(labels)

    def _quick_fit(self, labels: Sequence[Label]) -> QuickFit:
        answers = self.ANSWERS(self.HABITS, is_gaussian=True)
        return self.QUICK_FIT(labels, self._labellers(labels, answers), answers, self.POSTERIOR)

    def _event_search(self, labels: Sequence[Label], rng: np.random.Generator) -> EventSearch:
        motions = spots.motions(self.store.spec)
        return self.EVENTS(*self._labelled_steps(labels), motions, self._quick_fit(labels), rng)

    def _choices_in(self, basis: Basis) -> np.ndarray:
        return basis.terms_of("action")[: sum(self.store.spec.action.choices)]

    def _hold_trial(self, labels: Sequence[Label], rng: np.random.Generator) -> None:
        had_events = self._reading.has_events
        self._read(self._objects, True)
        basis = super()._new_basis(labels, rng).without_products()
        differences, picks = self._measured(basis, labels).differences, self._choices_in(basis)
        choices = differences[:, picks], self.BASIS.GROUPS["action"]
        differences[:, picks] = 0
        parts = np.split(differences, np.cumsum(basis.arrays["sizes"][:-1]), 1)
        folds = self._folds(labels, self.TRIAL.FOLDS)
        trial = self.TRIAL(self._quick_fit(labels), self._event_search(labels, rng), folds)
        found = trial.outcome([*zip(parts, basis.arrays["expected"])], choices, had_events)
        self._read(self._objects if found.objects else self._no_objects, found.events)
        self._counts_choices = found.choices

    def _seeks_products(self) -> bool:
        """Beside events that takes most of a fit, and seldom finds one."""
        return self._is_tried or not self._reading.has_events

    def _known_products(self) -> Widths:
        is_same = self._reading.objects is self.ensemble.objects
        return super()._known_products() if is_same else {}
