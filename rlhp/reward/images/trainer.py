"""Fit the reward for images: find their objects, and let the answers say whether it needs those, or events, or both."""

from __future__ import annotations

import copy
import functools
from typing import Any, Sequence

import numpy as np

from rlhp.config import OBJECTS
from rlhp.core.bundle import Arrays, Bundle
from rlhp.core.specs import EnvSpec
from rlhp.feedback.answers import ANSWERS
from rlhp.feedback.labels import Label, labelled_clips
from rlhp.nn.objects import Objects
from rlhp.reward.given import Given
from rlhp.reward.images.event_search import Events, EventSearch, Group
from rlhp.reward.images.predictors import ImagePredictors
from rlhp.reward.linear.basis import Basis, Steps
from rlhp.reward.linear.posterior import Evidence, Posterior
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
    """It keeps to the objects that it first found, until the clips show much that is none of them."""

    like, needs_tensorflow, uses_memory = OBJECTS, True, False
    OBJECTS, SEARCH, EVENTS = Objects, ObjectSearch, EventSearch
    LOOKED_AT = 150  # clips
    # A trial takes the newest labels, and is held again once the labels have grown so many times.
    FEWEST_TRIED, MOST_TRIED, GROWTH = 40, 300, 1.9
    QUICK_PASSES, CLEAR_GAIN = 20, 4.0  # the second is in nats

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
        settings = self.settings
        self._reading = ImagePredictors(self.store.spec, settings.terms, settings.base_reward)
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
        if len(labels) < self.FEWEST_TRIED or count < self._next_trials.get(self.focus, 0):
            return False
        self._next_trials[self.focus] = self.GROWTH * max(count, self.FEWEST_NEW_LABELS)
        return True

    def _new_basis(self, labels: Sequence[Label], rng: np.random.Generator) -> Basis:
        is_tried = self._takes_a_trial(labels)
        has_events = self._reading.has_events and len(labels) >= self.FEWEST_TRIED
        if is_tried or not has_events or self._reading.objects.count:
            self._look_for_objects(labels, rng)
            self._read(self._objects, has_events)
        if is_tried:
            self._hold_trial(labels[: self.MOST_TRIED], copy.deepcopy(rng))
        arrays = Bundle({}, dict(super()._new_basis(labels, rng).arrays))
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

    def _event_search(self, labels: Sequence[Label], rng: np.random.Generator) -> EventSearch:
        fit = functools.partial(self._quick_fit, labels)
        return self.EVENTS(*self._labelled_steps(labels), fit, rng)

    def _quick_fit(
        self, labels: Sequence[Label], which: np.ndarray, groups: Sequence[Group]
    ) -> Posterior:
        """Without products."""
        some, answers = [labels[at] for at in which], self.ANSWERS(self.HABITS, is_gaussian=True)
        differences, expected = zip(*groups)
        said = np.array([ANSWERS.index(label.choice) for label in some])
        sizes, names = np.array([x.shape[1] for x in differences]), self._labellers(some, answers)
        prior = sizes, np.array(expected), np.zeros(len(sizes), bool), np.zeros(0, int)
        evidence = Evidence(np.hstack(differences)[which], said)
        found = self.POSTERIOR(evidence, names, answers, *prior)
        found.improve(self.QUICK_PASSES)
        return found

    def _hold_trial(self, labels: Sequence[Label], rng: np.random.Generator) -> None:
        """Events are read if they plainly help to predict answers that they were not chosen by. The objects
        are then left out unless they do so too, since they take far longer, and blur a rare reward."""
        bar = -self.CLEAR_GAIN if self._reading.has_events else self.CLEAR_GAIN
        self._read(self._objects, True)
        basis = super()._new_basis(labels, rng).without_products()
        edges = np.cumsum(basis.arrays["sizes"][:-1])
        parts = np.split(self._measured(basis, labels).differences, edges, 1)
        objects = [*zip(parts, basis.arrays["expected"])]
        search = self._event_search(labels, rng)
        leads = search.unseen_leads(self._folds(labels, search.FOLDS))
        # As large as all the other terms are expected to be together.
        size = np.sqrt(sum(x * np.square(y).mean() for y, x in objects if y.size))
        events = leads[:, None] * size / (leads.std() + 1e-9), 0.9
        rivals = [search.going_on], [events, search.going_on], objects, [events, *objects]
        fits = (self._quick_fit(labels, np.arange(len(labels)), groups) for groups in rivals)
        neither, alone, without, both = (np.log(fit.chances).sum() for fit in fits)
        is_better = max(alone, both) > max(neither + self.CLEAR_GAIN, without + bar)
        # Folds of random answers tend to predict the opposite of each other, which would count as a gain.
        has_events = bool(is_better and leads @ [label.side for label in labels] > 0)
        has_objects = not has_events or both > alone + self.CLEAR_GAIN
        self._read(self._objects if has_objects else self.OBJECTS(self.store.spec), has_events)

    def _known_products(self) -> Widths:
        is_same = self._reading.objects is self.ensemble.objects
        return super()._known_products() if is_same else {}
