"""The linear reward for images. What `Objects` reads of a frame joins the observation's own vector."""

from __future__ import annotations

import copy
from dataclasses import replace
from typing import Any, Sequence

import numpy as np

from rlhp.config import OBJECTS
from rlhp.core.bundle import Arrays, Bundle
from rlhp.core.specs import EnvSpec, Frames, select
from rlhp.core.trajectory import Transitions
from rlhp.feedback.clips import Clip
from rlhp.feedback.labels import Label, labelled_clips
from rlhp.nn.objects import Objects
from rlhp.reward.given import Given
from rlhp.reward.linear.basis import Basis, Steps
from rlhp.reward.linear.predictors import LinearPredictors
from rlhp.reward.linear.screening import Screen
from rlhp.reward.linear.search import Search, Widths
from rlhp.reward.linear.trainer import LinearTrainer
from rlhp.reward.model import Architecture
from rlhp.system.errors import UsageError

GROUP = "basis/objects"


class ObjectPredictors(LinearPredictors):
    def __init__(self, spec: EnvSpec, terms: str | None = None, base: str | None = None) -> None:
        super().__init__(spec, terms, base)
        self._spec, self.objects = spec, Objects(spec)

    def load(self, arrays: Arrays) -> None:
        super().load(arrays)
        new = Bundle({}, arrays).group(GROUP)
        if not self.objects.are(new):
            self.objects = Objects(self._spec)  # other predictors may share the old one
            self.objects.load(new)

    def _vectors(self, frames: Frames) -> Frames:
        found = self.objects(frames["image"])[..., : self.objects.count]
        return {"vector": np.concatenate([frames.get("vector", found[..., :0]), found], -1)}

    def without_images(self, clip: Clip) -> Clip:
        """With their objects in its vectors. Unless the reward has given parts, it reads that alike."""
        steps = clip.trajectory
        frames, final = self._vectors(steps.frames), self._vectors(steps.final)
        return replace(clip, trajectory=replace(steps, frames=frames, final=final))

    def read(self, steps: Transitions) -> Steps:
        own = super().read(steps)
        if "image" not in steps.observations:
            return own
        before, after = (
            self._vectors(select(x, np.s_[:, :, -1]))["vector"].reshape(len(own.ends), -1)
            for x in steps[::2]
        )
        return own._replace(before=before, after=after)


class ObjectScreen(Screen):
    STEPS = 6  # objects have many features, and the screen's time and memory grow with both


class ObjectSearch(Search):
    SCREEN = ObjectScreen


class ObjectTrainer(LinearTrainer):
    """It keeps to the objects that it first found, until the clips show much that is none of them."""

    like, needs_tensorflow, uses_memory = OBJECTS, True, False
    OBJECTS, SEARCH = Objects, ObjectSearch
    LOOKED_AT = 150  # clips

    ensemble: ObjectPredictors

    @classmethod
    def require_fit(cls, settings: Any, spec: EnvSpec) -> None:
        if not spec.image_shape:
            raise UsageError(
                f"--reward_model {settings.reward_model} is for images, and {spec.name} has none. "
                "Leave it out."
            )
        Given(spec, settings.terms, settings.base_reward)

    @classmethod
    def predictors(cls, spec: EnvSpec, architecture: Architecture, device: Any) -> ObjectPredictors:
        return ObjectPredictors(spec, architecture.terms, architecture.base_reward)

    def _begin(self, saved: Bundle | None) -> None:
        self._reading = ObjectPredictors(
            self.store.spec, self.settings.terms, self.settings.base_reward
        )
        super()._begin(saved)
        self._reading = copy.copy(self.ensemble)

    def _new_predictors(self) -> ObjectPredictors:
        return copy.copy(self._reading)

    def _read_steps(self, clip_id: int) -> Steps:
        return self._reading.read(self.store.clip(clip_id).trajectory.transitions())

    def _frames(self, ids: Sequence[int], rng: np.random.Generator) -> np.ndarray:
        """Some of each of some of these clips, always with the last."""
        some = rng.permutation(ids)[: self.LOOKED_AT].tolist()
        each = 1 + self.OBJECTS.FRAMES // len(some)
        images = (self.store.clip(clip_id).next_frames["image"] for clip_id in some)
        return np.concatenate([x[:: -(1 + len(x) // each)].copy() for x in images])

    def _new_basis(self, labels: Sequence[Label], rng: np.random.Generator) -> Basis:
        objects = self._reading.objects
        newest = labelled_clips(labels[: self.labels_per_fit()])
        if not objects.count or (newest and objects.misses_much(self._frames(newest, rng))):
            objects = self._reading.objects = self.OBJECTS(self.store.spec)
            ids = {*self._typical_clips(self.LOOKED_AT), *labelled_clips(labels)}
            frames = [self._frames(x, rng) for x in (sorted(ids), newest) if x]
            objects.learn(np.concatenate(frames), rng)
            self._steps.cache_clear()
        arrays = Bundle({}, dict(super()._new_basis(labels, rng).arrays))
        arrays.put("objects", objects.weights())
        return Basis(arrays.arrays)

    def _known_products(self) -> Widths:
        is_same = self._reading.objects is self.ensemble.objects
        return super()._known_products() if is_same else {}
